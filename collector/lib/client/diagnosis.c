#include "lib/client/diagnosis.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/client/median.h"
#include "lib/client/run_object.h"
#include "lib/terminal/figure.h"

#include <math.h>

/* A delay matters from this share of the CPU time, and from one of the shares of the elapsed time below. */
#define OF_CPU_TIME 0.25
#define PAUSES_OF_ELAPSED 0.01 /* throttling and long waits, each of which a request feels */
#define STALLS_OF_ELAPSED 0.05
#define BLAMED_OF_ELAPSED 0.1 /* short waits: those for a CPU to wake from idle are blamed on nobody */
#define WAITS_OF_ELAPSED (1.0 / 3)
#define LONG_WAIT 0.001

/* A run's elapsed time has the runtime's start and end in it, which look like sleep. */
#define RUNTIME_SECONDS 0.25

#define SLEEP_WORTH_TELLING 0.25

#define IPC_FALL 0.9
#define CYCLES_LEAST 1000000

/* In seconds. What is unknown is NAN, for which every comparison is false. */
struct times {
    double elapsed, cpu, wait, throttled, io, memory;
    double for_self, for_host, for_containers; /* parts of the wait */
    json_object *worst;                        /* of the containers and the host */
};

static double measure(json_object *run, enum measure which)
{
    double value;
    return run_measure(run, which, &value) ? value : NAN;
}

static double or_zero(double value)
{
    return isnan(value) ? 0 : value;
}

static double seconds_of(json_object *share)
{
    double seconds = 0;
    json_number(share, "seconds", &seconds);
    return seconds;
}

static struct times times_of(json_object *run)
{
    struct times times = {
        .elapsed = measure(run, MEASURE_ELAPSED),
        .cpu = measure(run, MEASURE_CPU_TIME),
        .wait = measure(run, MEASURE_WAIT),
        .throttled = measure(run, MEASURE_THROTTLED),
        .io = measure(run, MEASURE_IO_WAIT),
        .memory = measure(run, MEASURE_MEMORY_WAIT),
    };
    json_object *shares = json_member(run, "delayed_by", json_type_array);
    for (size_t i = 0; i < json_length(shares); i++) {
        json_object *share = json_object_array_get_idx(shares, i);
        const char *kind = run_text(share, "kind");
        if (text_equal(kind, "self")) {
            times.for_self += seconds_of(share);
        } else if (text_equal(kind, "host") || text_equal(kind, "container")) {
            *(text_equal(kind, "host") ? &times.for_host : &times.for_containers) += seconds_of(share);
            times.worst = seconds_of(share) > seconds_of(times.worst) ? share : times.worst;
        }
    }
    return times;
}

static bool has_ended(json_object *run)
{
    return text_equal(run_text(run, "state"), "ended");
}

/* For a command that the user may paste into a shell. */
static const char *shell_word(const char *name)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-/";
    return *name && *name != '-' && !name[strspn(name, plain)] ? name : "CONTAINER";
}

static void advise_profile(json_object *run, bool is_off_cpu, struct buffer *out)
{
    if (has_ended(run) && (is_off_cpu || !json_boolean(run, "profiled")))
        buffer_add_format(out, "run it with the annotation io.ociperf.profile=%s if it lacked that, then ",
                          is_off_cpu ? "off-cpu" : "cpu");
    buffer_add_format(out, "`ociperf profile %s%s%s`.", shell_word(run_full_name(run).text),
                      is_off_cpu ? " --off-cpu" : "", has_ended(run) ? "" : " --duration 10s");
}

static void advise_memory(json_object *run, struct buffer *out)
{
    double limit = measure(run, MEASURE_MEMORY_LIMIT);
    if (isnan(limit)) {
        buffer_add_text(out, "Make it use less memory, or free some on the host. No limit of it is known.");
        return;
    }
    buffer_add_format(out, "Raise the memory limit of %s, or make it use less.", figure_bytes(limit).text);
    if (measure(run, MEASURE_PEAK_MEMORY) < 0.9 * limit)
        buffer_add_text(out, " Its own peak was below that, so look at its pod and the host too.");
}

