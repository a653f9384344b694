/*
 * A run's own events count from the hook on, and nothing can reset them at the exec. So during the set-up a
 * slot lends them to the BPF program, which reads them up to that moment.
 */
#pragma once

#include "lib/accounting/program.h"

/* Set the program, and zero the rest. */
struct setup_slots {
    const struct program *program;
    struct setup_slot {
        struct account_data *account; /* NULL if it is free */
        uint32_t index;               /* of that account */
    } slots[SETUP_SLOTS];
};

/* For an account of the last collector's, which may have one. */
void setup_slots_note_kept(struct setup_slots *slots, struct account_data *account, uint32_t index);

/* False if all are in use. */
bool setup_slots_take(struct setup_slots *slots, struct account_data *account, uint32_t index, size_t events);

/* These two do nothing for an account without one. */
void setup_slots_add_event(const struct setup_slots *slots, const struct account_data *account, int cpu,
                           size_t place, int fd);
void setup_slots_give_back(struct setup_slots *slots, struct account_data *account);

/* After the exec: the sums over the CPUs. The slot is given back, and the sums can be had again. */
void setup_slots_sum(struct setup_slots *slots, struct account_data *account, uint32_t index,
                     struct setup_reading *ret);
