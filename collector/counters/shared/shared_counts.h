/* The events of a run that the shared engine counts, as read from the run's account. */
#pragma once

#include "counters/shared/engine.h"
#include "lib/model/counts.h"

struct shared_counts;

/* For the events at `places` in `counts`. Its first read adds all that the account has. Free it with free. */
struct shared_counts *shared_counts_new(const struct shared_engine *engine, const struct account *account,
                                        const struct counts *counts, event_set places);

/* Adds what the account's last update brought. */
void shared_counts_read(struct shared_counts *shared, struct counts *counts);

/* After the last read: estimates for the time that is still carried. */
void shared_counts_settle(const struct shared_counts *shared, struct counts *counts);

/* Takes all that it has added out of `counts`. */
void shared_counts_take_back(const struct shared_counts *shared, struct counts *counts);
