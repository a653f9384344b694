#include "lib/accounting/setup_slots.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"

#include <bpf/bpf.h>

void setup_slots_note_kept(struct setup_slots *slots, struct account_data *account, uint32_t index)
{
    if (account->setup_slot)
        slots->slots[account->setup_slot - 1] = (struct setup_slot){ account, index };
}

bool setup_slots_take(struct setup_slots *slots, struct account_data *account, uint32_t index, size_t events)
{
    uint32_t slot = 0;
    while (slot < SETUP_SLOTS && slots->slots[slot].account)
        slot++;
    for (uint32_t i = 0; slot == SETUP_SLOTS && i < SETUP_SLOTS; i++) {
        if (slots->slots[i].account->phase == PHASE_EXECUTED) {
            setup_slots_sum(slots, slots->slots[i].account, slots->slots[i].index,
                            &(struct setup_reading){ 0 });
            slot = i;
        }
    }
    AUTO_FREE struct setup_reading *zeros = NEW_ARRAY(struct setup_reading, possible_cpus());
    if (slot == SETUP_SLOTS ||
        bpf_map_update_elem(slots->program->fds[PART_SETUP_READINGS], &slot, zeros, BPF_ANY) < 0)
        return false;
    slots->slots[slot] = (struct setup_slot){ account, index };
    account->setup_events = (uint32_t)events;
    account->setup_slot = slot + 1;
    return true;
}

void setup_slots_add_event(const struct setup_slots *slots, const struct account_data *account, int cpu,
                           size_t place, int fd)
{
    uint32_t key = setup_event_key((uint32_t)cpu, account->setup_slot - 1, (uint32_t)place);
    if (account->setup_slot)
        bpf_map_update_elem(slots->program->fds[PART_SETUP_EVENTS], &key, &fd, BPF_ANY);
}

void setup_slots_give_back(struct setup_slots *slots, struct account_data *account)
{
    if (!account->setup_slot)
        return;
    uint32_t slot = account->setup_slot - 1;
    for (uint32_t cpu = 0; cpu < possible_cpus(); cpu++)
        for (uint32_t place = 0; place < account->setup_events; place++)
            bpf_map_delete_elem(slots->program->fds[PART_SETUP_EVENTS],
                                &(uint32_t){ setup_event_key(cpu, slot, place) });
    account->setup_slot = 0;
    slots->slots[slot].account = NULL;
}

void setup_slots_sum(struct setup_slots *slots, struct account_data *account, uint32_t index,
                     struct setup_reading *ret)
{
    const int *fds = slots->program->fds;
    *ret = (struct setup_reading){ 0 };
    if (!account->setup_slot) {
        if (account->setup_events > 0)
            bpf_map_lookup_elem(fds[PART_SETUP_SUMS], &index, ret);
        return;
    }

    AUTO_FREE struct setup_reading *readings = NEW_ARRAY(struct setup_reading, possible_cpus());
    bpf_map_lookup_elem(fds[PART_SETUP_READINGS], &(uint32_t){ account->setup_slot - 1 }, readings);
    for (size_t cpu = 0; cpu < possible_cpus(); cpu++) {
        ret->is_before_switch += readings[cpu].is_before_switch;
        for (size_t i = 0; i < account->setup_events; i++) {
            ret->events[i].value += readings[cpu].events[i].value;
            ret->events[i].enabled += readings[cpu].events[i].enabled;
            ret->events[i].running += readings[cpu].events[i].running;
        }
    }
    bpf_map_update_elem(fds[PART_SETUP_SUMS], &index, ret, BPF_ANY);
    setup_slots_give_back(slots, account);
}
