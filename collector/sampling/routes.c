#include "sampling/routes.h"

#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/kernel/cgroup.h"

/* No record tells of a cgroup's removal. Past this many, a walk finds which are still there. */
#define CGROUPS_OF_A_TARGET_MAX (2 * (size_t)CGROUP_WALK_COUNT_MAX)

/* No more are followed; their mappings are read from /proc. */
#define PROCESSES_MAX 262144

struct route {
    uint64_t cgroup_id; /* of its target, which may have gone */
    uint64_t since;
};

static void forget_cgroups(struct routes *routes, const struct target *target, struct table *ids)
{
    struct table_cursor cursor = { 0 };
    for (uintptr_t id; (id = (uintptr_t)table_next(ids, &cursor));)
        if (table_get_number(&routes->by_cgroup, id) == target)
            table_remove_number(&routes->by_cgroup, id);
    table_release(ids, NULL);
}

static void begin_walk(struct routes *routes, struct target *target)
{
    cgroup_walk_reset(&target->routing);
    table_put_number(&routes->walking, (uintptr_t)target, target);
}

static void route_cgroup(struct routes *routes, struct target *target, uint64_t id)
{
    if (target->routed.count >= CGROUPS_OF_A_TARGET_MAX &&
        !table_get_number(&routes->walking, (uintptr_t)target)) {
        target->doubtful = target->routed;
        target->routed = (struct table){ 0 };
        route_cgroup(routes, target, target->container->cgroup_id);
        begin_walk(routes, target);
    }
    table_remove_number(&target->doubtful, id);
    table_put_number(&target->routed, id, (void *)(uintptr_t)id);
    table_put_number(&routes->by_cgroup, id, target);
}

static struct target *route_path(struct routes *routes, const char *path, uint64_t id)
{
    for (const char *end = strchr(path, '\0'); end && end > path;
         end = memrchr(path, '/', (size_t)(end - path))) {
        struct target *target = table_get(&routes->by_path, path, (size_t)(end - path));
        if (target) {
            route_cgroup(routes, target, id);
            return target;
        }
    }
    return NULL;
}

static void route_process(struct routes *routes, pid_t pid, const struct target *target, uint64_t since)
{
    free(table_remove_number(&routes->by_pid, (uint64_t)pid));
    if (target && pid > 0 && routes->by_pid.count < PROCESSES_MAX)
        table_put_number(
            &routes->by_pid, (uint64_t)pid,
            must_copy(&(struct route){ target->container->cgroup_id, since }, sizeof(struct route)));
}

struct visit {
    struct routes *routes;
    const struct container *container;
};

static int visit_cgroup(int fd, const char *below, void *userdata)
{
    const struct visit *visit = userdata;
    AUTO_FREE char *path = must_format("%s%s", visit->container->cgroup_path, below);
    uint64_t id;
    if (*below && cgroup_id(fd, &id) == 0)
        route_path(visit->routes, path, id);
    return 0;
}

static void walk(struct routes *routes, struct target *target, uint64_t deadline)
{
    if (!cgroup_walk_continue(&target->routing, target->cgroup_fd, deadline, visit_cgroup,
                              &(struct visit){ routes, target->container }))
        return;
    forget_cgroups(routes, target, &target->doubtful);
    cgroup_walk_reset(&target->routing);
    table_remove_number(&routes->walking, (uintptr_t)target);
}

void routes_walk(struct routes *routes, uint64_t deadline)
{
    struct table_cursor cursor = { 0 };
    for (struct target *target; routes->walking.count > 0 && clock_monotonic() < deadline &&
                                (target = table_next(&routes->walking, &cursor));)
        walk(routes, target, deadline);
}

void routes_add(struct routes *routes, struct target *target)
{
    const struct container *container = target->container;
    target->opened = clock_monotonic();
    table_put(&routes->by_path, container->cgroup_path, strlen(container->cgroup_path), target);
    route_cgroup(routes, target, container->cgroup_id);
    route_process(routes, container->pid, target, target->opened);
    begin_walk(routes, target);
    walk(routes, target, 0);
}

