/* One client: its request comes in, and the reply goes out as fast as the client reads. Nothing here waits.
 */
#pragma once

#include "lib/text/warnings.h"
#include "server/quota.h"
#include "server/request.h"

#include <systemd/sd-event.h>

struct connection;

/* The connections of one server, and what it wants to hear of them. */
struct connections {
    sd_event *loop;
    TAILQ_HEAD(, connection) list;
    size_t count;
    struct size_limits limits;
    struct quota quota;
    /* Answers by connection_done or connection_stream, or fails. */
    int (*on_request)(struct connection *connection, struct request *request, void *userdata,
                      struct error *error);
    void (*on_unreadable)(uid_t uid, const struct error *error, void *userdata);
    void *userdata;
};

/* Takes the descriptor, and serves the request at once if it is there. A `refusal` is sent in its place. */
void connection_open(struct connections *connections, int fd, struct caller caller,
                     const struct error *refusal);
void connections_close_all(struct connections *connections);

/* Makes room by closing the connection that has waited longest for its request, a user's before root's. */
bool connections_drop_idle(struct connections *connections);

/* Add the reply's item lines here. */
struct buffer *connection_output(struct connection *connection);

/* Closes the reply. `result` and `warnings` may be NULL. Gives false if the client has gone. */
bool connection_done(struct connection *connection, const char *result, const struct warnings *warnings);
void connection_fail(struct connection *connection, const struct error *error);

/* A reply that is too long to make at once. */
struct reply_stream {
    /* Called whenever all output is sent, until it has closed the reply. It keeps to a LOOP_SLICE. */
    void (*produce)(struct connection *connection, void *state);
    void (*release)(void *state);
    void *state;
    /* Set for a reply that waits for things to happen. It is called if the client sends one more byte. */
    void (*stop)(void *state);
};

void connection_stream(struct connection *connection, struct reply_stream stream);

/* For a reply that waits: has the output sent, and `produce` called after that. */
void connection_wake(struct connection *connection);

/* Adds a `warning` item. */
void connection_warn(struct connection *connection, const char *text);
