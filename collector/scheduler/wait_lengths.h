/* How long a run's single waits for a CPU were. */
#pragma once

#include "lib/accounting/layout.h"
#include "lib/model/measure.h"

struct wait_lengths {
    uint32_t counts[WAIT_BUCKETS];
};

/* Halves the account's counts before they could overflow, which keeps their shape. */
struct wait_lengths wait_lengths_read(struct account_data *account);

void wait_lengths_subtract(struct wait_lengths *lengths, const struct wait_lengths *earlier);

/* Sets the median and the 99th percentile. Each is within a quarter of the true one. */
void wait_lengths_summarize(const struct wait_lengths *lengths, struct measure_value measures[MEASURE_COUNT]);
