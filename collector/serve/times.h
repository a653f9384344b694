/* The parameters `since` and `until`. */
#pragma once

#include "serve/exchange.h"

/* On the wall clock, with 0 for one that is absent or empty. Neither is in the future. */
struct times {
    uint64_t since, until;
};

/* Gives MHD_HTTP_OK, or fails the exchange. */
unsigned times_read(struct exchange *exchange, uint64_t now, struct times *ret);

/* As `from` and `until`. */
void times_put(struct buffer *request, struct times times);