static void say_oom_killed(json_object *run, struct diagnosis *out)
{
    out->verdict = "oom-killed";
    buffer_add_format(&out->summary, "The kernel killed %s of its processes for lack of memory.",
                      figure_decimal(measure(run, MEASURE_OOM_KILLS), 0).text);
    advise_memory(run, &out->next_step);
}

static void say_throttled(json_object *run, const struct times *times, struct diagnosis *out)
{
    double own = measure(run, MEASURE_CPU_LIMIT) / 1000, outer = measure(run, MEASURE_OUTER_CPU_LIMIT) / 1000;
    out->verdict = "throttled";
    buffer_add_format(&out->summary, "A CPU limit held it back for %s, while it ran for %s.",
                      figure_span(times->throttled).text, figure_span(times->cpu).text);
    if (!isnan(own) && !(outer < own)) {
        buffer_add_format(&out->next_step, "Raise its limit of %g CPUs.", own);
        if (!isnan(outer))
            buffer_add_format(&out->next_step, " It also shares a limit of %g CPUs above it.", outer);
    } else if (!isnan(outer)) {
        buffer_add_format(&out->next_step,
                          "Raise the limit of %g CPUs above it, such as its pod's or slice's.", outer);
    } else {
        buffer_add_text(&out->next_step, "Raise its CPU limit, or the one above it.");
    }
}

static void say_stalled(json_object *run, const struct times *times, bool on_memory, struct diagnosis *out)
{
    double stall = on_memory ? times->memory : times->io;
    out->verdict = on_memory ? "memory" : "io";
    buffer_add_format(&out->summary, "It was stalled on %s for %s, %.0f%% of the time.",
                      on_memory ? "memory" : "I/O", figure_span(stall).text,
                      MIN(100 * stall / times->elapsed, 100));
    if (on_memory)
        advise_memory(run, &out->next_step);
    else
        buffer_add_text(&out->next_step, "Check its storage's latency and I/O limits, or make it read, write "
                                         "and sync less.");
}

static void say_neighbour(json_object *run, const struct times *times, struct diagnosis *out)
{
    struct full_name full = run_full_name(times->worst);
    const char *name = *full.text ? full.text : NULL;
    double worst = seconds_of(times->worst);
    out->verdict = "neighbour";
    buffer_add_format(&out->summary, ", %.0f%% of it behind ", MIN(100 * worst / times->wait, 100));
    if (name)
        buffer_add_format(&out->summary, "the container '%s'", name);
    else
        buffer_add_text(&out->summary, "processes of the host");
    if (worst < times->wait / 2)
        buffer_add_format(&out->summary, " and %.0f%% behind other neighbours",
                          100 * (times->for_host + times->for_containers - worst) / times->wait);
    buffer_add_char(&out->summary, '.');

    if (name)
        buffer_add_format(&out->next_step, "Move '%s' to other CPUs or limit it", name);
    else
        buffer_add_text(&out->next_step, "Find the host's busy processes with top(1) and move them");
    buffer_add_format(&out->next_step, ", or raise this container's CPU %s.",
                      *run_pod_text(run, "name") ? "request" : "weight");
}

static void say_waiting(json_object *run, const struct times *times, struct diagnosis *out)
{
    buffer_add_format(&out->summary, "It ran for %s and waited %s for a CPU", figure_span(times->cpu).text,
                      figure_span(times->wait).text);
    if (times->for_self >= times->wait / 2) {
        out->verdict = "own-threads";
        buffer_add_format(&out->summary, ", %.0f%% of it behind its own threads.",
                          MIN(100 * times->for_self / times->wait, 100));
        buffer_add_text(&out->next_step, "Give it more CPUs or fewer threads. To see what they compute: ");
        advise_profile(run, false, &out->next_step);
    } else if (times->for_host + times->for_containers >= times->wait / 2) {
        say_neighbour(run, times, out);
    } else {
        buffer_add_text(&out->summary, ", but neither its own threads nor the neighbours that can be named "
                                       "account for half of that.");
        buffer_add_text(&out->next_step, "Look for busy containers with `ociperf top`, as root: other "
                                         "users' are hidden from the rest.");
    }
}

