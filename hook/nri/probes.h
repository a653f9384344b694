/* The kubelet's HTTP probes. The plugin is as good as root, so it looks at nothing but the path's name. */
#pragma once

#include "lib/protocol/address.h"

#include <stdbool.h>

/* Gives the socket. */
int probes_listen(union address *address, struct error *error);

/* Answers one client, and never waits for it. /readyz needs `is_ready`; /healthz only this call. */
void probes_answer(int listener, bool is_ready);
