/* The collector's socket: accepts clients, checks who they are, and gives each request to its handler. */
#pragma once

#include "server/connection.h"

/* Whose runs a request reaches. Handlers learn it from the request's caller, and decide nothing themselves.
 */
enum request_reach {
    REACH_OWN,     /* the caller's; for root, all */
    REACH_READABLE /* it changes no run, so for the reader-group too it reaches all */
};

/* One that fails with -EBADMSG says that the request was malformed, which is logged and counted. */
typedef int request_handler(struct connection *connection, struct request *request, void *userdata,
                            struct error *error);

struct request_type {
    const char *name;
    request_handler *handle;
    enum request_reach reach;
    void *userdata;
};

struct server_options {
    const char *path;
    int activated_fd; /* it listens at `path` already, and its file is not the server's to remove; or -1 */
    int activated_root_fd; /* the same for root's socket */
    size_t connections_max;
    uint64_t user_connections_max;
    uint64_t user_requests_max; /* for each second */
    struct size_limits limits;
    gid_t reader_group;
};

struct server;

int server_start(sd_event *loop, const struct server_options *options, struct server **ret,
                 struct error *error);
void server_free(struct server *server);

/* Takes over the limits and the reader-group, for the connections that come from now on. */
void server_set_limits(struct server *server, const struct server_options *options);

/* Listens anew where a socket's file is gone, and then gives 1. Fails if the common one cannot be made. */
int server_repair(struct server *server, struct error *error);

/* Why root has no socket, or NULL. */
const char *server_root_fault(const struct server *server);

/* Whether a socket of its own has replaced the activated one. */
bool server_lost_activation(const struct server *server);

/* Before the loop runs. It copies the table. */
void server_route(struct server *server, const struct request_type *types, size_t count);

uint64_t server_rejected_requests(const struct server *server);
