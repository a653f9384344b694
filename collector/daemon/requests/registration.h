/* The requests that start and end runs. Their userdata is a struct registration_parts. */
#pragma once

#include "daemon/runs/admission.h"
#include "daemon/runs/history_feed.h"
#include "server/server.h"
#include "storage/command_key.h"

struct registration_parts {
    struct admission_parts admission;
    struct history_feed *history;
    struct command_key command_key;
};

request_handler request_register, request_finish, request_add, request_remove;
