/* Taking over the accounts of the last collector's program, when that has another layout, size or engine. */
#pragma once

#include "lib/accounting/accounts.h"

/* Before the shared engine starts, which then finds that it resumes if its events are the same. */
void migration_copy_label(const struct program *earlier, const struct program *program);

/* Once the new program counts. Each account keeps its number. What does not fit is left out. */
void migration_copy_accounts(const struct program *earlier, struct accounts *accounts,
                             const struct online_cpus *cpus);
