/* The asking end of the collector's socket. No call outlasts its deadline, which is on the monotonic clock.
 */
#pragma once

#include "lib/base/cleanup.h"
#include "lib/protocol/protocol.h"
#include "lib/text/json_input.h"

struct client;

/* Connects, and sends one request with its descriptors. */
int client_ask(const char *socket_path, const struct buffer *request, const int *fds, size_t fd_count,
               uint64_t deadline, struct client **ret, struct error *error);
void client_free(struct client *client);
DEFINE_AUTO(client, client_free)

/*
 * Reads the reply's next line. Gives 1 with an item, or 0 with the closing `done` line. An `error` line gives
 * -EREMOTEIO with the collector's words. After -ETIMEDOUT it may be called again.
 */
int client_next(struct client *client, uint64_t deadline, json_object **ret, struct error *error);

/* The two halves of client_next, for a caller that need not parse every line. */
int client_next_line(struct client *client, uint64_t deadline, struct error *error);
int client_parse_line(const struct client *client, json_object **ret, struct error *error);

/* The text of the line that client_next gave last, without its newline. */
const char *client_line(const struct client *client);

/* To poll, once client_next has given -ETIMEDOUT. */
int client_fd(const struct client *client);
