/* This process's table of descriptors, and how much of it containers may fill. */
#pragma once

#include <stddef.h>

/* Raises the soft limit to the hard one, and gives it. Call it before a second thread starts. */
size_t descriptors_raise_limit(void);

/* What a run takes besides its counters: its cgroup, and the sign of its end. */
#define RUN_OWN_DESCRIPTORS 2

struct descriptor_budget {
    size_t limit;
    size_t used;
    size_t connections; /* how many clients the descriptors outside the budget can serve */
};

/* Raises the limit. An eighth of it stays outside the budget, for the socket and the files. */
struct descriptor_budget budget_of_process(void);

static inline size_t budget_left(const struct descriptor_budget *budget)
{
    return budget->limit > budget->used ? budget->limit - budget->used : 0;
}

static inline void budget_take(struct descriptor_budget *budget, size_t count)
{
    budget->used += count;
}

static inline void budget_give_back(struct descriptor_budget *budget, size_t count)
{
    budget->used -= count;
}
