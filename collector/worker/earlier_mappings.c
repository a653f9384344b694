#include "worker/earlier_mappings.h"

#include "lib/base/text.h"
#include "worker/fetch.h"
#include "worker/processes/listing.h"

#define LISTINGS_AHEAD_MAX 256
#define FAILED_LISTING_PAUSE (10 * SECOND)

static bool needs_listing(const struct process *process, const struct record *sample)
{
    return sample->pid > 0 && (!process || (!process->complete && sample->time >= process->next_listing));
}

/*
 * A listing tells of the moment when it was read, and the sample is earlier. The records in between say what
 * of it was not there yet: all of it if the process was replaced, else what they mapped.
 */
static const struct message *find_replacement(const struct session *session, pid_t pid, uint64_t until)
{
    const struct waiting_message *waiting;
    STAILQ_FOREACH(waiting, &session->waiting, link)
    {
        const struct record *record = message_record(&waiting->message);
        if (waiting->message.type == WORKER_BLIND)
            return &waiting->message;
        if (record && record->time > until)
            break;
        if (record && record->pid == pid &&
            ((record->type == RECORD_COMM && record->is_exec) ||
             (record->type == RECORD_FORK && record->parent.pid != pid)))
            return &waiting->message;
    }
    return NULL;
}

static bool was_mapped_since(const struct session *session, pid_t pid, const struct record *listed)
{
    const struct waiting_message *waiting;
    STAILQ_FOREACH(waiting, &session->waiting, link)
    {
        const struct record *record = message_record(&waiting->message);
        if (record && record->time > listed->time)
            break;
        if (record && record->pid == pid && record->type == RECORD_MMAP &&
            record->mmap.start < listed->mmap.start + listed->mmap.length &&
            listed->mmap.start < record->mmap.start + record->mmap.length)
            return true;
    }
    return false;
}

static void adopt(struct session *session, struct process *process, const struct listing *listing,
                  const char *name)
{
    const struct buffer *lines = &listing->executable;
    process->complete = true;
    const struct message *replacement = find_replacement(session, process->pid, listing->time);
    if (replacement) {
        /* It came from outside, and executed a program before even its name could be read. */
        const struct record *record = message_record(replacement);
        process->is_runtime = !*name && process->began == 0 && record && record->type == RECORD_COMM;
        return;
    }
    for (size_t at = 0; at < lines->length; at += strlen(lines->data + at) + 1) {
        struct record record = record_of_maps_line(lines->data + at, listing->time);
        if (!was_mapped_since(session, process->pid, &record))
            process_map(&session->processes, process, &record);
    }
}

/* Each listing waits for the records to catch up with it. Asked for together, they wait only once. */
static void ask_ahead(struct session *session)
{
    if (session->fetch.state != OPENER_IDLE || session->listings.count >= LISTINGS_AHEAD_MAX)
        return;
    const struct waiting_message *waiting;
    STAILQ_FOREACH(waiting, &session->waiting, link)
    {
        const struct record *record = message_record(&waiting->message);
        if (!record || record->type != RECORD_SAMPLE)
            continue;
        const struct process *process = processes_find(&session->processes, record->pid);
        if (needs_listing(process, record) && !table_get_number(&session->listings, (uint64_t)record->pid)) {
            fetch_listing(session, record);
            return;
        }
    }
}

bool earlier_mappings_add(struct session *session, struct process *process, const struct record *sample,
                          const char *name)
{
    /* For an exec, a runtime enters from the host, whose files are out of reach. */
    if (!process->complete && (text_after(name, "runc:[") || text_equal(name, "crun")))
        process->complete = process->is_runtime = true;
    if (!needs_listing(process, sample) || sample->time < session->blind_until)
        return true;

    const struct listing *listing = table_get_number(&session->listings, (uint64_t)process->pid);
    if (!listing || listing->time < sample->time)
        return !fetch_listing(session, sample);
    if (listing->failure < 0 && listing->failure != -ESRCH && listing->failure != -ENOENT) {
        session_warn(session, "some samples have no names, as their process's mappings could not be read: %s",
                     strerror(-listing->failure));
        process->next_listing = listing->time + FAILED_LISTING_PAUSE;
        return true;
    }
    bool has_caught_up = session->latest_time > listing->time;
    if (!has_caught_up && session->waiting_reports == 0 && !session_is_overdue(session)) {
        ask_ahead(session);
        return false;
    }
    /* An exec that no record tells of yet would lend the new program's names to the old one's samples. */
    if (has_caught_up || listing->is_same_program)
        adopt(session, process, listing, name);
    return true;
}
