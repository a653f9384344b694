#include "counters/counter_set.h"

#include "counters/common/scaling.h"
#include "counters/group.h"
#include "counters/shared/shared_counts.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/kernel/perf_event.h"

#define UNSCHEDULABLE                                                                                        \
    "its group can never be scheduled, as it needs more hardware counters than are free: write smaller "     \
    "groups, or free a pinned counter (sysctl kernel.nmi_watchdog=0)"

struct placed_group {
    struct counter_group *group;
    int cpu;
    uint64_t since; /* the CPU's, when the group was opened */
    uint64_t epoch; /* likewise */
};

struct counter_set {
    const struct machine *machine;
    struct counts *counts;
    struct account *account;      /* may be NULL */
    struct shared_counts *shared; /* under the shared engine */
    event_set shared_places;
    struct group_plan plan; /* of the other events */
    struct placed_group *groups;
    size_t group_count;
    uint64_t revision;
    uint64_t followed; /* the last change of the machine's CPUs that it has caught up with */
    uint64_t checked;  /* when it last looked whether the cgroup ran on a CPU without events */
    bool has_gap;
    uint64_t retired_time;

    /* Until the set-up is over, reads go to these counts. What it counted is then taken out of them. */
    struct counts *with_setup;
};

static struct counts *counts_to_read_into(const struct counter_set *set)
{
    return set->with_setup ?: set->counts;
}

static void hold_back_counts(struct counter_set *set, const struct counts *start)
{
    set->with_setup = NEW(struct counts);
    *set->with_setup = counts_copy(start);
}

static void stop_holding_back(struct counter_set *set)
{
    if (set->with_setup)
        counts_release(set->with_setup);
    free(MOVE(set->with_setup));
}

/* What the set's own events counted in the set-up, as a count for each place. */
static void read_setup(const struct counter_set *set, struct count ret[EVENTS_MAX])
{
    struct setup_reading sums = { 0 };
    if (set->account)
        account_sum_setup_events(set->account, &sums);
    for (size_t i = 0; i < set->counts->count; i++) {
        bool is_own_switches =
            !event_set_has(set->shared_places, i) && event_counts_switches(set->counts->items[i].event);
        ret[i] = (struct count){ .raw = sums.events[i].value + (is_own_switches ? sums.is_before_switch : 0),
                                 .enabled = sums.events[i].enabled,
                                 .running = sums.events[i].running };
    }

    /* They were read one after the other, but a group has one clock. */
    for (size_t group = 1; group < set->plan.count; group++) {
        const struct count *first = NULL;
        for (size_t i = 0; i < set->counts->count; i++) {
            if (!event_set_has(set->plan.groups[group], i) || ret[i].enabled == 0)
                continue;
            first = first ?: &ret[i];
            ret[i].enabled = first->enabled;
            ret[i].running = first->running;
        }
    }
}

static void release_counts_after_setup(struct counter_set *set)
{
    if (!set->with_setup || (set->account && set->account->phase == PHASE_SETUP))
        return;
    struct count setup[EVENTS_MAX];
    read_setup(set, setup);
    for (size_t i = 0; i < set->counts->count; i++)
        count_take_back(&set->with_setup->items[i], setup[i].raw,
                        &(struct group_clock){ .enabled = setup[i].enabled, .running = setup[i].running });
    counts_catch_up(set->counts, set->with_setup);
    stop_holding_back(set);
}

static void drop_groups_from(struct counter_set *set, size_t first)
{
    while (set->group_count > first)
        counter_group_free(set->groups[--set->group_count].group);
}

void counter_set_free(struct counter_set *set)
{
    drop_groups_from(set, 0);
    stop_holding_back(set);
    free(set->shared);
    free(set->groups);
    free(set);
}

static bool concerns_every_event(int code)
{
    return code == -EMFILE || code == -ENFILE || code == -ENOMEM || code == -EBADF;
}

/* One CPU while its groups are opened. */
struct opening {
    int cgroup_fd;
    const struct online_cpu *cpu;
    bool has_failures;
    int failures[EVENTS_MAX];
};