void routes_remove(struct routes *routes, struct target *target)
{
    const char *path = target->container->cgroup_path;
    if (table_get(&routes->by_path, path, strlen(path)) == target)
        table_remove(&routes->by_path, path, strlen(path));
    forget_cgroups(routes, target, &target->routed);
    forget_cgroups(routes, target, &target->doubtful);
    cgroup_walk_reset(&target->routing);
    table_remove_number(&routes->walking, (uintptr_t)target);
}

void routes_forget_processes(struct routes *routes)
{
    struct table_cursor cursor = { 0 };
    for (struct target *target; (target = table_next(&routes->by_path, &cursor));)
        if (!table_get_number(&routes->walking, (uintptr_t)target))
            begin_walk(routes, target);
    table_release(&routes->by_pid, free);
    for (size_t i = 0; i < LATEST_RECORDS_MAX; i++)
        free(MOVE(routes->latest[i]));
    routes->latest_count = 0;
}

void routes_release(struct routes *routes)
{
    routes_forget_processes(routes);
    table_release(&routes->by_path, NULL);
    table_release(&routes->walking, NULL);
    table_release(&routes->by_cgroup, NULL);
}

static struct target *target_of_process(const struct routes *routes, pid_t pid, uint64_t time)
{
    const struct route *route = table_get_number(&routes->by_pid, (uint64_t)pid);
    return route && route->since <= time ? table_get_number(&routes->by_cgroup, route->cgroup_id) : NULL;
}

static void keep_latest(struct routes *routes, const struct record *record)
{
    struct record **place = &routes->latest[routes->latest_count++ % LATEST_RECORDS_MAX];
    free(*place);
    *place = must_realloc(NULL, 1, sizeof *record + record_payload_size(record));
    record_copy(*place, *place + 1, record);
}

/* Without its exec they would be only some of its mappings, or an earlier process's. */
static void tell_of_exec(struct routes *routes, struct target *target, pid_t pid)
{
    size_t end = routes->latest_count, first = end;
    for (size_t i = end - MIN(end, LATEST_RECORDS_MAX); i < end; i++) {
        const struct record *record = routes->latest[i % LATEST_RECORDS_MAX];
        if (record->pid == pid && record->type == RECORD_COMM && record->is_exec)
            first = i;
        else if (record->pid == pid && record->type == RECORD_FORK)
            first = end;
    }
    for (size_t i = first; i < end; i++) {
        struct record *record = routes->latest[i % LATEST_RECORDS_MAX];
        if (record->pid == pid) {
            target_apply(target, record);
            record->pid = 0;
        }
    }
}

static struct target *follow_sample(struct routes *routes, const struct record *sample)
{
    uint64_t id = sample->sample.cgroup_id;
    struct target *target = table_get_number(&routes->by_cgroup, id);
    struct target *known = target_of_process(routes, sample->pid, sample->time);
    if (!target && known && target_has_cgroup(known, id))
        route_cgroup(routes, target = known, id);
    if (target && sample->time < target->opened)
        return NULL;

    /* In the kernel it may be on its way out, or be the neighbour in a context switch. */
    if (target == known || (sample->sample.in_kernel && (known || sample->sample.stack.size == 0)))
        return target;
    if (known)
        target_apply(known,
                     &(struct record){
                         .type = RECORD_EXIT, .time = sample->time, .pid = sample->pid, .tid = sample->pid });
    route_process(routes, sample->pid, target, sample->time);
    if (target)
        tell_of_exec(routes, target, sample->pid);
    return target;
}

struct target *routes_follow(struct routes *routes, const struct record *record)
{
    if (record->type == RECORD_SAMPLE)
        return follow_sample(routes, record);
    if (record->type == RECORD_CGROUP)
        return route_path(routes, record->text, record->cgroup_id);

    /* A container's first process is routed when it is registered, which is ahead of the records. */
    const struct route *route = table_get_number(&routes->by_pid, (uint64_t)record->pid);
    if (route && record->time < route->since)
        return NULL;

    bool is_born = record->type == RECORD_FORK && record->pid != record->parent.pid;
    struct target *target =
        target_of_process(routes, is_born ? record->parent.pid : record->pid, record->time);
    if (is_born || (record->type == RECORD_EXIT && record->pid == record->tid))
        route_process(routes, record->pid, is_born ? target : NULL, record->time);
    if (is_born || record->type == RECORD_COMM || record->type == RECORD_MMAP)
        keep_latest(routes, record);
    return target;
}
