/* One HTTP request and its answer, on a thread of its own. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/text/json_input.h"
#include "serve/clients.h"
#include "serve/token.h"

#include <microhttpd.h>

struct site {
    const char *socket;
    uint64_t timeout;
    uint64_t started;          /* on the monotonic clock */
    const struct token *token; /* NULL only if /metrics is open, and is all that is served */
    bool has_open_metrics;
    struct clients *clients;
    bool has_profiles;
    unsigned recordings_max;
    _Atomic unsigned recordings;
    _Atomic uint64_t healthy_until;
};

struct exchange {
    struct site *site;
    struct MHD_Connection *connection;
    struct buffer body;
    struct puller *puller; /* if it is a pull */
};

/* Fills the body, and gives the HTTP status. */
typedef unsigned page_handler(struct exchange *exchange);

/* Replaces the body with one line of printable text, and gives `status`. */
unsigned exchange_fail(struct exchange *exchange, unsigned status, const char *format, ...) PRINTF_LIKE(3, 4);

/* NULL if it is absent. */
const char *exchange_header(const struct exchange *exchange, const char *name);

/* The same for a parameter of the query. One that has no value, or holds a NUL, is "". */
const char *exchange_parameter(const struct exchange *exchange, const char *name);

typedef int item_reader(json_object *item, void *context, struct error *error);

/*
 * Closes the request's line, sends it to the collector, and passes on each item of the reply. It waits for
 * `duration` more than the timeout, and gives up when the HTTP client does.
 */
int exchange_ask(const struct exchange *exchange, struct buffer *request, uint64_t duration,
                 item_reader *take, void *context, struct error *error);
