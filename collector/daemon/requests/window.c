#include "daemon/requests/window.h"

#include "daemon/requests/history.h"
#include "daemon/requests/list.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/kernel/steady_clock.h"
#include "scheduler/cgroup_files.h"
#include "scheduler/wait_lengths.h"

#define DURATION_MAX HOUR

struct window {
    struct watches *watches;
    struct connection *connection;
    struct caller caller;
    struct watch *watch; /* NULL once it is answered */
    struct watch_listener listener;
    sd_event_source *timer;

    /* At its start. */
    uint64_t started;
    uint64_t steady_started;
    struct counts counts;
    struct waits waits;
    struct wait_lengths lengths;
    struct measure_value pressure[MEASURE_COUNT];
    unsigned quality;
};

static void window_free(void *state)
{
    struct window *window = state;
    watches_stop_listening(window->watches, &window->listener);
    sd_event_source_disable_unref(window->timer);
    counts_release(&window->counts);
    waits_release(&window->waits);
    free(window);
}

static struct wait_lengths lengths_of(const struct watch *watch)
{
    return watch->account ? wait_lengths_read(watch->account->data) : (struct wait_lengths){ 0 };
}

/* A wait or a stall is counted when it ends. One that fills the window must not make it look like sleep. */
static void add_unfinished(const struct window *window, const struct watch *watch,
                           struct measure_value *measures)
{
    struct measure_value now[MEASURE_COUNT] = { 0 };
    cgroup_files_read_pressure(watch->cgroup_fd, now);
    for (enum measure i = 0; i < MEASURE_COUNT; i++) {
        uint64_t counted = measures[i].value + (i == MEASURE_WAIT ? measures[MEASURE_THROTTLED].value : 0);
        uint64_t pressure = now[i].value - MIN(now[i].value, window->pressure[i].value);
        if (measures[i].is_known && window->pressure[i].is_known &&
            pressure > counted + measures[MEASURE_ELAPSED].value / 2)
            measures[i] = i == MEASURE_WAIT ? measure_unknown(UNKNOWN_WAIT_GOES_ON) : measure_known(pressure);
        /* One that ends in the window may have begun before it. */
        if (i == MEASURE_IO_WAIT || i == MEASURE_MEMORY_WAIT)
            measures[i].value = MIN(measures[i].value, measures[MEASURE_ELAPSED].value);
    }
}

static void answer(struct window *window)
{
    const struct watch *watch = MOVE(window->watch);
    struct run run = *watch->run;
    run.started = window->started;
    run.steady_started = window->steady_started;
    run.counts = counts_copy(&run.counts);
    run.waits = waits_copy(&run.waits);
    counts_subtract(&run.counts, &window->counts);
    waits_subtract(&run.waits, &window->waits);
    run.counts.measures[MEASURE_ELAPSED] = measure_known(steady_clock_now() - window->steady_started);

    struct wait_lengths lengths = lengths_of(watch);
    wait_lengths_subtract(&lengths, &window->lengths);
    if (run.counts.measures[MEASURE_WAIT].is_known)
        wait_lengths_summarize(&lengths, run.counts.measures);
    add_unfinished(window, watch, run.counts.measures);

    /* What went uncounted before the window takes nothing from it. */
    run.quality &= ~(1U << QUALITY_LATE_START);
    if (!watch->account || !watch->account->data->missed_turns)
        run.quality &= ~(window->quality & 1U << QUALITY_GAP);

    reply_with_run(window->connection, &run, window->caller);
    counts_release(&run.counts);
    waits_release(&run.waits);
    connection_done(window->connection, NULL, NULL);
    connection_wake(window->connection);
}

static void on_ended(struct watch *watch, void *userdata)
{
    struct window *window = userdata;
    if (watch == window->watch)
        answer(window);
}

static void finish(void *state)
{
    struct window *window = state;
    if (window->watch)
        watches_refresh(window->watches, window->watch->run);
    if (window->watch)
        answer(window);
}

static int on_duration(UNUSED sd_event_source *source, UNUSED uint64_t now, void *userdata)
{
    finish(userdata);
    return 0;
}

static void produce_nothing(UNUSED struct connection *connection, UNUSED void *state)
{
}

static int start(struct connection *connection, const struct history_parts *parts, struct watch *watch,
                 struct caller caller, uint64_t duration, struct error *error)
{
    watch_read(watch);
    struct window *window = NEW(struct window);
    *window = (struct window){
        parts->watches,
        connection,
        caller,
        watch,
        .listener = { .ended = on_ended, .userdata = window },
        .started = clock_wall(),
        .steady_started = steady_clock_now(),
        .counts = counts_copy(&watch->run->counts),
        .waits = waits_copy(&watch->run->waits),
        .lengths = lengths_of(watch),
        .quality = watch->run->quality,
    };
    cgroup_files_read_pressure(watch->cgroup_fd, window->pressure);
    watches_listen(parts->watches, &window->listener);
    int r = sd_event_add_time(parts->loop, &window->timer, CLOCK_MONOTONIC,
                              howmany(clock_monotonic() + duration, MICROSECOND), 1, on_duration, window);
    if (r < 0) {
        window_free(window);
        return FAIL(error, r, "cannot start the window's timer: %m");
    }
    connection_stream(connection, (struct reply_stream){ produce_nothing, window_free, window, finish });
    return 0;
}

int request_window(struct connection *connection, struct request *request, void *userdata,
                   struct error *error)
{
    double seconds;
    if (!json_number(request->body, "duration", &seconds) ||
        !(seconds > 0 && seconds <= clock_seconds(DURATION_MAX)))
        return FAIL(error, -EBADMSG, "the request's 'duration' must be seconds, above 0 and at most an hour");
    struct running_answer if_running = { start, (uint64_t)(seconds * (double)SECOND) };
    return answer_about_run(connection, request, userdata, if_running, error);
}
