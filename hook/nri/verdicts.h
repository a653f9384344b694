/*
 * Whether the runtime takes hooks from a plugin. It can be set to fail every container that gets one, and
 * does not tell the plugin: the container is only removed without having been created.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define VERDICTS_AWAITED_MAX 64

/* A zeroed struct is empty. */
struct verdicts {
    char *awaited[VERDICTS_AWAITED_MAX]; /* the ids of the latest containers that got the hooks */
    size_t next;
    unsigned failures;
    bool has_succeeded;
};

void verdicts_release(struct verdicts *verdicts);

void verdicts_await(struct verdicts *verdicts, const char *id);

/* The container was created, or else removed. */
void verdicts_note(struct verdicts *verdicts, const char *id, bool is_created);

bool verdicts_reject_hooks(const struct verdicts *verdicts);
