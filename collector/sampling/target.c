#include "sampling/target.h"

#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/loop/priorities.h"

#include <fcntl.h>

/* Removed cgroups stay known until there are this many in all. */
#define KNOWN_CGROUPS_MAX ((size_t)2 * CGROUP_WALK_COUNT_MAX)

/* After a long walk, none follows for this many times as long: a container cannot keep the collector busy. */
#define LONG_WALK MILLISECOND
#define WALK_PAUSE_FACTOR 20

/* A container that is held at prestart has fewer, so all of its threads are known before it starts. */
#define THREADS_OF_A_SLICE 16

/* Later, an id may be another's. Threads that were left out are looked up when they are sampled. */
#define THREAD_LIST_LIFE (10 * SECOND)

static void put_path(struct target *target, uint64_t id, const char *path)
{
    if (target->paths_by_cgroup.count >= KNOWN_CGROUPS_MAX) {
        table_release(&target->paths_by_cgroup, free);
        put_path(target, target->container->cgroup_id, target->container->cgroup_path);
    }
    free(table_put_number(&target->paths_by_cgroup, id, must_strdup(path)));
}

void target_free(struct target *target)
{
    if (target->cgroup_fd >= 0)
        budget_give_back(target->side_band.rings->budget, 1);
    close_fd(&target->cgroup_fd);
    sampling_event_release(&target->side_band);
    threads_release(&target->threads);
    table_release(&target->paths_by_cgroup, free);
    cgroup_walk_reset(&target->search.walk);
    container_unref(target->container);
    free(target);
}

DEFINE_AUTO(target, target_free)

int target_open(struct ring_set *rings, struct container *container, int cgroup_fd, observer *announce,
                struct target **ret, struct error *error)
{
    AUTO(target) *target = NEW(struct target);
    target->container = container_ref(container);
    target->announce = announce;
    target->side_band = (struct sampling_event){ .rings = rings, .target = target };
    threads_init(&target->threads);
    TAILQ_INIT(&target->subscriptions);
    put_path(target, container->cgroup_id, container->cgroup_path);

    /* Its own copy, since its last records are worked through after the run has ended. */
    target->cgroup_fd = fcntl(cgroup_fd, F_DUPFD_CLOEXEC, 0);
    if (target->cgroup_fd < 0)
        return FAIL(error, -errno, "cannot keep its cgroup open: %m");
    budget_take(rings->budget, 1);

    *ret = MOVE(target);
    return 0;
}

static void tell(observer *observe, void *userdata, const struct record *record)
{
    observe(&(struct observation){ .type = OBSERVED_RECORD, .record = record }, userdata);
}

static struct thread *live_thread(struct target *target, pid_t pid, pid_t tid, uint64_t time)
{
    struct thread *thread = threads_find(&target->threads, tid);
    if (!thread || thread->exited || (pid > 0 && thread->pid > 0 && thread->pid != pid))
        thread = threads_add(&target->threads, tid, time);
    threads_touch(&target->threads, thread, time);
    thread->pid = pid > 0 ? pid : thread->pid;
    return thread;
}

static void apply_fork(struct target *target, const struct record *record)
{
    const struct thread *parent = threads_find(&target->threads, record->parent.tid);
    struct thread_tags tags = parent && !parent->exited ? parent->tags : (struct thread_tags){ 0 };
    tags.has_namespaces = false; /* a record of their own follows */
    if (record->pid != record->parent.pid)
        tags.own_pid = 0;

    struct thread *child = threads_add(&target->threads, record->tid, record->time);
    child->pid = record->pid;
    child->tags = tags;
}

static void apply_to_thread(struct target *target, const struct record *record)
{
    struct thread *thread = live_thread(target, record->pid, record->tid, record->time);
    if (record->type == RECORD_EXIT) {
        threads_mark_exited(&target->threads, thread, record->time);
    } else if (record->type == RECORD_COMM) {
        snprintf(thread->tags.name, sizeof thread->tags.name, "%s", record->text);
        thread->tags.has_name = true;
    } else {
        thread->tags.namespaces = record->namespaces;
        thread->tags.has_namespaces = true;
    }
}

