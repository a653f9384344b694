/* The `metrics` request: the textfile's series, through the socket. Its userdata is the writer. */
#pragma once

#include "server/server.h"

request_handler request_metrics;
