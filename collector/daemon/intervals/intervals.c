#include "daemon/intervals/intervals.h"

#include "daemon/runs/walk.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "storage/state_output.h"

struct intervals {
    struct intervals_parts parts;
    struct writer *writer;
    sd_event_source *timer;
    struct walk *reading;
    size_t state_length; /* of the last snapshot's lines */
};

struct snapshot *intervals_snapshot(struct intervals *intervals)
{
    const struct intervals_parts *parts = &intervals->parts;
    const struct settings *settings = parts->settings;
    history_feed(parts->history);
    registry_expire(parts->registry);
    struct snapshot *snapshot = registry_snapshot(parts->registry, parts->health(parts->userdata));
    snapshot->textfile =
        (struct textfile_form){ settings->textfile_mode, settings->textfile_group, settings->max_series };
    return snapshot;
}

static void save_run(struct run *run, void *lines)
{
    state_add_run(lines, &(struct saved_run){ .run = run });
}

static void save_tally(const struct saved_tally *tally, void *lines)
{
    state_add_tally(lines, tally);
}

static void export(struct intervals *intervals, bool is_last)
{
    struct registry *registry = intervals->parts.registry;
    struct snapshot *snapshot = intervals_snapshot(intervals);
    snapshot->number = ++intervals->parts.progress->made;
    snapshot->is_last = is_last;
    snapshot->state.last_serial = registry_last_serial(registry);
    /* Growing by doubling would copy the text again at each interval. */
    buffer_grow(&snapshot->state.text, intervals->state_length + intervals->state_length / 16);
    registry_visit(registry, save_run, &snapshot->state);
    registry_save_tallies(registry, save_tally, &snapshot->state);
    intervals->state_length = snapshot->state.text.length;
    writer_submit(intervals->writer, snapshot);
}

static void read_run(struct watch *watch, void *userdata)
{
    struct intervals *intervals = userdata;
    uint64_t before = watch->run->counts.measures[MEASURE_CPU_TIME].value;
    watch_read(watch);

    /* The kernel drops an end's notification if the cgroup is removed at once. What still runs has not ended.
     */
    if (watch->run->counts.measures[MEASURE_CPU_TIME].value == before)
        watches_end_if_over(intervals->parts.watches, watch);
}

static void on_all_read(void *intervals)
{
    export(intervals, false);
}

static int on_interval(sd_event_source *source, uint64_t due, void *userdata)
{
    struct intervals *intervals = userdata;
    const struct intervals_parts *parts = &intervals->parts;

    parts->progress->saved = writer_done(intervals->writer);
    parts->on_interval(parts->userdata);
    if (!walk_is_under_way(intervals->reading))
        walk_start(intervals->reading);
    uint64_t interval = parts->settings->interval / MICROSECOND;
    uint64_t now = clock_monotonic() / MICROSECOND;
    return sd_event_source_set_time(source, due + interval > now ? due + interval : now + interval);
}

int intervals_new(struct intervals_parts parts, struct intervals **ret, struct error *error)
{
    struct intervals *intervals = *ret = NEW(struct intervals);
    intervals->parts = parts;
    return walk_new(parts.loop, parts.watches, "interval's reads", read_run, on_all_read, intervals,
                    &intervals->reading, error);
}

void intervals_free(struct intervals *intervals)
{
    sd_event_source_disable_unref(intervals->timer);
    walk_free(intervals->reading);
    free(intervals);
}

int intervals_start(struct intervals *intervals, struct writer *writer, struct error *error)
{
    intervals->writer = writer;
    int r = sd_event_add_time_relative(intervals->parts.loop, &intervals->timer, CLOCK_MONOTONIC, 0,
                                       MILLISECOND / MICROSECOND, on_interval, intervals);
    if (r < 0)
        return FAIL(error, r, "cannot start the interval's timer: %m");
    sd_event_source_set_enabled(intervals->timer, SD_EVENT_ON);
    sd_event_source_set_description(intervals->timer, "interval");
    return 0;
}

void intervals_restart(struct intervals *intervals)
{
    sd_event_source_set_time_relative(intervals->timer, 0);
}

void intervals_finish(struct intervals *intervals)
{
    FOREACH_WATCH(watch, intervals->parts.watches)
        watches_refresh(intervals->parts.watches, watch->run);
    export(intervals, true);
}
