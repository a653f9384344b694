/* Which engine counts on this host, and the BPF program's place in the descriptor store. */
#pragma once

#include "daemon/config/settings.h"
#include "daemon/system/fdstore.h"
#include "lib/accounting/program.h"

struct engine_choice {
    bool is_shared;
    struct program program; /* none if the cgroup engine must do without */
    struct program earlier; /* the last collector's, if there is one that cannot go on */
};

/*
 * Call it before privileges are dropped. It loads the BPF program or takes the last collector's, and fails
 * only if the shared engine was demanded.
 */
int engine_choose(const struct settings *settings, struct engine_choice *ret, struct error *error);

/* Puts the program in the place of any earlier one. */
void engine_store_program(struct fdstore *store, const struct program *program,
                          const struct program *earlier);
