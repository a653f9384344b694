/* Messages, and descriptors, on a stream socket between two of the project's processes. Nothing here waits.
 */
#pragma once

#include "lib/base/buffer.h"

#include <stdbool.h>

/* Its body follows, aligned for any number. */
struct message {
    uint32_t type;
    uint32_t size;
    uint64_t session;
};

static inline void *message_body(const struct message *message)
{
    return (void *)(message + 1);
}

struct descriptor_queue {
    int *fds;
    size_t count;
};

/* Set the first three, and zero the rest. */
struct channel {
    int fd;
    size_t message_max;
    bool takes_descriptors;

    struct buffer in, out;
    size_t read_at, sent;
    bool is_blocked; /* the last send left something, perhaps half of a message */
    struct descriptor_queue fds_in, fds_out;
};

void channel_release(struct channel *channel);

/* Queues a message, and gives its body to fill in at once. */
void *channel_post(struct channel *channel, uint32_t type, uint64_t session, size_t size);

/* Takes the descriptor. It arrives no later than the next message that is posted. */
void channel_post_descriptor(struct channel *channel, int fd);

static inline size_t channel_queued(const struct channel *channel)
{
    return channel->out.length - channel->sent;
}

/* Each gives how many bytes it moved, or a negative errno value: -EPIPE if the other end has gone. */
int channel_send(struct channel *channel);
int channel_receive(struct channel *channel);

/* 1 with a message that is valid until the next receive, 0 if none is whole, -EMSGSIZE past the limit. */
int channel_next(struct channel *channel, struct message **ret);

/* The next descriptor that arrived, or -1. */
int channel_take_descriptor(struct channel *channel);
