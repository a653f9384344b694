#include "daemon/runs/watches.h"

#include "counters/common/fit.h"
#include "lib/base/memory.h"
#include "lib/kernel/pidfd.h"
#include "lib/model/lookup.h"
#include "registry/lookup.h"

struct watches {
    struct watches_parts parts;
    TAILQ_HEAD(, watch) all;
    struct table by_cgroup;
    struct table by_id; /* the first of those that have it */
    TAILQ_HEAD(, watch_listener) listeners;
};

#define TELL_LISTENERS(watches, event, watch)                                                                \
    FOREACH_SAFE(listener, &(watches)->listeners, link)                                                      \
        if (listener->event)                                                                                 \
    listener->event(watch, listener->userdata)

struct watches *watches_new(struct watches_parts parts)
{
    struct watches *watches = NEW(struct watches);
    watches->parts = parts;
    TAILQ_INIT(&watches->all);
    TAILQ_INIT(&watches->listeners);
    return watches;
}

void watches_free(struct watches *watches)
{
    FOREACH_WATCH(watch, watches)
        watch_free(watch);
    table_release(&watches->by_cgroup, NULL);
    table_release(&watches->by_id, NULL);
    free(watches);
}

void watches_listen(struct watches *watches, struct watch_listener *listener)
{
    TAILQ_INSERT_TAIL(&watches->listeners, listener, link);
}

void watches_stop_listening(struct watches *watches, struct watch_listener *listener)
{
    TAILQ_REMOVE(&watches->listeners, listener, link);
}

size_t watches_count(const struct watches *watches)
{
    return watches->by_cgroup.count;
}

struct watch *watches_first(const struct watches *watches)
{
    return TAILQ_FIRST(&watches->all);
}

struct watch *watches_find_cgroup(const struct watches *watches, uint64_t cgroup_id)
{
    return table_get_number(&watches->by_cgroup, cgroup_id);
}

struct watch *watches_find_serial(const struct watches *watches, uint64_t serial)
{
    const struct run *run = registry_find_serial(watches->parts.registry, serial);
    return run && run->state == RUN_RUNNING ? watches_find_cgroup(watches, run->container->cgroup_id) : NULL;
}

struct watch *watches_first_with_id(const struct watches *watches, const char *id)
{
    return table_get(&watches->by_id, id, strlen(id));
}

/* Puts `replacement` in the place of `old` among those with the id. Either may be NULL, for their end. */
static void replace_with_id(struct watches *watches, const char *id, const struct watch *old,
                            struct watch *replacement)
{
    struct watch *first = watches_first_with_id(watches, id), **place = &first;
    while (*place != old)
        place = &(*place)->next_with_id;
    *place = replacement;
    if (first)
        table_put(&watches->by_id, id, strlen(id), first);
    else
        table_remove(&watches->by_id, id, strlen(id));
}

static void set_descriptors(struct watches *watches, struct watch *watch, size_t count)
{
    budget_give_back(watches->parts.budget, watch->descriptors.amount);
    claim_release(&watch->descriptors);
    budget_take(watches->parts.budget, count);
    watch->descriptors =
        user_limits_record(watches->parts.user_limits, USER_DESCRIPTORS, watch->run->container->uid, count);
}

void watches_end(struct watches *watches, struct watch *watch)
{
    hotplug_check(watches->parts.hotplug);
    watch_settle(watch);
    registry_end(watches->parts.registry, watch->run);
    TELL_LISTENERS(watches, ended, watch);

    TAILQ_REMOVE(&watches->all, watch, link);
    table_remove_number(&watches->by_cgroup, watch->run->container->cgroup_id);
    replace_with_id(watches, watch->run->container->id, watch, watch->next_with_id);
    set_descriptors(watches, watch, 0);
    watch_free(watch);
}

bool watches_end_if_over(struct watches *watches, struct watch *watch)
{
    bool is_over = watch_is_over(watch);
    if (is_over)
        watches_end(watches, watch);
    return is_over;
}

void watches_rename(struct watches *watches, struct run *run, const char *name)
{
    registry_rename(watches->parts.registry, run, name);
    struct watch *watch = watches_find_serial(watches, run->serial);
    if (watch)
        TELL_LISTENERS(watches, renamed, watch);
}

void watches_refresh(struct watches *watches, struct run *run)
{
    struct watch *watch = watches_find_serial(watches, run->serial);
    if (watch && !watches_end_if_over(watches, watch))
        watch_read(watch);
}

int watches_lookup(struct watches *watches, const char *text, struct caller caller, struct run **ret,
                   struct error *error)
{
    registry_expire(watches->parts.registry);
    const char *bare = lookup_start(text, caller).typed;
    FOREACH_WATCH(watch, watches)
        if (run_answers_to(watch->run, bare))
            watches_end_if_over(watches, watch);
    return registry_lookup(watches->parts.registry, text, caller, ret, error);
}

int watches_lookup_running(struct watches *watches, const char *text, struct caller caller,
                           struct watch **ret, struct error *error)
{
    struct run *run;
    int r = watches_lookup(watches, text, caller, &run, error);
    if (r < 0)
        return r;
    if (run->state == RUN_REFUSED)
        return FAIL(error, -ESRCH, "%s is not watched: %s", run->container->name, run->error);
    if (run->state == RUN_ENDED)
        return FAIL(error, -ESRCH, "%s has ended, and only a running container can be sampled",
                    run->container->name);
    *ret = watches_find_serial(watches, run->serial);
    return 0;
}

static int on_possible_end(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
                           void *userdata)
{
    struct watch *watch = userdata;
    watches_end_if_over(watch->owner, watch);
    return 0;
}

