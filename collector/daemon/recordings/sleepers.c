#include "daemon/recordings/sleepers.h"

#include "daemon/recordings/forwarding.h"
#include "lib/base/memory.h"
#include "lib/loop/priorities.h"
#include "lib/loop/slices.h"

#include <fcntl.h>

/* Between passes over many threads there is so many times as long a pause. */
#define PASS_PAUSE_FACTOR 50

/* A thread's last switch comes after it has left /proc. */
#define GONE_LIFE (5 * SECOND)

struct followed {
    pid_t pid, tid;
    struct sleep sleep;     /* the one that the worker has been told of; it has no start if there is none */
    uint64_t asleep, ready; /* so much of it */
    uint64_t unclaimed;     /* of its sleeps' sampled parts, what no capture has stood for yet */
    bool is_known;          /* it has been seen to sleep or run */
    bool lacks_stack;       /* it went with a worker */
    uint64_t woken_within;  /* the sleep's length when it was first seen to be ready; or 0 */
    uint64_t gone_since;
    char comm[TASK_NAME_SIZE];
    TAILQ_ENTRY(followed) link;
};

struct sleepers {
    struct table by_tid;
    TAILQ_HEAD(, followed) all;
    sd_event_source *passing;
    void (*on_passed)(struct recording *recording);
    bool has_listed, is_asked;
    size_t left; /* of the pass, which takes them from the head and puts them at the tail */
    uint64_t spent, next_pass;
};

static uint64_t began_of(const struct recording *recording)
{
    return recording->pace.rate.off_cpu_began;
}

/*
 * For the sleep's sampled part, which stands for those of the sleeps that were not captured too. A capture
 * takes longer than a frequent sleeper's whole turn, so it is preempted more often just then, and the
 * estimate would be too high. It is held to what the thread has really lost.
 */
static uint64_t estimate_of(const struct followed *thread, uint64_t part)
{
    const struct sleep *sleep = &thread->sleep;
    uint64_t own = part - MIN(part, SLEEP_POOLED_PART);
    uint64_t estimate = sleep->is_captured ? own * SLEEP_CERTAIN / MAX(sleep->chance, 1U) : 0;
    return sleep->is_frequent ? MIN(estimate, MAX(own, thread->unclaimed)) : estimate;
}

/* Only the times of `so_far` count. */
static void charge(struct recording *recording, struct followed *thread, const struct sleep_change *so_far,
                   bool is_last)
{
    thread->unclaimed += so_far->sampled;
    uint64_t part = MIN(so_far->length, thread->sleep.sampled_part), estimate = estimate_of(thread, part);
    if (is_last)
        thread->unclaimed -= MIN(thread->unclaimed, estimate);

    uint64_t own = so_far->length - part + estimate, charged = thread->asleep + thread->ready;
    uint64_t weight = own + so_far->pooled, ready = so_far->pooled_waited;
    ready += thread->sleep.is_preempted || so_far->waited >= so_far->length
                 ? own
                 : (uint64_t)((double)own * (double)so_far->waited / (double)so_far->length);
    uint64_t more = weight - MIN(weight, charged);
    struct worker_slept slept = { thread->tid, is_last,
                                  .ready = MIN(more, ready - MIN(ready, thread->ready)) };
    slept.asleep = more - slept.ready;
    memcpy(slept.comm, thread->comm, sizeof slept.comm - 1);
    thread->asleep += slept.asleep;
    thread->ready += slept.ready;
    if (more > 0 || is_last)
        forwarding_send_slept(recording, &slept);
    if (is_last)
        thread->sleep.began = 0;
}

static void take_up(struct recording *recording, struct followed *thread, const struct sleep *sleep)
{
    if (thread->sleep.began == sleep->began)
        return;
    if (thread->sleep.began) /* its end was lost */
        charge(recording, thread, &(struct sleep_change){ .length = 0 }, true);
    thread->sleep = *sleep;
    thread->asleep = thread->ready = thread->woken_within = 0;
    thread->lacks_stack = false;
}

static void take_change(struct recording *recording, struct followed *thread,
                        const struct sleep_change *change)
{
    /* The program takes a thread that it has had to forget for one that has slept from the start. */
    bool is_doubtful =
        change->ended.is_first && thread->is_known && !(thread->sleep.began && thread->sleep.is_first);
    memcpy(thread->comm, change->comm, sizeof thread->comm - 1);
    thread->is_known = true;
    if (change->ended.began && !is_doubtful) {
        take_up(recording, thread, &change->ended);
        charge(recording, thread, change, true);
    }
    if (change->begun.is_captured)
        take_up(recording, thread, &change->begun);
}

