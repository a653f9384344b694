/* Users' parts of what the host has a limit on. Root needs none, and always keeps a part of each. */
#pragma once

#include "daemon/config/settings.h"
#include "lib/kernel/descriptors.h"

enum user_resource {
    USER_CONTAINERS,
    USER_READERS,
    USER_PROFILES,
    USER_DESCRIPTORS,
    USER_RESOURCE_COUNT
};

struct user_limits;

struct user_limits *user_limits_new(const struct settings *settings, const struct descriptor_budget *budget);
void user_limits_free(struct user_limits *limits);

/* Fails unless the user may have that much more. */
int user_limits_check(const struct user_limits *limits, enum user_resource resource, uid_t uid, size_t amount,
                      struct error *error);

/* Something that a user holds. A zeroed one holds nothing. */
struct claim {
    struct user_usage *usage;
    uid_t uid;
    size_t amount;
};

/* For what is held already, whatever the limit. */
struct claim user_limits_record(struct user_limits *limits, enum user_resource resource, uid_t uid,
                                size_t amount);

/* Checks, and then records. */
int user_limits_claim(struct user_limits *limits, enum user_resource resource, uid_t uid, size_t amount,
                      struct claim *ret, struct error *error);
void claim_release(struct claim *claim);
