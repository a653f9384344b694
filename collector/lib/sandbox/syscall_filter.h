/* The seccomp filters. syscall_lists.c says what each allows. */
#pragma once

#include "lib/base/error.h"
#include "lib/sandbox/filter_role.h"

#include <sys/types.h>

enum filter_mode {
    FILTER_ENFORCE, /* a forbidden call is named on standard error, and the process aborts */
    FILTER_LOG,     /* it succeeds, and the kernel logs it */
    FILTER_OFF
};

/* In the enum's order; the last is NULL. */
extern const char *const filter_mode_names[];

int filter_mode_parse(const char *text, enum filter_mode *ret, struct error *error);

/* For all threads, and for good. `child` is the one other process that the collector may signal. */
int syscall_filter_enter(enum filter_role role, enum filter_mode mode, pid_t child, struct error *error);
