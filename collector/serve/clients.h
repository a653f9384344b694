/*
 * Which clients get one of the HTTP server's threads. A client waits without one until its request is whole,
 * and one that is slow to take its answer gives way to the next. So slow clients cannot keep others out.
 */
#pragma once

#include <microhttpd.h>
#include <stdbool.h>

#define CLIENT_IDLE_SECONDS 10U
#define CLIENT_HEADERS_MAX (32 * KIB)

struct clients;

/* NULL with errno on failure. `places` is how many are served at once. */
struct clients *clients_new(int listening_fd, unsigned places);

/* After the daemon has stopped. */
void clients_free(struct clients *clients);

/* Accepts clients and hands them to the daemon, until `stop_fd` can be read. */
void clients_admit(struct clients *clients, struct MHD_Daemon *daemon, int stop_fd);

/* From the daemon's threads. While an answer is being made, its client keeps its place. */
void clients_note_answering(struct clients *clients, struct MHD_Connection *connection, bool is_answering);
void clients_note_closed(struct clients *clients, struct MHD_Connection *connection);
