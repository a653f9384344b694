#include "scheduler/wait_lengths.h"

#include "lib/base/macros.h"

#include <string.h>

struct wait_lengths wait_lengths_read(struct account_data *account)
{
    struct wait_lengths lengths;
    bool is_large = false;
    memcpy(lengths.counts, account->waits, sizeof lengths.counts);
    for (size_t i = 0; i < WAIT_BUCKETS; i++)
        is_large |= lengths.counts[i] > INT32_MAX;
    for (size_t i = 0; i < WAIT_BUCKETS && is_large; i++)
        __atomic_fetch_sub(&account->waits[i], lengths.counts[i] / 2, __ATOMIC_RELAXED);
    return lengths;
}

void wait_lengths_subtract(struct wait_lengths *lengths, const struct wait_lengths *earlier)
{
    for (size_t i = 0; i < WAIT_BUCKETS; i++)
        lengths->counts[i] -= MIN(lengths->counts[i], earlier->counts[i]);
}

static uint64_t start_of(size_t bucket)
{
    return (uint64_t)(4 + bucket % 4) << (bucket / 4 + WAIT_FIRST_SHIFT - 2);
}

static struct measure_value percentile(const struct wait_lengths *lengths, uint64_t total, double share)
{
    double rank = share * (double)total;
    for (size_t i = 0; i < WAIT_BUCKETS && total > 0; i++) {
        if (rank <= lengths->counts[i])
            return measure_known(start_of(i) + (uint64_t)((double)(start_of(i + 1) - start_of(i)) * rank /
                                                          lengths->counts[i]));
        rank -= lengths->counts[i];
    }
    return measure_unknown(UNKNOWN_NO_WAITS);
}

void wait_lengths_summarize(const struct wait_lengths *lengths, struct measure_value measures[MEASURE_COUNT])
{
    uint64_t total = 0;
    for (size_t i = 0; i < WAIT_BUCKETS; i++)
        total += lengths->counts[i];
    measures[MEASURE_WAIT_MEDIAN] = percentile(lengths, total, 0.5);
    measures[MEASURE_WAIT_P99] = percentile(lengths, total, 0.99);
}