/* Gives false for a record that is about something outside the container. */
static bool queue_record(struct target *target, const struct record *record)
{
    const char *below;

    /* While one CPU's ring was full, what the others tell of a thread may have been undone there. */
    bool is_doubtful = record->time < target->blind_until;

    switch (record->type) {
    case RECORD_CGROUP:
        below = text_after(record->text, target->container->cgroup_path);
        if (!record->synthesized && (!below || *below != '/'))
            return false;
        put_path(target, record->cgroup_id, record->text);
        return true;
    case RECORD_LOST:
        threads_release(&target->threads);
        target->blind_until = clock_monotonic();
        return true;
    case RECORD_FORK:
        if (!is_doubtful)
            apply_fork(target, record);
        return true;
    case RECORD_COMM:
    case RECORD_NAMESPACES:
        if (!is_doubtful)
            apply_to_thread(target, record);
        return true;
    case RECORD_EXIT:
        apply_to_thread(target, record);
        return true;
    default:
        return true;
    }
}

void target_apply(struct target *target, const struct record *record)
{
    if (queue_record(target, record))
        tell(target->announce, target, record);
    threads_expire(&target->threads, record->time);
}

static struct record namespaces_record(const struct thread *thread, const struct task_namespaces *namespaces)
{
    return (struct record){ .type = RECORD_NAMESPACES,
                            .synthesized = true,
                            .time = thread->seen,
                            .pid = thread->pid,
                            .tid = thread->tid,
                            .namespaces = *namespaces };
}

/*
 * Fills in what is unknown from /proc. That tells of now, while the records are some way behind: an answer
 * holds only if no record that would have changed it is waiting.
 */
static void look_up(struct target *target, struct thread *thread)
{
    struct ring_set *rings = target->side_band.rings;
    struct thread_tags *tags = &thread->tags;
    if (thread->exited || (tags->own_pid && tags->has_name && tags->has_namespaces) ||
        thread->seen < MAX(thread->looked_up, target->blind_until))
        return;

    struct task_status status;
    struct task_namespaces namespaces;
    char name[TASK_NAME_SIZE];
    bool read_name = !tags->has_name && task_read_name(thread->tid, name) == 0;
    bool read_namespaces = !tags->has_namespaces && task_read_namespaces(thread->tid, &namespaces) == 0;
    bool exists = task_read_status(thread->tid, &status) == 0 && (!thread->pid || thread->pid == status.pid);
    thread->looked_up = clock_monotonic();

    const struct backlog *backlog = &rings->backlog;
    if (!exists || !ring_set_fill(rings, FILL_ALL) || backlog_has(backlog, RECORD_FORK, thread->tid) ||
        backlog_has(backlog, RECORD_EXIT, thread->tid))
        return;
    thread->pid = status.pid;
    tags->own_pid = status.own_pid;

    struct record record = namespaces_record(thread, read_namespaces ? &namespaces : &tags->namespaces);
    if (read_namespaces && !backlog_has(backlog, RECORD_NAMESPACES, thread->tid))
        queue_record(target, &record);
    record.type = RECORD_COMM;
    record.is_exec = false;
    record.text = name;
    if (read_name && !backlog_has(backlog, RECORD_COMM, thread->tid))
        queue_record(target, &record);
}

struct walk {
    struct target *target;
    struct synthesis *synthesis; /* NULL if only new cgroups are wanted */
};

static int list_thread(pid_t tid, void *userdata)
{
    struct synthesis *synthesis = userdata;
    if (synthesis->count < THREADS_MAX && tid > 0)
        *ARRAY_APPEND(synthesis->tids, synthesis->count) = tid;
    return synthesis->count == THREADS_MAX;
}

static int visit_cgroup(int fd, const char *below, void *userdata)
{
    const struct walk *walk = userdata;
    struct target *target = walk->target;
    AUTO_FREE char *path = must_format("%s%s", target->container->cgroup_path, below);
    struct record record = { .type = RECORD_CGROUP, .synthesized = true, .text = path };
    if (cgroup_id(fd, &record.cgroup_id) < 0)
        return 0;

    const char *known = table_get_number(&target->paths_by_cgroup, record.cgroup_id);
    if (!known || !*known) {
        target_apply(target, &record);
    } else if (walk->synthesis) {
        tell(walk->synthesis->observe, walk->synthesis->userdata, &record);
    }
    if (walk->synthesis && walk->synthesis->count < THREADS_MAX)
        cgroup_each_thread(fd, list_thread, walk->synthesis);
    return 0;
}

