/*
 * systemd's descriptor store, which keeps descriptors from one collector to the next. sd_notify would block
 * while systemd is busy, so this has a socket of its own.
 */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <systemd/sd-event.h>

/*
 * All names come back in one variable of at most 128 KiB, past which the service could not start. Version
 * 0.1.0 filled up to 8,000, and its runs need some room to move into.
 */
#define FDSTORE_DESCRIPTORS_MAX 8192

struct fdstore_name {
    char text[8 + 1];
};

struct fdstore;

/* NULL without systemd. */
struct fdstore *fdstore_connect(void);
void fdstore_free(struct fdstore *store);

/*
 * Calls `send` whenever the socket takes a message, from each fdstore_wake until `send` fails. -ENODATA means
 * that nothing is due, and -EXFULL that the store has no room.
 */
int fdstore_serve(struct fdstore *store, sd_event *loop, int (*send)(void *userdata), void *userdata,
                  struct error *error);
void fdstore_wake(struct fdstore *store);

/* Sends all that is due, and waits for systemd a little. */
void fdstore_flush(struct fdstore *store);

size_t fdstore_room(const struct fdstore *store);
bool fdstore_is_half_full(const struct fdstore *store);

/* For descriptors that the last collector stored, and that stay. */
void fdstore_note_kept(struct fdstore *store, size_t count);

/* Each gives -EAGAIN while systemd is busy. Descriptors may share a name, and are then removed together. */
int fdstore_add(struct fdstore *store, const char *name, const int *fds, size_t count);
int fdstore_remove(struct fdstore *store, const char *name, size_t count);

/* For start-up: adds the descriptor, or with -1 removes the name, and waits for systemd a little. */
int fdstore_put_now(struct fdstore *store, const char *name, int fd);
