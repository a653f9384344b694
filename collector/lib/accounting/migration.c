#include "lib/accounting/migration.h"

#include "lib/base/memory.h"
#include "lib/base/table.h"

#include <bpf/bpf.h>

/* An account that changes at every try is charged in steps too small to matter. */
#define READ_TRIES 8

/* Layout 1 has a hash map of these, by the account's number, with a value for each CPU. */
struct layout_1_totals {
    uint64_t time;
    uint64_t switches;
    uint64_t gaps;
    struct {
        uint64_t value;
        uint64_t enabled;
        uint64_t running;
    } events[8];
};

/* An account on its way. */
struct transfer {
    uint32_t key; /* in the earlier map */
    struct account *account;
};

void migration_copy_label(const struct program *earlier, const struct program *program)
{
    char label[SHARED_LABEL_SIZE];
    if (bpf_map_lookup_elem(earlier->fds[PART_LABEL], &(uint32_t){ 0 }, label) == 0)
        bpf_map_update_elem(program->fds[PART_LABEL], &(uint32_t){ 0 }, label, BPF_ANY);
}

static bool read_layout_1(const struct program *earlier, uint32_t key, struct account_data *ret)
{
    AUTO_FREE struct layout_1_totals *values = NEW_ARRAY(struct layout_1_totals, possible_cpus());
    *ret = (struct account_data){ .number = key, .state = ACCOUNT_CLOSED, .lacks_sums = true };
    if (bpf_map_lookup_elem(earlier->fds[PART_ACCOUNTS], &key, values) < 0)
        return false;
    for (const struct layout_1_totals *value = values; value < values + possible_cpus(); value++) {
        ret->totals.time += (int64_t)value->time;
        ret->totals.switches += value->switches;
        ret->missed_events |= value->gaps > 0;
        for (size_t i = 0; i < ARRAY_SIZE(value->events); i++) {
            ret->totals.events[i].value += value->events[i].value;
            ret->totals.events[i].enabled += value->events[i].enabled;
            ret->totals.events[i].missed +=
                value->events[i].enabled - MIN(value->events[i].enabled, value->events[i].running);
        }
    }
    return true;
}

static bool read_account(const struct program *earlier, uint32_t key, struct account_data *ret)
{
    if (earlier->layout == 1)
        return read_layout_1(earlier, key, ret);
    return bpf_map_lookup_elem(earlier->fds[PART_ACCOUNTS], &key, ret) == 0 && ret->state != ACCOUNT_FREE;
}

/* From an open account's key to its cgroup's id. */
static struct table find_cgroups(const struct program *earlier)
{
    struct table cgroups = { 0 };
    int fd = earlier->fds[PART_WATCHED];
    uint64_t id;
    uint32_t key;
    for (int r = bpf_map_get_next_key(fd, NULL, &id); r == 0; r = bpf_map_get_next_key(fd, &id, &id))
        if (bpf_map_lookup_elem(fd, &id, &key) == 0)
            free(table_put_number(&cgroups, key, must_copy(&id, sizeof id)));
    return cgroups;
}

/* Its totals come once the new program counts it on every CPU. */
static struct account *add_empty(const struct program *earlier, struct accounts *accounts, uint32_t key,
                                 const uint64_t *cgroup_id)
{
    struct account_data data;
    struct setup_reading sums;
    struct account *account;
    struct error error;
    if (!read_account(earlier, key, &data))
        return NULL;
    if (cgroup_id) {
        data.cgroup_id = *cgroup_id;
        data.state = ACCOUNT_OPEN;
    }
    data.totals = (struct account_totals){ 0 };
    if (data.setup_slot) {
        /* Its own events were lent to the earlier program. */
        bool has_executed = data.phase == PHASE_EXECUTED;
        data.phase = has_executed ? data.phase : PHASE_WITHOUT_SETUP;
        data.missed_turns |= has_executed;
        data.setup_slot = data.setup_events = 0;
    }
    if (accounts_add(accounts, &data, &account, &error) < 0)
        return NULL;
    if (data.setup_events > 0 && bpf_map_lookup_elem(earlier->fds[PART_SETUP_SUMS], &key, &sums) == 0)
        bpf_map_update_elem(accounts_program(accounts)->fds[PART_SETUP_SUMS], &account->index, &sums,
                            BPF_ANY);
    return account;
}

/* Both programs count meanwhile, at the same switches. So the new one lacks just the difference. */
static void add_earlier_totals(const struct program *earlier, const struct transfer *transfer)
{
    struct account_totals *totals = &transfer->account->data->totals, own;
    struct account_data data;
    unsigned tries = 0;
    do {
        own = *totals;
        if (!read_account(earlier, transfer->key, &data))
            return;
    } while (__atomic_load_n(&totals->time, __ATOMIC_ACQUIRE) != own.time && ++tries < READ_TRIES);

#define ADD_DIFFERENCE(member)                                                                               \
    __atomic_fetch_add(&totals->member, data.totals.member - own.member, __ATOMIC_RELAXED)
    ADD_DIFFERENCE(time);
    ADD_DIFFERENCE(switches);
    for (size_t i = 0; i < SUM_COUNT; i++)
        ADD_DIFFERENCE(sums[i]);
    for (size_t i = 0; i < SHARED_EVENTS_MAX; i++) {
        ADD_DIFFERENCE(events[i].value);
        ADD_DIFFERENCE(events[i].enabled);
        ADD_DIFFERENCE(events[i].missed);
    }
}

void migration_copy_accounts(const struct program *earlier, struct accounts *accounts,
                             const struct online_cpus *cpus)
{
    struct table cgroups = find_cgroups(earlier);
    AUTO_FREE struct transfer *transfers = NULL;
    size_t count = 0;
    int fd = earlier->fds[PART_ACCOUNTS];
    uint32_t key;
    for (int r = bpf_map_get_next_key(fd, NULL, &key); r == 0; r = bpf_map_get_next_key(fd, &key, &key)) {
        struct account *account = add_empty(earlier, accounts, key, table_get_number(&cgroups, key));
        if (account)
            *ARRAY_APPEND(transfers, count) = (struct transfer){ key, account };
    }
    table_release(&cgroups, free);

    bool missed_a_cpu = false;
    for (size_t i = 0; i < cpus->count; i++) {
        program_command(accounts_program(accounts), cpus->cpus[i].number, COMMAND_SETTLE, SETTLE_TO_LAST_TICK,
                        0);
        program_command(earlier, cpus->cpus[i].number, COMMAND_SETTLE, SETTLE_TO_LAST_TICK, 0);
        missed_a_cpu |= program_command(earlier, cpus->cpus[i].number, COMMAND_PROBE, 0, 0) != 1;
    }
    for (size_t i = 0; i < count; i++) {
        add_earlier_totals(earlier, &transfers[i]);
        transfers[i].account->data->missed_events |= missed_a_cpu;
    }
}