void sleepers_follow(struct recording *recording, const struct record *record)
{
    struct sleepers *sleepers = recording->sleepers;
    if (record->type != RECORD_SLEEP && record->type != RECORD_FORK && record->type != RECORD_NAMESPACES)
        return;

    struct followed passing = { record->pid, record->tid,
                                .is_known = sleepers->by_tid.count == SLEEPERS_MAX };
    struct followed *thread = table_get_number(&sleepers->by_tid, (uint64_t)record->tid);
    if (!thread && record->tid > 0 && sleepers->by_tid.count < SLEEPERS_MAX) {
        thread = must_copy(&passing, sizeof passing);
        table_put_number(&sleepers->by_tid, (uint64_t)record->tid, thread);
        TAILQ_INSERT_TAIL(&sleepers->all, thread, link);
    }
    if (thread && record->type == RECORD_FORK) {
        thread->pid = record->pid;
        thread->is_known = true;
    }
    if (record->type == RECORD_SLEEP && record->tid > 0)
        take_change(recording, thread ?: &passing, &record->sleep);
}

/* For a sleep that no sample has. */
static void look_at(struct recording *recording, struct followed *thread, const struct sleep *sleep)
{
    struct task_status status = { 0 };
    struct worker_record sample = { CHAIN_EMPTY, sleep->turns,
                                    .record = { RECORD_SAMPLE, .time = clock_monotonic(), .pid = thread->pid,
                                                .tid = thread->tid } };
    take_up(recording, thread, sleep);
    thread->lacks_stack = false;
    task_read_status(thread->tid, &status);
    task_read_name(thread->pid, sample.process_name);
    sample.thread.own_pid = status.own_pid;
    sample.thread.has_name = task_read_name(thread->tid, sample.thread.name) == 0;
    memcpy(thread->comm, sample.thread.name, sizeof thread->comm);
    if (sleep->turns > 0)
        forwarding_send_sleeper(recording, &sample);
}

static bool is_ready(const struct followed *thread)
{
    struct task_stat status;
    AUTO_FREE char *path = must_format("/proc/%d/task/%d/stat", thread->pid, thread->tid);
    return task_read_stat(AT_FDCWD, path, &status) < 0 || status.is_ready || status.ended;
}

/* The sleep that it is in, or that it has woken from with no switch since. It has no start if none is known.
 */
static struct sleep latest_sleep(const struct recording *recording, struct followed *thread,
                                 const struct task_schedule *schedule)
{
    struct sleep sleep;
    struct sleeper_key key = { began_of(recording), (uint64_t)thread->tid };
    bool was_known = thread->is_known;
    thread->is_known |= recording->sleepers->has_listed;
    if (language_program_get_sleep(recording->recordings->parts.languages, key, &sleep)) {
        thread->is_known = was_known; /* a record may be on its way with its first sleep */
        return sleep;
    }
    if (was_known)
        return thread->sleep.is_first ? thread->sleep : sleep;

    if (is_ready(thread)) {
        thread->is_known = was_known;
        return sleep;
    }
    return (struct sleep){ began_of(recording), schedule->turns, schedule->runtime, schedule->run_delay,
                           .is_first = true };
}

/* Gives false once it is gone for good. */
static bool visit(struct recording *recording, struct followed *thread)
{
    struct task_schedule schedule;
    AUTO_FREE char *path = must_format("/proc/%d/task/%d/schedstat", thread->pid, thread->tid);
    uint64_t now = recording->subscription ? clock_monotonic()
                                           : recording->header.monotonic_from +
                                                 (recording->header.until - recording->header.from);
    if (task_read_schedule(AT_FDCWD, path, &schedule) < 0) {
        thread->gone_since = thread->gone_since ?: now;
        return now < thread->gone_since + GONE_LIFE;
    }
    thread->gone_since = 0;

    /* More turns are of a thread that has left the cgroup. A later sleep than the records' is theirs to
     * begin. */
    struct sleep sleep = latest_sleep(recording, thread, &schedule);
    uint64_t since = sleep.began + (schedule.runtime - sleep.runtime), length = now - MIN(now, since);
    if (!sleep.began || schedule.turns - sleep.turns > 1 || length == 0)
        return true;
    if (sleep.began != thread->sleep.began) {
        if (sleep.is_captured || length <= sleep.sampled_part || schedule.turns > sleep.turns ||
            (!sleep.is_first && sleep.began > sampling_progress(recording->recordings->parts.sampling)))
            return true;
        look_at(recording, thread, &sleep);
    }
    if (thread->lacks_stack && schedule.turns == sleep.turns)
        look_at(recording, thread, &sleep);

    /* The kernel counts a wait only once it is over. Most are by the next pass, so the split is left to that.
     */
    struct sleep_change so_far = { .length = length, .waited = schedule.run_delay - sleep.run_delay };
    if (!sleep.is_preempted && schedule.turns == sleep.turns && is_ready(thread)) {
        thread->woken_within = thread->woken_within ?: length;
        so_far.waited = length - MIN(length, thread->woken_within);
        if (so_far.waited == 0 && recording->subscription)
            return true;
    }
    charge(recording, thread, &so_far, false);
    return true;
}

