#include "scheduler/usage.h"

#include "lib/base/clock.h"
#include "lib/kernel/cgroup.h"
#include "scheduler/cgroup_files.h"
#include "scheduler/wait_lengths.h"

/* What a runtime's other processes may have used in the cgroup before the hook, besides ten times the first's
 * own. */
#define OTHER_PROCESSES_MAX (20 * MILLISECOND)

static const struct {
    enum measure measure;
    enum sum sum;
    unsigned needs; /* of enum feature */
} sums[] = {
    { MEASURE_READ_BYTES, SUM_READ, FEATURE_BYTES },
    { MEASURE_WRITTEN_BYTES, SUM_WRITTEN, FEATURE_BYTES },
    { MEASURE_WAIT, SUM_WAIT, FEATURE_WAITS },
    { MEASURE_WAIT_CAUSED, SUM_WAIT_CAUSED, FEATURE_WAITS },
    { MEASURE_THROTTLED, SUM_THROTTLED, FEATURE_WAITS },
    { MEASURE_IO_WAIT, SUM_IO_STALL, FEATURE_WAITS },
    { MEASURE_MEMORY_WAIT, SUM_MEMORY_STALL, FEATURE_WAITS | FEATURE_PRESSURE },
};

/* A cgroup that was there before the container has its earlier users' time too. */
static uint64_t used_before_hook(int cgroup_fd, pid_t first_pid)
{
    clockid_t clock;
    struct timespec time = { 0 };
    if (clock_getcpuclockid(first_pid, &clock) == 0)
        clock_gettime(clock, &time);
    uint64_t own = (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec, all;
    return cgroup_cpu_time(cgroup_fd, &all) == 0 && all <= 10 * own + OTHER_PROCESSES_MAX ? all : own;
}

void usage_resume(struct run *run, struct account *account, uint64_t time_before)
{
    if (!account->data->has_time_before)
        account->data->time_before = time_before;
    account->data->has_time_before = true;
    account->container = container_ref(run->container);
}

/* A run that goes on in a new account takes its numbers along. */
static void carry_over(const struct run *run, struct account_data *data)
{
    const struct measure_value *measures = run->counts.measures;
    uint64_t start[SUM_COUNT] = { [SUM_USER] = measures[MEASURE_USER_TIME].value,
                                  [SUM_SYSTEM] = measures[MEASURE_SYSTEM_TIME].value,
                                  [SUM_WAIT_FOR_SELF] = run->waits.for_self,
                                  [SUM_WAIT_FOR_HOST] = run->waits.for_host };
    for (size_t i = 0; i < ARRAY_SIZE(sums); i++)
        start[sums[i].sum] = measures[sums[i].measure].value;
    for (size_t i = 0; i < SUM_COUNT; i++)
        __atomic_fetch_add(&data->totals.sums[i], start[i], __ATOMIC_RELAXED);
    data->lacks_sums = measures[MEASURE_CPU_TIME].value > 0 && !measures[MEASURE_USER_TIME].is_known;
}

static void begin_memory(struct measure_value *measures, struct account_data *data, int cgroup_fd)
{
    struct measure_value files[MEASURE_COUNT] = { 0 };
    cgroup_files_read_memory(cgroup_fd, files);
    if (!files[MEASURE_OOM_KILLS].is_known) {
        if (!measures[MEASURE_OOM_KILLS].is_known)
            measures[MEASURE_OOM_KILLS] = measures[MEASURE_PEAK_MEMORY] = files[MEASURE_OOM_KILLS];
        return;
    }
    uint64_t kills = files[MEASURE_OOM_KILLS].value;
    data->oom_kills_before = kills - MIN(kills, measures[MEASURE_OOM_KILLS].value);
    measures[MEASURE_OOM_KILLS].is_known = true;
    if (files[MEASURE_PEAK_MEMORY].is_known)
        measures[MEASURE_PEAK_MEMORY] = files[MEASURE_PEAK_MEMORY];
}

void usage_begin(struct run *run, struct account *account, int cgroup_fd, pid_t first_pid)
{
    struct measure_value *measures = run->counts.measures;
    usage_resume(run, account, measures[MEASURE_CPU_TIME].value);
    carry_over(run, account->data);
    if (account->phase == PHASE_SETUP)
        account->data->setup_before = used_before_hook(cgroup_fd, first_pid);
    if (!account->data->lacks_sums) {
        begin_memory(measures, account->data, cgroup_fd);
        cgroup_files_read_limits(cgroup_fd, measures);
    }
    usage_read(run, account);
}

static void raise_to(struct measure_value *measure, uint64_t value)
{
    *measure = measure_known(MAX(measure->value, value));
}

/* As the kernel does it for cpu.stat: by the ticks' ratio, and neither part ever falls. */
static void split_cpu_time(struct measure_value *measures, const uint64_t *ticks)
{
    uint64_t time = measures[MEASURE_CPU_TIME].value, all_ticks = ticks[SUM_USER] + ticks[SUM_SYSTEM];
    uint64_t system = all_ticks ? (uint64_t)((unsigned __int128)time * ticks[SUM_SYSTEM] / all_ticks) : 0;
    raise_to(&measures[MEASURE_SYSTEM_TIME],
             MIN(system, time - MIN(time, measures[MEASURE_USER_TIME].value)));
    raise_to(&measures[MEASURE_USER_TIME], time - MIN(time, measures[MEASURE_SYSTEM_TIME].value));
}

static void take_blame(struct run *run, struct account *account)
{
    run->waits.for_self = account->program.sums[SUM_WAIT_FOR_SELF];
    run->waits.for_host = account->program.sums[SUM_WAIT_FOR_HOST];
    for (struct blamed *each = account->data->blamed; each < account->data->blamed + BLAMED_MAX; each++) {
        struct blamed who = *each;
        uint64_t time = who.time ? __atomic_exchange_n(&each->time, 0, __ATOMIC_SEQ_CST) : 0;
        struct container *neighbour = time ? accounts_container_of(account->owner, &who) : NULL;
        if (neighbour && __atomic_load_n(&each->number, __ATOMIC_SEQ_CST) == who.number)
            waits_blame(&run->waits, neighbour, time);
    }
    struct wait_lengths lengths = wait_lengths_read(account->data);
    wait_lengths_summarize(&lengths, run->counts.measures);
}

static void read_sums(struct run *run, struct account *account)
{
    const struct account_data *data = account->data;
    struct measure_value *measures = run->counts.measures;
    unsigned features = accounts_features(account->owner);
    const struct measure_value wait = measures[MEASURE_WAIT];
    for (size_t i = 0; i < ARRAY_SIZE(sums); i++) {
        unsigned lacking = sums[i].needs & ~features;
        if (!lacking)
            raise_to(&measures[sums[i].measure], account->program.sums[sums[i].sum]);
        else if (!measures[sums[i].measure].is_known)
            measures[sums[i].measure] =
                measure_unknown(lacking == FEATURE_PRESSURE ? UNKNOWN_NO_PRESSURE : UNKNOWN_NOT_IN_KERNEL);
    }
    split_cpu_time(measures, (const uint64_t *)account->program.sums);
    if (!measures[MEASURE_WAIT].is_known)
        measures[MEASURE_WAIT_MEDIAN] = measures[MEASURE_WAIT_P99] = measures[MEASURE_WAIT];
    else if (measures[MEASURE_WAIT].value > wait.value || !wait.is_known)
        take_blame(run, account);

    if (data->memory_read && measures[MEASURE_OOM_KILLS].is_known) {
        raise_to(&measures[MEASURE_PEAK_MEMORY], data->peak_pages * (uint64_t)getpagesize());
        raise_to(&measures[MEASURE_OOM_KILLS],
                 data->oom_kills - MIN(data->oom_kills, data->oom_kills_before));
    }
}

void usage_read(struct run *run, struct account *account)
{
    const struct account_data *data = account->data;
    struct measure_value *measures = run->counts.measures;
    if (account->container != run->container) { /* it was renamed */
        container_unref(account->container);
        account->container = container_ref(run->container);
    }
    raise_to(&measures[MEASURE_CPU_TIME], data->time_before + (uint64_t)account->program.time);
    if (!data->lacks_sums)
        read_sums(run, account);
    if (data->has_exited || data->state == ACCOUNT_CLOSED)
        run->last_ran = data->last_ran;
    if (data->missed_turns)
        run_mark(run, QUALITY_GAP);

    bool was_added = run->origin == ORIGIN_ADD;
    if (account->phase != PHASE_WITHOUT_SETUP)
        measures[MEASURE_SETUP_TIME] = measure_known(data->setup_before + account->setup_time);
    else if (data->setup_before > 0 ||
             !measures[MEASURE_SETUP_TIME].is_known) /* the first: it was forgotten */
        measures[MEASURE_SETUP_TIME] =
            measure_unknown(was_added ? UNKNOWN_NO_FIRST_PROCESS : UNKNOWN_EXEC_UNSEEN);

    run->exit =
        (struct run_exit){ data->has_exited, (int)data->exit_status, data->has_exited && data->was_stopped,
                           was_added ? UNKNOWN_NO_FIRST_PROCESS : UNKNOWN_EXIT_UNSEEN };
}
