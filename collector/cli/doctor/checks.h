/* The checks of `ociperf doctor`, and what they find. None changes anything. */
#pragma once

#include "lib/terminal/options.h"
#include "lib/text/json_input.h"

enum verdict {
    VERDICT_OK,
    VERDICT_NOTE,    /* worth knowing, and no fault */
    VERDICT_SKIPPED, /* it could not be checked */
    VERDICT_FAILED
};

struct finding {
    const char *check;
    enum verdict verdict;
    char *text;
    char *fix; /* every failure has one; else it may be NULL */
};

struct checkup {
    const struct invocation *invocation;
    json_object *status; /* the collector's; NULL if it gave none */
    bool collector_answers;
    bool is_node;             /* of Kubernetes */
    bool latest_pod_had_hook; /* as check_refusals has found */
    const char *check;        /* that is under way */
    struct finding *findings;
    size_t count;
};

void checkup_add(struct checkup *checkup, enum verdict verdict, const char *fix, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* This goes first, as it fetches the status. */
void check_socket(struct checkup *checkup);
void check_parts(struct checkup *checkup);
void check_limits(struct checkup *checkup);
void check_textfile(struct checkup *checkup);
void check_refusals(struct checkup *checkup);

/* A part of check_textfile, for a file that is there. */
void check_exporter(struct checkup *checkup, const char *path);

void check_kernel(struct checkup *checkup);
void check_cgroups(struct checkup *checkup);
void check_paranoid(struct checkup *checkup);
void check_pmu(struct checkup *checkup);

bool host_is_node(void);
void check_nri(struct checkup *checkup);

/* With neither folders nor bundles, it looks in the engines' usual folders, except on a node. */
void check_hooks(struct checkup *checkup, const struct words *folders, const struct words *bundles);