/* One slice of it. Later samples carry it on. */
static void search_for(struct target *target, uint64_t id)
{
    struct cgroup_search *search = &target->search;
    uint64_t start = clock_monotonic();
    if (start < search->paused_until)
        return;

    search->wanted = search->wanted ?: id;
    bool is_over = cgroup_walk_continue(&search->walk, target->cgroup_fd, start + LOOP_SLICE, visit_cgroup,
                                        &(struct walk){ .target = target });
    search->spent += clock_monotonic() - start;
    if (!table_get_number(&target->paths_by_cgroup, search->wanted)) {
        if (!is_over)
            return;
        put_path(target, search->wanted, "");
    }
    cgroup_walk_reset(&search->walk);
    *search = (struct cgroup_search){ .paused_until = search->spent > LONG_WALK
                                                          ? start + search->spent * WALK_PAUSE_FACTOR
                                                          : 0 };
}

/* "" if the container has no such cgroup, and NULL if that is not known yet. */
static const char *find_path(struct target *target, uint64_t id)
{
    const char *path = table_get_number(&target->paths_by_cgroup, id);
    if (path)
        return path;
    search_for(target, id);
    return table_get_number(&target->paths_by_cgroup, id);
}

bool target_has_cgroup(struct target *target, uint64_t id)
{
    return *(find_path(target, id) ?: "");
}

/* Gives whether its namespaces became known, which is then announced. */
static bool complete(struct target *target, struct thread *thread)
{
    bool had_namespaces = thread->tags.has_namespaces;
    look_up(target, thread);
    if (had_namespaces || !thread->tags.has_namespaces)
        return false;
    struct record record = namespaces_record(thread, &thread->tags.namespaces);
    tell(target->announce, target, &record);
    return true;
}

/* A first thread that only waits, as Java's does, is in no sample. */
static void name_process(struct target *target, const struct record *sample, char ret[TASK_NAME_SIZE])
{
    struct thread *first = threads_find(&target->threads, sample->pid)
                               ?: live_thread(target, sample->pid, sample->pid, sample->time);
    if (!first->exited)
        threads_touch(&target->threads, first, sample->time);
    if (!first->tags.has_name)
        complete(target, first);
    if (first->tags.has_name)
        memcpy(ret, first->tags.name, TASK_NAME_SIZE);
}

bool target_tag(struct target *target, const struct record *sample, struct observation *ret)
{
    static const struct thread_tags unknown;
    const char *found = find_path(target, sample->sample.cgroup_id);
    const char *path = found && *found ? found : NULL;
    struct thread *thread = threads_find(&target->threads, sample->tid);

    /* A hardware interrupt in the middle of a context switch can catch the neighbour. */
    if (!path && !thread && sample->sample.in_kernel) {
        *ret = (struct observation){ .type = OBSERVED_LOSS, .lost_samples = 1 };
        return !found;
    }

    if (thread && thread->exited && sample->sample.in_kernel && thread->pid == sample->pid) {
        threads_touch(&target->threads, thread, sample->time);
    } else if (sample->tid > 0) {
        thread = live_thread(target, sample->pid, sample->tid, sample->time);
        complete(target, thread);
    } else {
        thread = NULL;
    }
    *ret = (struct observation){ .type = OBSERVED_RECORD,
                                 .record = sample,
                                 .thread = thread ? &thread->tags : &unknown,
                                 .cgroup_path = path };
    if (thread && sample->pid > 0 && sample->sample.registers.size > 0)
        name_process(target, sample, ret->process_name);
    return true;
}

void synthesis_release(struct synthesis *synthesis)
{
    cgroup_walk_reset(&synthesis->walk);
    free(MOVE(synthesis->tids));
    synthesis->count = 0;
}

bool target_synthesize(struct target *target, struct synthesis *synthesis, uint64_t deadline)
{
    synthesis->began = synthesis->began ?: clock_monotonic();
    if (!synthesis->walked && !cgroup_walk_continue(&synthesis->walk, target->cgroup_fd, deadline,
                                                    visit_cgroup, &(struct walk){ target, synthesis }))
        return false;
    synthesis->walked = true;
    if (clock_monotonic() - synthesis->began > THREAD_LIST_LIFE)
        synthesis->next = synthesis->count;

    for (size_t done = 0; synthesis->next < synthesis->count; done++) {
        uint64_t now = clock_monotonic();
        if (done >= THREADS_OF_A_SLICE && now >= deadline)
            return false;
        pid_t tid = synthesis->tids[synthesis->next++];
        struct thread *thread =
            threads_find(&target->threads, tid) ?: threads_add(&target->threads, tid, now);
        if (!complete(target, thread) && thread->tags.has_namespaces && !thread->exited) {
            struct record record = namespaces_record(thread, &thread->tags.namespaces);
            tell(synthesis->observe, synthesis->userdata, &record);
        }
    }
    synthesis_release(synthesis);
    return true;
}
