#include "daemon/runs/watch.h"

#include "lib/base/memory.h"
#include "lib/kernel/cgroup.h"
#include "lib/kernel/pidfd.h"
#include "lib/loop/priorities.h"
#include "scheduler/cgroup_files.h"

struct watch *watch_new(struct run *run, int cgroup_fd)
{
    struct watch *watch = NEW(struct watch);
    *watch =
        (struct watch){ .run = run, .cgroup_fd = cgroup_fd, .events_fd = -1, .pidfd = -1, .root_fd = -1 };
    return watch;
}

void watch_free(struct watch *watch)
{
    sd_event_source_disable_unref(watch->ending);
    if (watch->counters)
        counter_set_free(watch->counters);
    free(watch->file_usage);
    claim_release(&watch->place);
    claim_release(&watch->descriptors);
    close_fd(&watch->root_fd);
    close_fd(&watch->events_fd);
    close_fd(&watch->pidfd);
    close_fd(&watch->cgroup_fd);
    free(watch);
}

int watch_expect_end(struct watch *watch, sd_event *loop, sd_event_io_handler_t handler, struct error *error)
{
    int r = 0;

    if (cgroup_version(watch->cgroup_fd) == 2) {
        close_fd(&watch->pidfd);
        r = watch->events_fd = cgroup_events_open(watch->cgroup_fd);
        if (r >= 0)
            r = sd_event_add_io(loop, &watch->ending, watch->events_fd, EPOLLPRI, handler, watch);
    } else if (watch->pidfd >= 0) {
        /* It stays readable, while other processes may live on. Each interval then looks whether they do. */
        r = sd_event_add_io(loop, &watch->ending, watch->pidfd, EPOLLIN, handler, watch);
        if (r >= 0)
            r = sd_event_source_set_enabled(watch->ending, SD_EVENT_ONESHOT);
    }
    if (r < 0)
        return FAIL(error, r, "cannot wait for its end: %m");

    if (watch->ending) {
        sd_event_source_set_priority(watch->ending, PRIORITY_ENDING);
        sd_event_source_set_description(watch->ending, "container-end");
    }
    return 0;
}

bool watch_is_over(struct watch *watch)
{
    int populated = 1;
    if (watch->events_fd >= 0) /* reading it also takes its notification back */
        populated = cgroup_events_read_populated(watch->events_fd);
    else if (watch->run->origin != ORIGIN_ADD && (watch->pidfd < 0 || pidfd_has_exited(watch->pidfd)))
        populated = cgroup_is_populated(watch->cgroup_fd);

    return watch->run->origin == ORIGIN_ADD ? cgroup_is_removed(watch->cgroup_fd) : populated == 0;
}

bool watch_has_first_process(const struct watch *watch)
{
    pid_t pid = watch->run->container->pid;
    return pid == 0 || cgroup_has_process(watch->cgroup_fd, pid) != 0;
}

void watch_note_late_start(struct watch *watch)
{
    run_mark(watch->run, QUALITY_LATE_START);
    if (watch->account)
        account_forget_setup(watch->account);
}

void watch_read_limits(struct watch *watch)
{
    if (!watch->account || !watch->account->data->lacks_sums)
        cgroup_files_read_limits(watch->cgroup_fd, watch->run->counts.measures);
}

/* It rises when a limit is felt or passed. Limits can change, but are too dear to read at each interval. */
static uint64_t strain_on_limits(const struct measure_value *measures)
{
    const struct measure_value *limit = &measures[MEASURE_MEMORY_LIMIT];
    return measures[MEASURE_THROTTLED].value + measures[MEASURE_MEMORY_WAIT].value +
           measures[MEASURE_OOM_KILLS].value +
           (limit->is_known ? MAX(limit->value, measures[MEASURE_PEAK_MEMORY].value) : 0);
}

static void finish_read(struct watch *watch)
{
    struct run *run = watch->run;
    uint64_t strain = strain_on_limits(run->counts.measures);
    if (watch->account)
        usage_read(run, watch->account);
    else
        file_usage_read(watch->file_usage, run, watch->cgroup_fd, counter_set_time(watch->counters));
    if (strain_on_limits(run->counts.measures) != strain)
        watch_read_limits(watch);
    if (counter_set_has_gap(watch->counters))
        run_mark(run, QUALITY_GAP);
    if (counts_are_multiplexed(&run->counts))
        run_mark(run, QUALITY_MULTIPLEXED);
}

void watch_read(struct watch *watch)
{
    if (watch->account)
        account_update(watch->account);
    counter_set_read(watch->counters);
    finish_read(watch);
}

void watch_settle(struct watch *watch)
{
    if (watch->account)
        account_close(watch->account);
    counter_set_settle(watch->counters);
    finish_read(watch);
}

size_t watch_descriptors(const struct watch *watch)
{
    return RUN_OWN_DESCRIPTORS + counter_set_descriptors(watch->counters);
}