static int check_room(const struct watches *watches, uid_t owner, size_t descriptors, struct error *error)
{
    const struct watches_parts *parts = &watches->parts;
    int r = user_limits_check(parts->user_limits, USER_CONTAINERS, owner, 1, error)
                ?: user_limits_check(parts->user_limits, USER_DESCRIPTORS, owner, descriptors, error);
    if (r < 0)
        return r;
    if (watches_count(watches) >= parts->settings->max_containers)
        return FAIL(error, -ENOSPC, "the collector counts its limit of %ju containers: raise max-containers",
                    (uintmax_t)parts->settings->max_containers);
    if (descriptors > budget_left(parts->budget))
        return FAIL(
            error, -EMFILE,
            "it needs %zu descriptors, and %zu of the budget of %zu are in use: raise the collector's "
            "limit (LimitNOFILE, ulimit -n), or count fewer events",
            descriptors, parts->budget->used, parts->budget->limit);
    return 0;
}

static void enlist(struct watches *watches, struct watch *watch)
{
    const struct container *container = watch->run->container;
    watch->owner = watches;
    watch->place = user_limits_record(watches->parts.user_limits, USER_CONTAINERS, container->uid, 1);
    set_descriptors(watches, watch, watch_descriptors(watch));
    TAILQ_INSERT_TAIL(&watches->all, watch, link);
    table_put_number(&watches->by_cgroup, container->cgroup_id, watch);
    replace_with_id(watches, container->id, NULL, watch);
}

/* Its path is from the top of a mount, which may itself lie deep below the real root. */
static bool can_have_account(const struct watches *watches, const struct container *container)
{
    size_t levels = 0;
    for (const char *at = container->cgroup_path; *at; at++)
        levels += *at == '/';
    return watches->parts.accounts && levels <= LEVELS_MAX / 2;
}

static int open_account(struct watches *watches, struct watch *watch, struct error *error)
{
    const struct container *container = watch->run->container;
    pid_t pid = watch->pidfd >= 0 ? pidfd_pid(watch->pidfd) : container->pid;
    int r = account_open(watches->parts.accounts, container->cgroup_id, pid, watch->awaits_exec,
                         &watch->account, error);
    if (r == 0)
        usage_begin(watch->run, watch->account, watch->cgroup_fd, pid);
    return r;
}

int watches_open(struct watches *watches, struct watch *watch, const struct event_list *events,
                 struct error *error)
{
    struct machine *machine = watches->parts.machine;
    struct run *run = watch->run;
    hotplug_check(watches->parts.hotplug);
    struct group_plan plan = group_plan_fit(machine, events);
    bool has_account = can_have_account(watches, run->container);
    size_t needed = counter_set_descriptors_needed(machine, &plan, &run->counts, has_account);
    int r = check_room(watches, run->container->uid, RUN_OWN_DESCRIPTORS + needed, error);
    if (r == 0 && has_account)
        r = open_account(watches, watch, error);
    else if (r == 0)
        watch->file_usage = file_usage_begin(run, watch->cgroup_fd, 0);

    r = r
            ?: counter_set_open(machine, watch->cgroup_fd, watch->account, &plan, &run->counts,
                                &watch->counters, error);
    r = r ?: watch_expect_end(watch, watches->parts.loop, on_possible_end, error);
    if (r == 0)
        enlist(watches, watch);
    else if (watch->account)
        account_close(watch->account);
    return r;
}

bool watches_adopt(struct watches *watches, struct watch *watch, const struct event_list *events,
                   const struct saved_run *kept, const struct counts *base)
{
    struct run *run = watch->run;
    struct error error;
    uint64_t base_time = base->measures[MEASURE_CPU_TIME].value;
    if (watch->account) {
        watch->account->is_claimed = true;
        usage_resume(run, watch->account, base_time);
        account_update(watch->account);
    }
    struct group_plan plan = group_plan_fit(watches->parts.machine, events);
    watch->counters =
        counter_set_adopt(watches->parts.machine, &plan, kept, watch->account, base, &run->counts);

    if (!kept->account) {
        uint64_t perf_time = counter_set_time(watch->counters),
                 *time = &run->counts.measures[MEASURE_CPU_TIME].value;
        *time = MAX(*time, base_time + perf_time);
        if (can_have_account(watches, run->container) && open_account(watches, watch, &error) == 0)
            counter_set_use_account(watch->counters, watch->account);
        else
            watch->file_usage = file_usage_begin(run, watch->cgroup_fd, perf_time);
    }
    enlist(watches, watch);

    /* It fails for a removed cgroup. For any other, each interval looks for the end too. */
    watch_expect_end(watch, watches->parts.loop, on_possible_end, &error);
    return watch->account && !kept->account;
}

void watches_announce(struct watches *watches, struct watch *watch)
{
    TELL_LISTENERS(watches, started, watch);
    close_fd(&watch->root_fd);
}

void watches_announce_reopened(struct watches *watches, struct watch *watch)
{
    TELL_LISTENERS(watches, reopened, watch);
}

int watches_follow_cpus(struct watches *watches, struct watch *watch, struct error *error)
{
    watch_read(watch);
    uint64_t revision = counter_set_revision(watch->counters);
    set_descriptors(watches, watch, RUN_OWN_DESCRIPTORS);
    int r =
        counter_set_follow_cpus(watch->counters, watch->cgroup_fd, budget_left(watches->parts.budget), error);
    set_descriptors(watches, watch, watch_descriptors(watch));
    if (counter_set_has_gap(watch->counters))
        run_mark(watch->run, QUALITY_GAP);
    if (counter_set_revision(watch->counters) != revision)
        watches_announce_reopened(watches, watch);
    return r;
}