/* Says that there is no verdict, if the measure is unknown. */
static bool lacks(json_object *run, enum measure which, struct diagnosis *out)
{
    if (!isnan(measure(run, which)))
        return false;
    buffer_add_format(&out->summary, "Its %s is unknown: %s.", measure_specs[which].name,
                      run_measure_reason(run, which) ?: "it could not be counted");
    buffer_add_text(&out->next_step, "`ociperf doctor` says what this host can measure.");
    return true;
}

static void say_partial(struct diagnosis *out)
{
    buffer_add_text(&out->summary, "Part of the time was not counted, and the rest does not explain it.");
    buffer_add_text(&out->next_step, "Ask again while it runs.");
}

/* That nothing held it back can be said only where all that could have is known. */
static void say_unhindered(json_object *run, const struct times *times, struct diagnosis *out)
{
    if (lacks(run, MEASURE_WAIT, out) || lacks(run, MEASURE_THROTTLED, out) ||
        lacks(run, MEASURE_IO_WAIT, out))
        return;
    double asleep = times->elapsed - or_zero(measure(run, MEASURE_SETUP_TIME)) - times->cpu - times->wait -
                    times->throttled - MAX(times->io, or_zero(times->memory));
    if (times->cpu >= asleep && times->cpu >= times->wait && times->cpu > 0) {
        out->verdict = "cpu-bound";
        buffer_add_format(&out->summary, "It computed on %s CPUs, and little held it back.",
                          figure_decimal(times->cpu / times->elapsed, 2).text);
        buffer_add_text(&out->next_step, "See where the time goes: ");
        advise_profile(run, false, &out->next_step);
        /* Threads that computed at once leave more of the time to sleep than this. */
        if (asleep >= MAX(SLEEP_WORTH_TELLING * times->elapsed, RUNTIME_SECONDS) && !run_is_partial(run) &&
            !isnan(times->memory)) {
            buffer_add_format(&out->summary, " It also slept for at least %d%% of the time.",
                              (int)(100 * asleep / times->elapsed));
            buffer_add_text(&out->next_step, " An off-CPU profile shows where it slept.");
        }
    } else if (run_is_partial(run)) {
        say_partial(out);
    } else if (has_ended(run) && asleep < RUNTIME_SECONDS) {
        buffer_add_format(&out->summary,
                          "It ran for %s, little held it back, and the rest is too short to tell its sleep "
                          "from the runtime's start and end.",
                          figure_span(times->cpu).text);
        buffer_add_text(&out->next_step, "To see what it computes: ");
        advise_profile(run, false, &out->next_step);
    } else if (!lacks(run, MEASURE_MEMORY_WAIT, out)) {
        out->verdict = "sleeping";
        buffer_add_format(&out->summary, "It slept for at least %.0f%% of the time, and little held it back.",
                          (double)(int)(100 * MAX(asleep, 0) / times->elapsed));
        buffer_add_text(&out->next_step,
                        "It is idle or paused, or waits for the network, a lock or a timer. To see where: ");
        advise_profile(run, true, &out->next_step);
    }
}

static double if_it_matters(double delay, double of_elapsed, const struct times *times)
{
    return delay >= OF_CPU_TIME * times->cpu && delay >= of_elapsed * times->elapsed ? delay : 0;
}

static bool waits_matter(json_object *run, const struct times *times)
{
    bool are_long = measure(run, MEASURE_WAIT_P99) >= LONG_WAIT;
    return if_it_matters(times->wait, are_long ? PAUSES_OF_ELAPSED : WAITS_OF_ELAPSED, times) > 0 ||
           if_it_matters(times->for_self + times->for_host + times->for_containers, BLAMED_OF_ELAPSED,
                         times) > 0;
}

