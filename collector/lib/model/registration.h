/* A request to watch a cgroup, once its form has been checked. */
#pragma once

#include "lib/model/run.h"
#include "lib/protocol/size_limits.h"

enum choice {
    CHOICE_UNSET,
    CHOICE_NO,
    CHOICE_YES
};

struct registration {
    struct size_limits limits;
    struct run *run;    /* its identity, origin, start and warnings */
    int cgroup_fd;      /* -1 only with a problem */
    int pidfd;          /* may be -1 */
    int root_fd;        /* may be -1 */
    char *problem;      /* why it cannot be counted, or NULL */
    bool awaits_exec;   /* its first process has yet to execute the container's program */
    char *command_hash; /* of all its arguments, not keyed; NULL if it has no command */
    bool is_recheck;    /* it was probably heard of before */
    enum choice enable;
    char *events; /* the list that it asks for, or NULL */
    bool profile, off_cpu, declines_profile;
    uint64_t frequency; /* 0 for the default */
};

#define REGISTRATION_EMPTY ((struct registration){ .cgroup_fd = -1, .pidfd = -1, .root_fd = -1 })

void registration_release(struct registration *registration);
#define AUTO_REGISTRATION __attribute__((cleanup(registration_release)))
