/* Which functions are behind a gate that has failed. */
#pragma once

#include "cli/diff/comparison.h"

/* Logs those that grew, if runs on both sides have profiles. Else it says nothing. */
void growth_explain(const struct invocation *invocation, const struct pairing *pairing, const char *prefix);
