/* Counts the holders of an object that never changes, and that threads therefore share. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

/* Zeroed, it has one holder. */
struct references {
    atomic_uint others;
};

static inline void references_take(struct references *references)
{
    atomic_fetch_add_explicit(&references->others, 1, memory_order_relaxed);
}

/* Whether that was the last holder. */
static inline bool references_drop(struct references *references)
{
    return atomic_fetch_sub_explicit(&references->others, 1, memory_order_acq_rel) == 0;
}
