#include "nri/ttrpc.h"

#include "lib/base/cursor.h"

#include <endian.h>

/* A frame has a connection and a length. The frames of one connection make up a stream of messages. */
#define FRAME_HEADER_SIZE 8

/* A message has a length, a stream, a type and flags. */
#define MESSAGE_HEADER_SIZE 10

/* The runtime reads each frame whole into a buffer of this size. A larger one fails its container. */
#define SENT_FRAME_MAX (4 * KIB)

void ttrpc_reader_release(struct ttrpc_reader *reader)
{
    buffer_release(&reader->input);
    for (size_t i = 0; i < ARRAY_SIZE(reader->connections); i++)
        buffer_release(&reader->connections[i]);
}

static int take_message(struct buffer *received, struct ttrpc_message *ret, struct error *error)
{
    struct cursor cursor = cursor_make(received->data, received->length);
    uint32_t length = be32toh(cursor_u32(&cursor));
    uint32_t stream = be32toh(cursor_u32(&cursor));
    uint8_t type = cursor_u8(&cursor);
    cursor_u8(&cursor);
    if (length > TTRPC_MESSAGE_MAX)
        return FAIL(error, -EBADMSG, "a message has %u bytes, more than ttrpc allows", length);
    const void *body = cursor_bytes(&cursor, length);
    if (cursor.failed)
        return 0;

    *ret = (struct ttrpc_message){ .stream = stream, .type = type };
    buffer_add(&ret->body, body, length);
    buffer_drop(received, MESSAGE_HEADER_SIZE + (size_t)length);
    return 1;
}

static int take_frame(struct ttrpc_reader *reader, struct error *error)
{
    if (reader->input.length < FRAME_HEADER_SIZE)
        return 0;
    struct cursor cursor = cursor_make(reader->input.data, reader->input.length);
    uint32_t connection = be32toh(cursor_u32(&cursor));
    uint32_t length = be32toh(cursor_u32(&cursor));
    if (length > MESSAGE_HEADER_SIZE + TTRPC_MESSAGE_MAX)
        return FAIL(error, -EBADMSG, "a frame has %u bytes, more than NRI allows", length);
    const void *payload = cursor_bytes(&cursor, length);
    if (cursor.failed)
        return 0;

    /* NRI's own reader skips a connection that it has not opened, too. */
    if (connection == TTRPC_PLUGIN || connection == TTRPC_RUNTIME)
        buffer_add(&reader->connections[connection - 1], payload, length);
    buffer_drop(&reader->input, FRAME_HEADER_SIZE + (size_t)length);
    return 1;
}

int ttrpc_read(struct ttrpc_reader *reader, struct ttrpc_message *ret, struct error *error)
{
    for (;;) {
        for (enum ttrpc_connection each = TTRPC_PLUGIN; each <= TTRPC_RUNTIME; each++) {
            int r = take_message(&reader->connections[each - 1], ret, error);
            if (r > 0)
                ret->connection = each;
            if (r != 0)
                return r;
        }
        int r = take_frame(reader, error);
        if (r <= 0)
            return r;
    }
}

static void add_number(struct buffer *out, size_t number)
{
    uint32_t bytes = htobe32((uint32_t)number);
    buffer_add(out, &bytes, sizeof bytes);
}

void ttrpc_write(const struct ttrpc_message *message, struct buffer *out)
{
    AUTO_BUFFER struct buffer whole = { 0 };
    add_number(&whole, message->body.length);
    add_number(&whole, message->stream);
    buffer_add_char(&whole, (char)message->type);
    buffer_add_char(&whole, 0);
    buffer_add(&whole, message->body.data, message->body.length);

    for (size_t at = 0; at < whole.length; at += SENT_FRAME_MAX) {
        size_t length = MIN(whole.length - at, SENT_FRAME_MAX);
        add_number(out, message->connection);
        add_number(out, length);
        buffer_add(out, whole.data + at, length);
    }
}
