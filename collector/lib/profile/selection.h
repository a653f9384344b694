/* The part of a profile that belongs to some processes or threads. */
#pragma once

#include "lib/profile/report.h"

/* Adds one of `from`'s entries to another profile. */
void profile_copy_entry(struct profile *to, const struct profile *from, const struct profile_entry *entry);

/*
 * Keeps the stacks that match both patterns, either of which may be NULL. A pattern is a name, with the
 * shell's wildcards or without; for a process it may be its pid. Fails, naming those there are, if none
 * match.
 */
int profile_report_select(struct profile_report *report, const char *process, const char *thread,
                          struct error *error);
