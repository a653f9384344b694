/* One request: its bytes and descriptors as they arrive, and then its checked envelope. */
#pragma once

#include "lib/model/caller.h"
#include "lib/protocol/protocol.h"
#include "lib/protocol/size_limits.h"
#include "lib/text/json_input.h"

/* One more than the limit shows that it is passed. */
#define REQUEST_DESCRIPTORS_ROOM (PROTOCOL_DESCRIPTORS_MAX + 1)

struct request {
    struct caller caller;
    struct size_limits limits;
    struct buffer input;
    int fds[REQUEST_DESCRIPTORS_ROOM];
    size_t fd_count;
    bool needs_async_close; /* a user sent a descriptor that may hang when it is closed */
    json_object *body;      /* once it is parsed */
    const char *name;
};

void request_release(struct request *request);

/* Reads what is there. Gives 1 once the line is whole, 0 if more is to come, and -ENODATA if nothing ever
 * came. */
int request_receive(struct request *request, int socket_fd, struct error *error);

/* Parses the line, and checks its version and that it names each of its descriptors. */
int request_parse(struct request *request, struct error *error);

/* Hands over the descriptor of that name, or gives -1. */
int request_take_descriptor(struct request *request, const char *name);

/* A member that must be there: a string of 1 to `limit` bytes. Gives a copy in valid UTF-8, to free. */
int request_text(const struct request *request, const char *key, size_t limit, char **ret,
                 struct error *error);
