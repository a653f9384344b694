/* Whether a group can ever get its counters. The kernel opens one that cannot, if others have pinned some. */
#pragma once

#include "counters/common/machine.h"
#include "counters/common/plan.h"

/* The list's plan for this machine's PMU, as it was at most a minute ago. */
struct group_plan group_plan_fit(struct machine *machine, const struct event_list *events);
