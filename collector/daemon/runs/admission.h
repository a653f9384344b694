/* Deciding what becomes of a registration. */
#pragma once

#include "daemon/runs/waiting_list.h"
#include "daemon/system/event_choice.h"
#include "lib/model/registration.h"

struct admission_parts {
    const struct settings *settings;
    struct registry *registry;
    struct watches *watches;
    struct event_choice *events;
    struct health *health;
    struct waiting_list *waiting;
};

struct admission {
    enum registration_result result;
    struct run *run; /* the one in the registry, or NULL if none is */
};

/* For a refusal, `error` has the reason. */
struct admission admit(const struct admission_parts *parts, struct registration *registration,
                       struct error *error);
