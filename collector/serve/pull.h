/* All containers' samples since the client's last pull: docs/reference/serve.md. */
#pragma once

#include "serve/exchange.h"

/* A first pull reaches back by `seconds`. It may set the exchange's puller, which pull_finish must get. */
unsigned pull_answer(struct exchange *exchange, uint64_t seconds);

/* Once the answer is written, or has failed. The puller advances only if the client took all of it. */
void pull_finish(struct puller *puller, struct MHD_Connection *connection, bool is_written);
