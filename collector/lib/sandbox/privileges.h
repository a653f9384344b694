/*
 * Capabilities and ids. Capabilities belong to a thread, so give them up before another one starts. Failures
 * are negative errno values.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/capability.h>
#include <sys/types.h>

/* Sets are masks of these. */
#define CAPABILITY(name) (UINT64_C(1) << CAP_##name)

uint64_t privileges_held(void);

/* `name` where the kernel knows it, else CAP_SYS_ADMIN, from which it was split. */
#define CAPABILITY_OR_ADMIN(name) (CAP_IS_SUPPORTED(CAP_##name) ? CAPABILITY(name) : CAPABILITY(SYS_ADMIN))

/* Gives up for good all that is not `wanted`, and sets no_new_privs. A user's program inherits nothing. */
int privileges_keep(uint64_t wanted);

/* The same, for a process that is about to execute a program which needs them, whoever the user is. */
int privileges_pass_on(uint64_t wanted);

/*
 * Each takes all of the ids, keeps the capabilities and the signal of the parent's death, and closes the
 * process to tracers. The first takes the user's groups; the second takes `id` as its only group.
 */
int privileges_become(uid_t user);
int privileges_become_unused_id(uid_t id);

/* Into a user namespace that the caller owns. Its capabilities then count only there. */
int privileges_join(int user_namespace_fd);

int privileges_add_group(gid_t group);

/* Whether access(2) is denied without CAP_DAC_OVERRIDE: to `path`, or the nearest folder above that exists.
 */
bool privileges_need_override(const char *path, int mode);
