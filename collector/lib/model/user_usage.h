/* How much of one thing each user holds. Root's part is not kept: no user's limit binds it. Starts zeroed. */
#pragma once

#include "lib/base/table.h"

#include <sys/types.h>

struct user_usage {
    struct table by_user;
    uint64_t of_all_users;
    uint64_t largest; /* 0 until it is asked for after a change */
};

void user_usage_release(struct user_usage *usage);
void user_usage_add(struct user_usage *usage, uid_t uid, uint64_t amount);
void user_usage_remove(struct user_usage *usage, uid_t uid, uint64_t amount);
uint64_t user_usage_of(const struct user_usage *usage, uid_t uid);

enum crowding {
    CROWDED_NOWHERE,
    CROWDED_HERE, /* something of this owner's must go */
    CROWDED_ELSEWHERE
};

/* `total` includes root's. A user may hold `each`; root may hold `most`, and so may all users together. */
enum crowding user_usage_crowding(struct user_usage *usage, uint64_t total, uid_t owner, uint64_t each,
                                  uint64_t most);