static int open_group(struct counter_set *set, struct opening *opening, event_set members, bool keeps_time)
{
    const struct online_cpu *cpu = opening->cpu;
    if (!members && !keeps_time)
        return 0;
    AUTO(counter_group) *group = counter_group_new(cpu->number, MAX(event_set_size(members), 1), keeps_time);

    for (size_t i = 0; i < set->counts->count; i++) {
        const struct count *count = &set->counts->items[i];
        struct perf_event_attr attr;
        if (!event_set_has(members, i) || count->error || !event_attr(count->event, cpu->number, &attr))
            continue;
        int r = opening->failures[i] = counter_group_add(group, opening->cgroup_fd, attr, (uint8_t)i);
        if (concerns_every_event(r))
            return r;
        opening->has_failures |= r < 0;
        if (r == 0 && set->account)
            account_add_setup_event(set->account, cpu->number, i, counter_group_last_fd(group));
    }

    if (keeps_time && counter_group_size(group) == 0) {
        int r = counter_group_add(group, opening->cgroup_fd, DUMMY_EVENT_ATTR, NO_COUNT);
        if (r < 0)
            return r;
    }
    if (counter_group_size(group) > 0)
        *ARRAY_APPEND(set->groups, set->group_count) =
            (struct placed_group){ MOVE(group), cpu->number, cpu->since, cpu->epoch };
    return 0;
}

/* If not even a dummy opens, the fault is the cgroup's or the CPU's, and no event's. */
static int blame_events(struct counter_set *set, const struct opening *opening)
{
    AUTO_CLOSE int fd =
        perf_event_open_cgroup(&DUMMY_EVENT_ATTR, opening->cgroup_fd, opening->cpu->number, -1);
    if (fd < 0)
        return fd;

    for (size_t i = 0; i < set->counts->count; i++) {
        if (opening->failures[i] < 0) {
            struct error reason;
            machine_explain(set->machine, set->counts->items[i].event, opening->failures[i], &reason);
            count_set_error(&set->counts->items[i], reason.text);
        }
    }
    return 0;
}

/*
 * Before Linux 6.2 software and hardware events are switched one kind after the other, on one clock. The kind
 * that came to the CPU last goes first, and seems to miss a microsecond at each switch. Hardware events would
 * then pass for multiplexed, so the software group is opened last.
 */
static int open_cpu(struct counter_set *set, int cgroup_fd, const struct online_cpu *cpu)
{
    struct opening opening = { .cgroup_fd = cgroup_fd, .cpu = cpu };
    size_t first = set->group_count;
    int r = 0;

    for (size_t i = 1; i < set->plan.count && r == 0; i++)
        r = open_group(set, &opening, set->plan.groups[i], false);
    r = r ?: open_group(set, &opening, set->plan.groups[0], !set->shared);
    if (r == 0 && opening.has_failures)
        r = blame_events(set, &opening);
    if (r < 0)
        drop_groups_from(set, first);
    set->revision += set->group_count - first;
    return r == -ENODEV ? 0 : r; /* that CPU has just gone offline */
}

/* Closes the groups whose CPU has been offline, after a last read, and notes which CPUs are still counted. */
static void retire_groups(struct counter_set *set, bool *counted)
{
    const struct online_cpus *online = &set->machine->cpus;
    size_t kept = 0;

    for (size_t i = 0; i < set->group_count; i++) {
        struct placed_group placed = set->groups[i];
        const struct online_cpu *cpu = online_cpus_find(online, placed.cpu);
        if (cpu && cpu->since == placed.since) {
            counted[cpu - online->cpus] = true;
            set->groups[kept++] = placed;
        } else {
            counter_group_read(placed.group, counts_to_read_into(set));
            counter_group_settle(placed.group, counts_to_read_into(set));
            set->retired_time += counter_group_time(placed.group);
            counter_group_free(placed.group);
        }
    }
    set->revision += set->group_count - kept;
    set->group_count = kept;
}

static void leave_out(struct group_plan *plan, event_set places)
{
    for (size_t group = 0; group < plan->count; group++)
        plan->groups[group] &= ~places;
}

