/* Which runs of the two sides did the same work, as their commands tell. */
#pragma once

#include "cli/diff/comparison.h"

/* For a comparison whose sides have their runs. Fails if there is nothing to compare. */
int pairings_make(struct comparison *comparison, struct error *error);

/* As "./benchmark (9f2c51d0a7be4c13)", to free. */
char *selection_name(const struct selection *selection);
