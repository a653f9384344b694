#include "worker/dispatch.h"

#include "worker/chains.h"
#include "worker/earlier_mappings.h"
#include "worker/fetch.h"
#include "worker/late_names.h"
#include "worker/pending_stacks.h"
#include "worker/processes/listing.h"
#include "worker/renewal.h"
#include "worker/sleeps.h"
#include "worker/stack.h"
#include "worker/symbolizer_link.h"
#include "worker/unwinding/architecture.h"

static void report(struct session *session, const struct worker_report *asked)
{
    AUTO_BUFFER struct buffer stacks = { 0 };
    buffer_add(&stacks, asked, sizeof *asked);
    pending_stacks_write_all(session, &stacks);
    memcpy(channel_post(&session->worker->channel, WORKER_STACKS, session->id, stacks.length), stacks.data,
           stacks.length);
}

static void cut(struct session *session, const struct slice_span *span)
{
    AUTO_BUFFER struct buffer stacks = { 0 };
    buffer_add(&stacks, span, sizeof *span);
    pending_stacks_add_to_slice(session);
    slice_write(&session->slice, session->profile, &stacks);
    slice_release(&session->slice);
    memcpy(channel_post(&session->worker->channel, WORKER_SLICE, session->id, stacks.length), stacks.data,
           stacks.length);
    if (session->is_continuous)
        renewal_run(session);
}

static bool waits_for_map(struct session *session, const struct process *process)
{
    return process && fetch_jit_map(session, process, process->late.own_pid);
}

static bool work_on_sample(struct session *session, const struct worker_record *sample)
{
    struct process *process = processes_meet(&session->processes, &sample->record);
    struct span chain;
    if (!earlier_mappings_add(session, process, &sample->record, sample->process_name))
        return false;
    /* Not only afterwards: a first stack waits for its files, and a runtime's take long to read. */
    if (sample->chain == CHAIN_NONE)
        chains_search(session, process, sample->record.time);
    if (!chains_peek(session, sample, &chain) || !stack_add(session, process, sample, chain))
        return false;
    chains_advance(session, process, sample);
    symbolizer_link_count_sample(session);
    return true;
}

/* Its other registers are unknown, so its stack ends early where a frame is found by one of them. */
static bool work_on_sleeper(struct session *session, const struct worker_record *empty)
{
    if (!session->has_sleeper && fetch_sleeper(session, empty))
        return false;

    struct sleeper_copy *copy = (void *)session->sleeper.data;
    if (session->sleeper.length >= sizeof *copy) {
        uint64_t registers[USER_REGISTERS] = { 0 };
        struct worker_record sample = *empty;
        registers[position_in_sample(REGISTER_SP)] = copy->stack_pointer;
        registers[USER_REGISTER_IP] = copy->instruction;
        copy->wait_channel[sizeof copy->wait_channel - 1] = '\0';
        sample.record.text = copy->wait_channel;
        sample.record.sample.registers = (struct span){ registers, sizeof registers };
        sample.record.sample.stack = (struct span){ copy + 1, session->sleeper.length - sizeof *copy };
        if (!work_on_sample(session, &sample))
            return false;
    }
    buffer_release(&session->sleeper);
    session->has_sleeper = false;
    return true;
}

/* Gives false if the message must wait. */
static bool work_on(struct session *session, const struct message *message)
{
    const struct record *record = message_record(message);

    if (is_report(message)) {
        if (clock_monotonic() < pending_stacks_deadline(session) && !session_is_overdue(session))
            return false;
        session->report_asked = session->report_asked ?: clock_monotonic();
        if (waits_for_map(session, late_names_before_report(session, session->report_asked)))
            return false;
        session->report_asked = 0;
        if (message->type == WORKER_CUT)
            cut(session, message_body(message));
        else
            report(session, message_body(message));
    } else if (message->type == WORKER_SLEPT) {
        sleeps_add(session, message_body(message));
    } else if (!record) {
        processes_release(&session->processes);
        listings_release(&session->listings);
        session->blind_until = MAX(session->blind_until, *(const uint64_t *)message_body(message));
    } else if (record->type != RECORD_SAMPLE) {
        if (waits_for_map(session, late_names_before_record(session, record)))
            return false;
        /* While one CPU's ring was full, what the others tell of a process may have been undone there. */
        if (record->time >= session->blind_until)
            processes_apply(&session->processes, record);
    } else {
        const struct worker_record *sample = message_body(message);
        return (sample->sleeper_turns > 0 ? work_on_sleeper : work_on_sample)(session, sample);
    }
    return true;
}

void dispatch_waiting(struct session *session)
{
    pending_stacks_advance(session);
    for (struct waiting_message *first; (first = STAILQ_FIRST(&session->waiting));
         session_drop_first(session))
        if (!work_on(session, &first->message))
            return;
    listings_release(&session->listings);
}

static void point_at_payload(struct message *message)
{
    struct worker_record *body = message_body(message);
    if (message->type == WORKER_RECORD)
        record_point_at(&body->record, body + 1);
}

void dispatch_message(struct session *session, struct message *message)
{
    point_at_payload(message);
    if (message_record(message))
        session->latest_time = MAX(session->latest_time, message_record(message)->time);
    if (STAILQ_EMPTY(&session->waiting) && work_on(session, message))
        return;

    struct waiting_message *copy = session_copy_message(session, message);
    point_at_payload(&copy->message);
    STAILQ_INSERT_TAIL(&session->waiting, copy, link);
}
