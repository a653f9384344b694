/* Runs as a table with a row for each, and below it what its marks mean and why values are unknown. */
#pragma once

#include "cli/common/ask.h"
#include "lib/model/measure.h"

/* What the column after IMAGE says of each run. */
enum run_list_detail {
    LIST_PLAIN,
    LIST_WITH_STATE,
    LIST_WITH_END
};

struct run_list_form {
    enum run_list_detail detail;
    const char *namespace;       /* that all are in, or NULL */
    bool is_wide;                /* it has every column, whether they fit or not */
    bool columns[MEASURE_COUNT]; /* those that it must have */
};

#define RUN_LIST_WIDE_HELP "show every column, also of waits, bytes and memory, even if they do not fit"

/* With --json, an array with a line for each run. Gives the exit status. */
int run_list_print(const struct invocation *invocation, const struct reply *reply, struct run_list_form form);
