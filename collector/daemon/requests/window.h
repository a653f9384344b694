/*
 * The `window` request: a running run's numbers over the coming seconds. For any other run it is `stat`. Its
 * userdata is a struct history_parts.
 */
#pragma once

#include "server/server.h"

request_handler request_window;
