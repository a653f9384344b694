/* ttrpc's messages, on the two connections that NRI multiplexes over one socket. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"

#define TTRPC_MESSAGE_MAX (4 * MIB)

/* The runtime calls the plugin on the first, and answers its calls on the second. */
enum ttrpc_connection {
    TTRPC_PLUGIN = 1,
    TTRPC_RUNTIME = 2
};
enum ttrpc_type {
    TTRPC_REQUEST = 1,
    TTRPC_RESPONSE = 2
};

struct ttrpc_message {
    enum ttrpc_connection connection;
    uint32_t stream;
    uint8_t type;
    struct buffer body;
};

/* A zeroed struct is empty. */
struct ttrpc_reader {
    struct buffer input; /* add what the socket gives */
    struct buffer connections[TTRPC_RUNTIME];
};

void ttrpc_reader_release(struct ttrpc_reader *reader);

/* Gives 1 and a message whose body is to be released, or 0 if none is whole yet. */
int ttrpc_read(struct ttrpc_reader *reader, struct ttrpc_message *ret, struct error *error);

void ttrpc_write(const struct ttrpc_message *message, struct buffer *out);
