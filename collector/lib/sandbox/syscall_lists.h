/*
 * What each process may call. A filter cannot see the flags of openat2, so root's opener could write root's
 * files. A forbidden call kills the adopting hook by SIGSYS, without a line in the log.
 */
#pragma once

#include "lib/sandbox/filter_role.h"

#include <stdint.h>

#ifndef SYSCALLS_FOR_SANITIZER
#define SYSCALLS_FOR_SANITIZER 0
#endif

#define ROLE(name) (1U << FILTER_##name)

enum verdict {
    VERDICT_ALLOW,
    VERDICT_FORBID,
    VERDICT_ABSENT, /* ENOSYS, so that the C library takes an older call */
    VERDICT_DENY    /* EACCES, for what a library tries by itself and can do without */
};

enum subject {
    SUBJECT_VALUE,
    SUBJECT_SELF, /* the value is the caller's pid */
    SUBJECT_CHILD
};

struct syscall_rule {
    const char *names; /* with spaces between; those that this architecture lacks are skipped */
    unsigned roles;
    enum verdict verdict;

    /* With a mask, the rule holds only if those bits of that argument equal the value. */
    unsigned argument;
    uint32_t mask;
    uint32_t value;
    enum subject subject;
};

/* The last has no names. What no rule names is forbidden, except to the launcher. */
extern const struct syscall_rule syscall_rules[];
