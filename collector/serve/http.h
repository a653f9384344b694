/* The routes, and the threads that answer them. */
#pragma once

#include "serve/exchange.h"

/* Makes `site->clients` for the listening socket: it serves once clients_admit runs. NULL on failure. */
struct MHD_Daemon *http_start(struct site *site, int fd);
