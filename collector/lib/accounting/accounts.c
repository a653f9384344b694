#include "lib/accounting/accounts.h"

#include "lib/accounting/setup_slots.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/table.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <string.h>
#include <sys/mman.h>

/* Settling interrupts every CPU, so reads that follow each other closely share one. */
#define SETTLE_PAUSE MILLISECOND
#define SETTLE_PAUSE_FACTOR 10

/* Past this, the runtime is taken to run the program itself, as some do for WebAssembly. */
#define SETUP_TIME_MAX (10 * SECOND)

struct accounts {
    struct program program;
    const struct online_cpus *cpus;
    struct setup_slots slots;
    uint32_t pid_level;
    unsigned features;
    uint64_t next_settle;
    struct ring_buffer *moves;
    sd_event_source *moved;

    /* The map is mapped a chunk at a time, as the kernel makes all of a mapping resident. */
    struct account_data **chunks;
    size_t chunk_count;
    size_t chunk_length;
    size_t capacity;

    struct account **by_index; /* NULL where it is free */
    size_t first_free;         /* none before it is */
    uint32_t last_number;
    struct table kept; /* by number, until the sweep */
    TAILQ_HEAD(, account) closed;
};

static size_t chunk_size(const struct accounts *accounts, size_t chunk)
{
    return MIN(accounts->chunk_length, accounts->capacity - chunk * accounts->chunk_length) *
           sizeof(struct account_data);
}

static struct account_data *data_at(struct accounts *accounts, size_t index)
{
    size_t chunk = index / accounts->chunk_length;
    if (!accounts->chunks[chunk]) {
        void *data = mmap(NULL, chunk_size(accounts, chunk), PROT_READ | PROT_WRITE, MAP_SHARED,
                          accounts->program.fds[PART_ACCOUNTS], (off_t)(chunk * chunk_size(accounts, 0)));
        if (data == MAP_FAILED)
            return NULL;
        accounts->chunks[chunk] = data;
    }
    return &accounts->chunks[chunk][index % accounts->chunk_length];
}

static void unmap_from(struct accounts *accounts, size_t first)
{
    for (size_t i = first; i < accounts->chunk_count; i++)
        if (accounts->chunks[i])
            munmap(MOVE(accounts->chunks[i]), chunk_size(accounts, i));
}

static void account_free(struct account *account)
{
    if (account)
        container_unref(account->container);
    free(account);
}

void accounts_free(struct accounts *accounts)
{
    sd_event_source_disable_unref(accounts->moved);
    ring_buffer__free(accounts->moves);
    unmap_from(accounts, 0);
    for (size_t i = 0; i < accounts->capacity; i++)
        account_free(accounts->by_index[i]);
    table_release(&accounts->kept, NULL);
    program_release(&accounts->program);
    free(accounts->by_index);
    free(accounts->chunks);
    free(accounts);
}

DEFINE_AUTO(accounts, accounts_free)

static struct account *enter(struct accounts *accounts, size_t index, struct account_data *data)
{
    struct account *account = accounts->by_index[index] = NEW(struct account);
    *account =
        (struct account){ .owner = accounts, .data = data, .index = (uint32_t)index, .phase = data->phase };
    accounts->last_number = MAX(accounts->last_number, data->number);
    return account;
}

static int find_kept(struct accounts *accounts)
{
    size_t chunks_in_use = 0;
    for (size_t i = 0; i < accounts->capacity; i++) {
        struct account_data *data = data_at(accounts, i);
        if (!data)
            return -errno;
        if (data->state == ACCOUNT_FREE)
            continue;
        table_put_number(&accounts->kept, data->number, enter(accounts, i, data));
        setup_slots_note_kept(&accounts->slots, data, (uint32_t)i);
        chunks_in_use = i / accounts->chunk_length + 1;
    }
    unmap_from(accounts, chunks_in_use);
    return 0;
}

int accounts_start(struct program *program, const struct online_cpus *cpus, struct accounts **ret,
                   struct error *error)
{
    AUTO(accounts) *accounts = NEW(struct accounts);
    accounts->program = *program;
    program->layout = 0;
    accounts->cpus = cpus;
    accounts->slots.program = &accounts->program;
    accounts->capacity = program_map_size(&accounts->program, PART_ACCOUNTS);
    accounts->chunk_length = (size_t)sysconf(_SC_PAGESIZE) / _Alignof(struct account_data);
    accounts->chunk_count = howmany(accounts->capacity, accounts->chunk_length);
    accounts->chunks = NEW_ARRAY(struct account_data *, accounts->chunk_count);
    accounts->by_index = NEW_ARRAY(struct account *, accounts->capacity);
    TAILQ_INIT(&accounts->closed);

    /* The kernel flags a task that waits for memory only while it keeps pressure figures. */
    AUTO_BUFFER struct buffer pressure = { 0 };
    accounts->features =
        (unsigned)program_command(&accounts->program, -1, COMMAND_FEATURES, 0, 0) |
        (file_read_at(AT_FDCWD, "/proc/pressure/memory", KIB, &pressure) == 0 ? FEATURE_PRESSURE : 0);

