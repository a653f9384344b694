/* What a runtime says of one container: the OCI state on a hook's input, or its own files in adoption. */
#pragma once

#include "lib/text/json_input.h"

#include <sys/types.h>

#define STATE_SIZE_MAX (4 * MIB)

/* A zeroed struct is empty. All but `id` may be absent. */
struct state {
    char *id;
    pid_t pid;
    char *bundle;
    char *rootfs;
    json_object *annotations;

    /* In adoption only. */
    uint64_t start_ticks; /* of the first process, as in /proc/PID/stat */
    char *cgroup;         /* its path, perhaps after a mount point */
    bool has_hook;        /* the runtime was given ours */
};

void state_release(struct state *state);
#define AUTO_STATE __attribute__((cleanup(state_release)))

int state_parse(const char *text, size_t length, struct state *ret, struct error *error);

/* Reads to the end, even past the limit: a runtime that cannot write all of it may fail the container. */
int state_read(int fd, uint64_t deadline, struct state *ret, struct error *error);

/* For the parsers. Each takes an absent member. */
int state_set_id(struct state *state, const char *id, size_t length, struct error *error);
pid_t state_member_pid(json_object *object, const char *key);
char *state_member_copy(json_object *object, const char *key);
