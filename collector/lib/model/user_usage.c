#include "lib/model/user_usage.h"

#include "lib/base/memory.h"

#include <stdbool.h>
#include <stdlib.h>

void user_usage_release(struct user_usage *usage)
{
    table_release(&usage->by_user, free);
    *usage = (struct user_usage){ 0 };
}

void user_usage_add(struct user_usage *usage, uid_t uid, uint64_t amount)
{
    if (uid == 0 || amount == 0)
        return;
    uint64_t *held = table_get_number(&usage->by_user, uid);
    if (!held) {
        held = NEW(uint64_t);
        table_put_number(&usage->by_user, uid, held);
    }
    *held += amount;
    usage->of_all_users += amount;
    usage->largest = 0;
}

void user_usage_remove(struct user_usage *usage, uid_t uid, uint64_t amount)
{
    uint64_t *held = table_get_number(&usage->by_user, uid);
    if (!held)
        return;
    *held -= amount;
    usage->of_all_users -= amount;
    usage->largest = 0;
    if (*held == 0)
        free(table_remove_number(&usage->by_user, uid));
}

uint64_t user_usage_of(const struct user_usage *usage, uid_t uid)
{
    const uint64_t *held = table_get_number(&usage->by_user, uid);
    return held ? *held : 0;
}

static uint64_t largest(struct user_usage *usage)
{
    struct table_cursor cursor = { 0 };
    if (usage->largest == 0)
        for (const uint64_t *held; (held = table_next(&usage->by_user, &cursor));)
            usage->largest = MAX(usage->largest, *held);
    return usage->largest;
}

enum crowding user_usage_crowding(struct user_usage *usage, uint64_t total, uid_t owner, uint64_t each,
                                  uint64_t most)
{
    bool root_is_over = total - usage->of_all_users > most;
    bool users_are_over = usage->of_all_users > most;
    if (owner == 0 ? root_is_over : users_are_over || user_usage_of(usage, owner) > each)
        return CROWDED_HERE;
    return root_is_over || users_are_over || largest(usage) > each ? CROWDED_ELSEWHERE : CROWDED_NOWHERE;
}