static void weigh(json_object *run, const struct times *times, struct diagnosis *out)
{
    double throttled = if_it_matters(times->throttled, PAUSES_OF_ELAPSED, times);
    double memory = if_it_matters(times->memory, STALLS_OF_ELAPSED, times);
    double stall = MAX(if_it_matters(times->io, STALLS_OF_ELAPSED, times), memory);

    /*
     * All threads in a queue wait at once, and those behind their own lose the container nothing. Divided by
     * the queue's length, the rest is the CPU time that others took, which compares with the other delays.
     */
    bool waits = waits_matter(run, times);
    double queue = times->cpu > 0 ? 1 + times->for_self / times->cpu : 1;
    double taken = waits ? MAX(times->wait - times->for_self, 0) / queue : 0;

    /* A lower bound, or a delay beside an unknown one, must explain most of the time by itself. */
    bool is_whole = !run_is_partial(run) && !isnan(times->wait + times->throttled + times->io);
    double worst = MAX(throttled, MAX(stall, taken));
    if (!waits && worst <= 0)
        say_unhindered(run, times, out);
    else if (!is_whole && worst < times->elapsed / 2) {
        if (!lacks(run, MEASURE_WAIT, out) && !lacks(run, MEASURE_THROTTLED, out) &&
            !lacks(run, MEASURE_IO_WAIT, out))
            say_partial(out);
    } else if (waits && taken >= worst)
        say_waiting(run, times, out);
    else if (throttled >= worst)
        say_throttled(run, times, out);
    else /* Reading back what was reclaimed is a stall of both kinds. */
        say_stalled(run, times, memory >= stall / 2, out);
}

struct diagnosis diagnose(json_object *run)
{
    struct diagnosis out = { 0 };
    struct times times = times_of(run);

    if (text_equal(run_text(run, "state"), "refused")) {
        buffer_add_format(&out.summary, "It was not counted: %s.", run_text(run, "error"));
        buffer_add_text(&out.next_step, "`ociperf doctor` finds the cause of refusals.");
    } else if (measure(run, MEASURE_OOM_KILLS) > 0) {
        say_oom_killed(run, &out);
    } else if (times.elapsed <= 0) {
        say_partial(&out);
    } else if (!lacks(run, MEASURE_ELAPSED, &out) && !lacks(run, MEASURE_CPU_TIME, &out)) {
        weigh(run, &times, &out);
    }

    struct shown_exit ending;
    if (run_exit_of(run, &ending) && ending.has_failed && !(measure(run, MEASURE_OOM_KILLS) > 0))
        buffer_add_format(&out.summary, " It failed, with exit code %u.", ending.code);
    return out;
}

void diagnosis_release(struct diagnosis *diagnosis)
{
    buffer_release(&diagnosis->summary);
    buffer_release(&diagnosis->next_step);
}

/* 0 if it is unknown, or rests on too few cycles. */
static double ipc_of(json_object *run)
{
    uint64_t instructions, cycles;
    if (!run_event_value(run, "instructions", &instructions) || !run_event_value(run, "cycles", &cycles) ||
        cycles < CYCLES_LEAST)
        return 0;
    return (double)instructions / (double)cycles;
}

struct ipc_trend ipc_trend_of(json_object *run, json_object *others)
{
    struct ipc_trend trend = { .now = ipc_of(run) };
    AUTO_FREE double *values = NEW_ARRAY(double, json_length(others) + 1);
    double started = 0, other_started;
    json_number(run, "started", &started);

    for (size_t i = 0; trend.now > 0 && i < json_length(others); i++) {
        json_object *other = json_object_array_get_idx(others, i);
        if (ipc_of(other) > 0 && !run_is_partial(other) && json_number(other, "started", &other_started) &&
            other_started < started &&
            text_equal(run_command_text(run, "digest") ?: "", run_command_text(other, "digest") ?: ""))
            values[trend.earlier_runs++] = ipc_of(other);
    }
    if (trend.earlier_runs == 0)
        return trend;
    trend.earlier = median_by_sorting(values, trend.earlier_runs);
    trend.has_fallen = trend.now < IPC_FALL * trend.earlier && trend.now < values[0];
    return trend;
}