static event_set shared_places_of(const struct machine *machine, const struct group_plan *plan,
                                  const struct counts *counts)
{
    struct event *events[EVENTS_MAX];
    for (size_t i = 0; i < counts->count; i++)
        events[i] = counts->items[i].event;
    return machine->shared ? shared_engine_covers(machine->shared, plan, events, counts->count) : 0;
}

size_t counter_set_descriptors_needed(const struct machine *machine, const struct group_plan *plan,
                                      const struct counts *counts, bool has_account)
{
    if (!machine->shared || !has_account)
        return machine->cpus.count * group_plan_descriptors(plan, true);

    struct group_plan own = *plan;
    leave_out(&own, shared_places_of(machine, plan, counts));
    for (size_t i = 0; i < counts->count; i++)
        if (shared_engine_lacks(machine->shared, counts->items[i].event))
            leave_out(&own, 1U << i);
    return machine->cpus.count * group_plan_descriptors(&own, false);
}

/* The most that one more CPU takes. */
static size_t descriptors_of_a_cpu(const struct counter_set *set)
{
    struct group_plan plan = set->plan;
    for (size_t i = 0; i < set->counts->count; i++)
        if (set->counts->items[i].error)
            leave_out(&plan, 1U << i);
    return group_plan_descriptors(&plan, !set->shared);
}

static bool needs_groups_on(const struct counter_set *set, int cpu)
{
    for (size_t i = 0; i < set->counts->count; i++) {
        const struct count *count = &set->counts->items[i];
        if (!event_set_has(set->shared_places, i) && !count->error &&
            event_attr(count->event, cpu, &(struct perf_event_attr){ 0 }))
            return true;
    }
    return false;
}

/*
 * A CPU that leaves costs no count. One that comes costs those of a cgroup that ran there before the events
 * were open. `counted` tells for each online CPU whether the set's own events were there all along.
 */
static void look_for_gap(struct counter_set *set, const bool *counted)
{
    const struct online_cpus *online = &set->machine->cpus;
    bool missed_some = online->missed > set->followed && set->followed;
    if (set->account)
        accounts_settle(set->account->owner, SETTLE_TO_NOW);

    for (int number = 0; number < (int)possible_cpus(); number++) {
        const struct online_cpu *cpu = online_cpus_find(online, number);
        bool lacked_events = !cpu ? missed_some
                                  : (!counted[cpu - online->cpus] && needs_groups_on(set, number)) ||
                                        (set->shared && set->machine->shared->opened[number] > set->checked);
        set->has_gap |= lacked_events && (!set->account || account_ran_on(set->account, number));
        if (!cpu && set->account)
            account_forget_cpu(set->account, number);
    }
    set->checked = clock_monotonic();
}

static int open_missing_cpus(struct counter_set *set, int cgroup_fd, size_t allowed, bool *counted,
                             struct error *error)
{
    const struct online_cpus *online = &set->machine->cpus;
    retire_groups(set, counted);
    int r = set->shared ? shared_engine_follow_cpus(set->machine->shared, error) : 0;

    for (size_t i = 0; i < online->count && r == 0; i++) {
        if (counted[i])
            continue;
        bool fits =
            allowed == SIZE_MAX || counter_set_descriptors(set) + descriptors_of_a_cpu(set) <= allowed;
        r = fits ? open_cpu(set, cgroup_fd, &online->cpus[i]) : -EMFILE;
        if (r < 0)
            perf_event_explain(r, error);
    }
    return r;
}

