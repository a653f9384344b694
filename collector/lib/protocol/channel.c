#include "lib/protocol/channel.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/protocol/packet.h"

#include <sys/socket.h>

#define READ_SIZE (256 * KIB)

/* An empty buffer that has grown past this gives its memory back. */
#define IDLE_BUFFER_MAX MIB

static size_t padded_size(size_t body_size)
{
    return sizeof(struct message) + roundup(body_size, sizeof(uint64_t));
}

static int pop_descriptor(struct descriptor_queue *queue)
{
    if (queue->count == 0)
        return -1;
    int fd = queue->fds[0];
    memmove(queue->fds, queue->fds + 1, --queue->count * sizeof fd);
    return fd;
}

static void close_descriptors(struct descriptor_queue *queue, size_t count)
{
    while (count-- > 0)
        close(pop_descriptor(queue));
}

void channel_release(struct channel *channel)
{
    close_fd(&channel->fd);
    buffer_release(&channel->in);
    buffer_release(&channel->out);
    close_descriptors(&channel->fds_in, channel->fds_in.count);
    close_descriptors(&channel->fds_out, channel->fds_out.count);
    free(channel->fds_in.fds);
    free(channel->fds_out.fds);
    *channel = (struct channel){ .fd = -1 };
}

void *channel_post(struct channel *channel, uint32_t type, uint64_t session, size_t size)
{
    size_t whole = padded_size(size);
    char *bytes = buffer_reserve(&channel->out, whole);
    memset(bytes + whole - sizeof(uint64_t), 0, sizeof(uint64_t));
    memcpy(bytes, &(struct message){ type, (uint32_t)size, session }, sizeof(struct message));
    buffer_commit(&channel->out, whole);
    return bytes + sizeof(struct message);
}

void channel_post_descriptor(struct channel *channel, int fd)
{
    *ARRAY_APPEND(channel->fds_out.fds, channel->fds_out.count) = fd;
}

/* Drops the used bytes once they are the greater part, so that each byte is moved about once. */
static void compact(struct buffer *buffer, size_t *used)
{
    size_t dropped = *used - *used % sizeof(uint64_t);
    if (dropped < buffer->length / 2)
        return;
    buffer_drop(buffer, dropped);
    *used -= dropped;
    if (buffer->length == 0 && buffer->capacity > IDLE_BUFFER_MAX)
        buffer_release(buffer);
}

int channel_send(struct channel *channel)
{
    size_t total = 0;
    while (channel_queued(channel) > 0) {
        /* While more descriptors wait than one packet takes, they must not fall behind their messages. */
        size_t fd_count = MIN(channel->fds_out.count, PACKET_DESCRIPTORS_MAX);
        size_t size = fd_count < channel->fds_out.count ? 1 : channel_queued(channel);
        ssize_t sent = packet_send(channel->fd, channel->out.data + channel->sent, size, channel->fds_out.fds,
                                   fd_count, MSG_DONTWAIT);
        if (sent == -EAGAIN)
            break;
        if (sent < 0)
            return (int)sent;
        close_descriptors(&channel->fds_out, fd_count);
        channel->sent += (size_t)sent;
        total += (size_t)sent;
    }
    channel->is_blocked = channel_queued(channel) > 0;
    if (total > 0)
        compact(&channel->out, &channel->sent);
    return (int)total;
}

int channel_receive(struct channel *channel)
{
    if (channel->read_at > 0)
        compact(&channel->in, &channel->read_at);

    int fds[PACKET_DESCRIPTORS_MAX];
    size_t fd_count = channel->takes_descriptors ? ARRAY_SIZE(fds) : 0;
    ssize_t size = packet_receive(channel->fd, buffer_reserve(&channel->in, READ_SIZE), READ_SIZE, fds,
                                  &fd_count, MSG_DONTWAIT);
    if (size <= 0)
        return size == -EAGAIN ? 0 : (int)size ?: -EPIPE;
    buffer_commit(&channel->in, (size_t)size);
    for (size_t i = 0; i < fd_count; i++)
        *ARRAY_APPEND(channel->fds_in.fds, channel->fds_in.count) = fds[i];
    return (int)size;
}

int channel_next(struct channel *channel, struct message **ret)
{
    size_t left = channel->in.length - channel->read_at;
    if (left < sizeof(struct message))
        return 0;
    struct message *message = (void *)(channel->in.data + channel->read_at);
    if (message->size > channel->message_max)
        return -EMSGSIZE;
    if (left < padded_size(message->size))
        return 0;
    channel->read_at += padded_size(message->size);
    *ret = message;
    return 1;
}

int channel_take_descriptor(struct channel *channel)
{
    return pop_descriptor(&channel->fds_in);
}