    int r = (int)program_command(&accounts->program, -1, COMMAND_PID_LEVEL, 0, 0);
    accounts->pid_level = (uint32_t)r;
    if (r >= 0 && accounts->program.is_inherited)
        r = find_kept(accounts);
    if (r < 0)
        return FAIL(error, r, "cannot use the BPF program's accounts: %m");
    *ret = MOVE(accounts);
    return 0;
}

const struct program *accounts_program(const struct accounts *accounts)
{
    return &accounts->program;
}

unsigned accounts_features(const struct accounts *accounts)
{
    return accounts->features;
}

struct container *accounts_container_of(const struct accounts *accounts, const struct blamed *blamed)
{
    const struct account *account =
        blamed->index < accounts->capacity ? accounts->by_index[blamed->index] : NULL;
    return account && account->data->number == blamed->number ? account->container : NULL;
}

void accounts_settle(struct accounts *accounts, enum settling settling)
{
    uint64_t start = clock_monotonic();
    for (size_t i = 0; i < accounts->cpus->count; i++)
        program_command(&accounts->program, accounts->cpus->cpus[i].number, COMMAND_SETTLE, settling, 0);
    if (settling == SETTLE_TO_NOW)
        accounts->next_settle = start + MAX(SETTLE_PAUSE, (clock_monotonic() - start) * SETTLE_PAUSE_FACTOR);
}

static int pass_over(UNUSED void *context, UNUSED void *data, UNUSED size_t size)
{
    return 0;
}

static int on_moves(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *userdata)
{
    struct accounts *accounts = userdata;
    ring_buffer__consume(accounts->moves);
    accounts_settle(accounts, SETTLE_TO_LAST_TICK);
    return 0;
}

int accounts_follow_moves(struct accounts *accounts, sd_event *loop, struct error *error)
{
    int fd = accounts->program.fds[PART_MOVES];
    accounts->moves = ring_buffer__new(fd, pass_over, NULL, NULL);
    int r =
        accounts->moves ? sd_event_add_io(loop, &accounts->moved, fd, EPOLLIN, on_moves, accounts) : -errno;
    if (r < 0)
        return FAIL(error, r, "cannot wait for the BPF program's ring: %m");
    sd_event_source_set_description(accounts->moved, "moved-tasks");
    return 0;
}

/* No CPU may still remember it. */
static void drop(struct account *account)
{
    struct accounts *accounts = account->owner;
    setup_slots_give_back(&accounts->slots, account->data);
    account->data->state = ACCOUNT_FREE;
    accounts->by_index[account->index] = NULL;
    accounts->first_free = MIN(accounts->first_free, account->index);
    account_free(account);
}

static void drop_oldest_closed(struct accounts *accounts)
{
    struct account *account = TAILQ_FIRST(&accounts->closed);
    TAILQ_REMOVE(&accounts->closed, account, in_closed);
    drop(account);
}

static int watch(const struct account *account)
{
    return bpf_map_update_elem(account->owner->program.fds[PART_WATCHED], &account->data->cgroup_id,
                               &account->index, BPF_NOEXIST);
}

static void stop_watching(const struct account *account)
{
    if (account->data->state == ACCOUNT_OPEN)
        bpf_map_delete_elem(account->owner->program.fds[PART_WATCHED], &account->data->cgroup_id);
    account->data->state = ACCOUNT_CLOSED;
}

int accounts_add(struct accounts *accounts, const struct account_data *initial, struct account **ret,
                 struct error *error)
{
    while (accounts->first_free < accounts->capacity && accounts->by_index[accounts->first_free])
        accounts->first_free++;
    if (accounts->first_free == accounts->capacity && !TAILQ_EMPTY(&accounts->closed))
        drop_oldest_closed(accounts);

    struct account_data *data = NULL;
    int r = -E2BIG;
    if (accounts->first_free < accounts->capacity)
        r = (data = data_at(accounts, accounts->first_free)) ? 0 : -errno;
    if (data) {
        /* Numbers are not used again, since the descriptor store may still have a record that names an old
         * one. */
        *data = *initial;
        data->number = data->number ?: accounts->last_number + 1 ?: 1;
        *ret = enter(accounts, accounts->first_free, data);
        r = data->state == ACCOUNT_OPEN ? watch(*ret) : 0;
        if (r < 0)
            drop(MOVE(*ret));
        else if (initial->number)
            table_put_number(&accounts->kept, data->number, *ret);
    }
    if (r == -E2BIG)
        return FAIL(error, -ENOSPC, "the BPF map is full: raise max-containers");
    return r < 0 ? FAIL(error, r, "the BPF map cannot take it: %m") : 0;
}

