/*
 * Puts the user's code first in a stack that has a language's frames. It leaves out what lies outside the
 * outermost of those, all scaffolding, and the runtime's own functions that lead to the user's.
 */
#pragma once

#include "lib/profile/profile.h"

/* Says for each of the stack's frames whether it stays. At least one does. */
void scaffolding_mark(const struct profile *profile, const struct profile_stack *stack, bool *ret_stays);

/* Writes those that stay to `frames`, which may be the stack's own, and gives their count. */
size_t scaffolding_fold(const struct profile *profile, const struct profile_stack *stack, uint32_t *frames);

/* A copy with all stacks folded. */
struct profile *scaffolding_fold_all(const struct profile *profile);