int counter_set_follow_cpus(struct counter_set *set, int cgroup_fd, size_t allowed, struct error *error)
{
    if (set->followed == set->machine->cpus.changed)
        return 0;
    event_set known = 0;
    for (size_t i = 0; i < set->counts->count; i++)
        known |= (event_set)!set->counts->items[i].error << i;
    AUTO_FREE bool *counted = NEW_ARRAY(bool, set->machine->cpus.count);
    int r = open_missing_cpus(set, cgroup_fd, allowed, counted, error);
    look_for_gap(set, counted);
    if (r == 0)
        set->followed = set->machine->cpus.changed;

    /* An error would take what the event has counted on the other CPUs out of the totals. */
    for (size_t i = 0; i < set->counts->count; i++) {
        struct count *count = &set->counts->items[i];
        if (event_set_has(known, i) && count->error && count->value > 0) {
            r = FAIL(error, -EIO, "%s does not open there: %s", count->event->name, count->error);
            free(MOVE(count->error));
        }
    }
    return r;
}

/* Ids of other hierarchies mean other cgroups, and only perf_event_open tells which is the right one. */
static int check_hierarchy(const struct machine *machine, int cgroup_fd, struct error *error)
{
    struct perf_event_attr attr = DUMMY_EVENT_ATTR;
    attr.disabled = true;
    AUTO_CLOSE int fd =
        perf_event_open_cgroup(&attr, cgroup_fd, MAX(sched_getcpu(), machine->cpus.cpus[0].number), -1);
    return fd < 0 ? perf_event_explain(fd, error) : 0;
}

static void use_shared_engine(struct counter_set *set, event_set places)
{
    set->shared = shared_counts_new(set->machine->shared, set->account, set->counts, places);
    set->shared_places = places;
    leave_out(&set->plan, places);
}

int counter_set_open(const struct machine *machine, int cgroup_fd, struct account *account,
                     const struct group_plan *plan, struct counts *counts, struct counter_set **ret,
                     struct error *error)
{
    AUTO(counter_set) *set = NEW(struct counter_set);
    *set = (struct counter_set){ .machine = machine, .counts = counts, .account = account, .plan = *plan };
    for (size_t i = 0; i < counts->count; i++)
        if (event_set_has(plan->unschedulable, i))
            count_set_error(&counts->items[i], UNSCHEDULABLE);

    int r = 0;
    if (machine->shared && account) {
        r = check_hierarchy(machine, cgroup_fd, error);
        use_shared_engine(set, shared_places_of(machine, plan, counts));
    }
    if (account && account->phase == PHASE_SETUP && descriptors_of_a_cpu(set) > 0) {
        account_begin_setup_events(account, counts->count);
        hold_back_counts(set, counts);
    }
    AUTO_FREE bool *counted = NEW_ARRAY(bool, machine->cpus.count);
    r = r ?: open_missing_cpus(set, cgroup_fd, SIZE_MAX, counted, error);
    if (r < 0)
        return r;
    set->followed = machine->cpus.changed;
    set->checked = clock_monotonic();
    *ret = MOVE(set);
    return 0;
}

void counter_set_read(struct counter_set *set)
{
    if (set->shared) {
        shared_counts_read(set->shared, counts_to_read_into(set));
        set->has_gap |= set->account->data->missed_events;
    }
    for (size_t i = 0; i < set->group_count; i++)
        set->has_gap |= counter_group_read(set->groups[i].group, counts_to_read_into(set)) < 0;
    release_counts_after_setup(set);
}

void counter_set_settle(struct counter_set *set)
{
    if (set->followed != set->machine->cpus.changed) {
        AUTO_FREE bool *counted = NEW_ARRAY(bool, set->machine->cpus.count);
        struct error error;
        retire_groups(set, counted);
        set->has_gap |= set->shared && shared_engine_follow_cpus(set->machine->shared, &error) < 0;
        look_for_gap(set, counted);
    }
    counter_set_read(set);
    if (set->shared)
        shared_counts_settle(set->shared, set->counts);
    for (size_t i = 0; i < set->group_count; i++)
        counter_group_settle(set->groups[i].group, set->counts);
}

bool counter_set_has_gap(const struct counter_set *set)
{
    return set->has_gap;
}

static uint64_t time_of_groups(const struct counter_set *set)
{
    uint64_t time = 0;
    for (size_t i = 0; i < set->group_count; i++)
        time += counter_group_time(set->groups[i].group);
    return time;
}

uint64_t counter_set_time(const struct counter_set *set)
{
    return set->retired_time + time_of_groups(set);
}