int account_open(struct accounts *accounts, uint64_t cgroup_id, pid_t first_pid, bool awaits_exec,
                 struct account **ret, struct error *error)
{
    struct account_data data = {
        .state = ACCOUNT_OPEN,
        .cgroup_id = cgroup_id,
        .phase = awaits_exec && first_pid > 0 ? PHASE_SETUP : PHASE_WITHOUT_SETUP,
        .first_pid = (uint32_t)MAX(first_pid, 0),
        .pid_level = accounts->pid_level,
    };
    int r = accounts_add(accounts, &data, ret, error);
    if (r == 0)
        accounts_settle(accounts, SETTLE_TO_LAST_TICK);
    return r;
}

struct account *accounts_find_kept(const struct accounts *accounts, uint32_t number, uint64_t cgroup_id)
{
    /* A closed one from layout 1 no longer tells its cgroup. */
    struct account *account = table_get_number(&accounts->kept, number);
    return account && (account->data->cgroup_id == cgroup_id || account->data->cgroup_id == 0) ? account
                                                                                               : NULL;
}

void accounts_sweep(struct accounts *accounts)
{
    struct table_cursor cursor = { 0 };
    for (const struct account *account; (account = table_next(&accounts->kept, &cursor));)
        if (!account->is_claimed)
            stop_watching(account);
    accounts_settle(accounts, SETTLE_TO_NOW);
    cursor = (struct table_cursor){ 0 };
    for (struct account *account; (account = table_next(&accounts->kept, &cursor));)
        if (!account->is_claimed)
            drop(account);
    table_release(&accounts->kept, NULL);
}

void account_forget_setup(struct account *account)
{
    account->phase = account->data->phase = PHASE_WITHOUT_SETUP;
    setup_slots_give_back(&account->owner->slots, account->data);
}

static uint64_t excess(uint64_t total, uint64_t part)
{
    return total - MIN(total, part);
}

static void take_reading(struct account *account)
{
    const struct account_data *data = account->data;
    account->phase = __atomic_load_n(&data->phase, __ATOMIC_ACQUIRE);
    struct account_totals totals = data->totals, setup = { 0 };
    if (account->phase == PHASE_SETUP &&
        (totals.time > (int64_t)SETUP_TIME_MAX || (data->has_exited && data->exit_status == 0)))
        account_forget_setup(account);
    if (account->phase != PHASE_WITHOUT_SETUP)
        setup = account->phase == PHASE_SETUP ? totals : data->setup;
    /* The estimate has any stolen time in it, which can be more than a short program's own. */
    if (account->phase == PHASE_EXECUTED && data->state == ACCOUNT_CLOSED && setup.time >= totals.time)
        setup.time -= data->exec_estimate;

    account->setup_time = (uint64_t)MAX(setup.time, 0);
    account->program.time = MAX(account->program.time, totals.time - setup.time);
    for (size_t i = 0; i < SUM_COUNT; i++)
        account->program.sums[i] = excess(totals.sums[i], setup.sums[i]);
    account->program.switches = excess(totals.switches, setup.switches);
    for (size_t i = 0; i < SHARED_EVENTS_MAX; i++)
        account->program.events[i] = (struct event_totals){
            excess(totals.events[i].value, setup.events[i].value),
            excess(totals.events[i].enabled, setup.events[i].enabled),
            excess(totals.events[i].missed, setup.events[i].missed),
        };
}

void account_update(struct account *account)
{
    if (clock_monotonic() >= account->owner->next_settle)
        accounts_settle(account->owner, SETTLE_TO_NOW);
    take_reading(account);
}

void account_close(struct account *account)
{
    if (account->data->state == ACCOUNT_OPEN && !account->data->has_exited)
        account->data->last_ran = clock_monotonic();
    stop_watching(account);
    accounts_settle(account->owner, SETTLE_TO_NOW);
    take_reading(account);
    if (account->phase == PHASE_SETUP) /* its events would pin the dead cgroup */
        setup_slots_give_back(&account->owner->slots, account->data);
    TAILQ_INSERT_TAIL(&account->owner->closed, account, in_closed);
}

void accounts_tend(struct accounts *accounts, uint64_t snapshots_made, uint64_t snapshots_saved)
{
    FOREACH_SAFE(account, &accounts->closed, in_closed) {
        account->snapshot = account->snapshot ?: snapshots_made + 1;
        if (account->snapshot <= snapshots_saved)
            drop_oldest_closed(accounts);
    }
}

void account_forget_cpu(struct account *account, int cpu)
{
    if (possible_cpus() <= TRACKED_CPUS)
        account->data->ran_on[cpu] = false;
}

void account_begin_setup_events(struct account *account, size_t count)
{
    struct accounts *accounts = account->owner;
    if (account->phase != PHASE_SETUP ||
        setup_slots_take(&accounts->slots, account->data, account->index, count))
        return;
    account_forget_setup(account);
}

void account_add_setup_event(struct account *account, int cpu, size_t place, int fd)
{
    setup_slots_add_event(&account->owner->slots, account->data, cpu, place, fd);
}

void account_sum_setup_events(struct account *account, struct setup_reading *ret)
{
    *ret = (struct setup_reading){ 0 };
    if (account->phase == PHASE_EXECUTED)
        setup_slots_sum(&account->owner->slots, account->data, account->index, ret);
}
