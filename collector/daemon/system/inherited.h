/* The named descriptors that systemd passes: the activated socket, and what waited in the descriptor store.
 */
#pragma once

#include <stddef.h>

/* The socket units' FileDescriptorName. */
#define INHERITED_SOCKET "socket"
#define INHERITED_ROOT_SOCKET "root"

/* Call it once, before any fork. Without systemd there are none. */
void inherited_collect(void);

/* Each gives a descriptor with this name that nobody took yet, or -1. The caller owns what it takes. */
int inherited_find(const char *name);
int inherited_take(const char *name);

/* Takes whichever is next, the sockets aside, or gives -1. `*name` lasts until inherited_release. */
int inherited_take_next(const char **name);

/* /proc/kallsyms, if that is standard input, which then becomes /dev/null. Else -1. */
int inherited_take_kallsyms(void);

/* Closes all that were not taken. */
void inherited_release(void);

/* For a forked child: it keeps none of them, and does not speak to systemd. */
void inherited_renounce(void);