static int on_passing(sd_event_source *source, UNUSED uint64_t due, void *userdata)
{
    struct recording *recording = userdata;
    struct sleepers *sleepers = recording->sleepers;
    uint64_t start = clock_monotonic();
    if (!sleepers->has_listed) {
        sleepers->has_listed =
            !recording->subscription || subscription_synthesize(recording->subscription, start + LOOP_SLICE);
        sleepers->left = sleepers->by_tid.count;
        return 0;
    }

    for (; sleepers->left > 0 && clock_monotonic() < start + LOOP_SLICE; sleepers->left--) {
        struct followed *first = TAILQ_FIRST(&sleepers->all);
        TAILQ_REMOVE(&sleepers->all, first, link);
        if (visit(recording, first)) {
            TAILQ_INSERT_TAIL(&sleepers->all, first, link);
        } else {
            charge(recording, first, &(struct sleep_change){ .length = 0 }, true);
            free(table_remove_number(&sleepers->by_tid, (uint64_t)first->tid));
        }
    }
    sleepers->spent += clock_monotonic() - start;
    if (sleepers->left > 0)
        return 0;

    bool was_asked = sleepers->is_asked;
    sleepers->next_pass = start + PASS_PAUSE_FACTOR * sleepers->spent;
    sleepers->spent = sleepers->is_asked = 0;
    sd_event_source_set_enabled(source, SD_EVENT_OFF);
    if (was_asked)
        sleepers->on_passed(recording);
    return 0;
}

static void begin_pass(struct sleepers *sleepers)
{
    sleepers->left = sleepers->by_tid.count;
    sd_event_source_set_enabled(sleepers->passing, SD_EVENT_ON);
}

void sleepers_catch_up(struct recording *recording)
{
    recording->sleepers->is_asked = true;
    begin_pass(recording->sleepers);
}

void sleepers_forget_stacks(struct sleepers *sleepers)
{
    FOREACH_SAFE(thread, &sleepers->all, link)
        thread->lacks_stack = true;
}

void sleepers_tick(struct recording *recording)
{
    struct sleepers *sleepers = recording->sleepers;
    if (sleepers->left == 0 && recording->subscription && clock_monotonic() >= sleepers->next_pass)
        begin_pass(sleepers);
}

int sleepers_begin(struct recording *recording, void (*on_passed)(struct recording *recording),
                   struct error *error)
{
    const struct language_program *program = recording->recordings->parts.languages;
    if (program->fd < 0)
        return FAIL(error, -ENOTSUP, "an off-CPU profile takes BPF: %s", program->failure.text);

    struct sleepers *sleepers = recording->sleepers = NEW(struct sleepers);
    sleepers->on_passed = on_passed;
    TAILQ_INIT(&sleepers->all);
    recording->pace.rate = (struct sampling_rate){ recording->header.frequency, recording->header.stack_size,
                                                   recording->header.monotonic_from };
    int r = slices_add(recording->recordings->link.loop, &sleepers->passing, on_passing, recording);
    if (r < 0)
        return FAIL(error, r, "cannot make a timer: %m");
    sd_event_source_set_description(sleepers->passing, "sleepers");
    begin_pass(sleepers);
    return 0;
}

void sleepers_free(struct sleepers *sleepers)
{
    if (!sleepers)
        return;
    sd_event_source_disable_unref(sleepers->passing);
    table_release(&sleepers->by_tid, free);
    free(sleepers);
}