size_t counter_set_descriptors(const struct counter_set *set)
{
    size_t count = 0;
    for (size_t i = 0; i < set->group_count; i++)
        count += counter_group_size(set->groups[i].group);
    return count;
}

uint64_t counter_set_revision(const struct counter_set *set)
{
    return set->revision;
}

void counter_set_describe(const struct counter_set *set, struct saved_run *saved)
{
    struct counts *base = &saved->run->counts;
    *base = counts_copy(set->counts);
    struct count setup[EVENTS_MAX];
    if (!set->with_setup)
        read_setup(set, setup);
    for (size_t i = 0; i < base->count; i++) {
        const struct count *more = set->with_setup ? &set->with_setup->items[i] : &setup[i];
        count_add_interval(&base->items[i], more->raw, &(struct interval){ more->enabled, more->running, 0 });
    }
    base->measures[MEASURE_CPU_TIME].value -=
        MIN(base->measures[MEASURE_CPU_TIME].value, time_of_groups(set));

    saved->counter_count = counter_set_descriptors(set);
    saved->counters = NEW_ARRAY(struct kept_counter, saved->counter_count);
    for (size_t i = 0, done = 0; i < set->group_count; i++) {
        const struct placed_group *placed = &set->groups[i];
        counter_group_describe(placed->group, &saved->counters[done], base);
        for (size_t end = done + counter_group_size(placed->group); done < end; done++)
            saved->counters[done].cpu_epoch = placed->epoch;
    }
    if (set->shared)
        shared_counts_take_back(set->shared, base);
    saved->account = set->account ? set->account->data->number : 0;
    saved->account_places = set->shared_places;
}

/* A group of one does not dissolve, so only the epoch tells. */
static bool has_been_offline(const struct online_cpu *cpu, uint64_t epoch)
{
    return epoch && cpu->epoch && epoch != cpu->epoch;
}

/* Marks the groups on a CPU that has been offline, so that the set follows the CPUs as after any change. */
static void find_stopped_groups(struct counter_set *set)
{
    const struct online_cpus *online = &set->machine->cpus;
    AUTO_FREE bool *has_stopped = NEW_ARRAY(bool, online->count);
    for (size_t i = 0; i < set->group_count; i++) {
        const struct online_cpu *cpu = online_cpus_find(online, set->groups[i].cpu);
        bool dissolved = counter_group_read(set->groups[i].group, set->with_setup) != 0;
        if (cpu && (dissolved || has_been_offline(cpu, set->groups[i].epoch)))
            has_stopped[cpu - online->cpus] = true;
    }
    for (size_t i = 0; i < set->group_count; i++) {
        const struct online_cpu *cpu = online_cpus_find(online, set->groups[i].cpu);
        set->groups[i].since = cpu && !has_stopped[cpu - online->cpus] ? cpu->since : UINT64_MAX;
    }
}

struct counter_set *counter_set_adopt(const struct machine *machine, const struct group_plan *plan,
                                      const struct saved_run *kept, struct account *account,
                                      const struct counts *base, struct counts *counts)
{
    struct counter_set *set = NEW(struct counter_set);
    *set = (struct counter_set){ .machine = machine, .counts = counts, .account = account, .plan = *plan };
    if (account && machine->shared && (kept->account_places || kept->counter_count == 0))
        use_shared_engine(set, kept->account_places);
    for (size_t first = 0, end = 1; first < kept->counter_count; first = end++) {
        while (end < kept->counter_count && kept->counters[end].role == COUNTER_MEMBER)
            end++;
        *ARRAY_APPEND(set->groups, set->group_count) = (struct placed_group){
            .group = counter_group_adopt(&kept->counters[first], end - first),
            .cpu = kept->counters[first].cpu,
            .epoch = kept->counters[first].cpu_epoch,
        };
    }

    hold_back_counts(set, base);
    find_stopped_groups(set);
    counter_set_read(set);
    return set;
}

void counter_set_use_account(struct counter_set *set, struct account *account)
{
    set->account = account;
}
