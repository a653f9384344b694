#include "daemon/system/user_limits.h"

#include "lib/base/memory.h"
#include "lib/model/user_usage.h"

#include <stdlib.h>

struct user_limits {
    const struct settings *settings;
    const struct descriptor_budget *budget;
    struct user_usage usage[USER_RESOURCE_COUNT];
};

struct user_limits *user_limits_new(const struct settings *settings, const struct descriptor_budget *budget)
{
    struct user_limits *limits = NEW(struct user_limits);
    *limits = (struct user_limits){ .settings = settings, .budget = budget };
    return limits;
}

void user_limits_free(struct user_limits *limits)
{
    for (size_t i = 0; i < USER_RESOURCE_COUNT; i++)
        user_usage_release(&limits->usage[i]);
    free(limits);
}

/* The settings are max-user-THINGS and max-THINGS. */
static int check_one_more(const char *things, const struct user_usage *usage, uid_t uid, uint64_t each,
                          uint64_t host_wide, struct error *error)
{
    if (user_usage_of(usage, uid) >= each)
        return FAIL(error, -EDQUOT, "uid %u has its limit of %ju %s: stop one, or raise max-user-%s", uid,
                    (uintmax_t)each, things, things);
    uint64_t share = host_wide * 3 / 4;
    if (usage->of_all_users >= share)
        return FAIL(error, -EDQUOT,
                    "users together have their limit of %ju %s, as a quarter is root's: raise max-%s",
                    (uintmax_t)share, things, things);
    return 0;
}

static int check_descriptors(const struct user_limits *limits, uid_t uid, size_t wanted, struct error *error)
{
    const struct user_usage *usage = &limits->usage[USER_DESCRIPTORS];
    uint64_t budget = limits->budget->limit, own = user_usage_of(usage, uid);
    uint64_t each = budget * limits->settings->max_user_descriptors / 100;
    if (own + wanted > each)
        return FAIL(
            error, -EDQUOT,
            "it needs %zu descriptors, and uid %u uses %ju of its limit of %ju: count fewer events, or "
            "raise max-user-descriptors or the collector's limit (LimitNOFILE, ulimit -n)",
            wanted, uid, (uintmax_t)own, (uintmax_t)each);
    if (usage->of_all_users + wanted > budget / 2)
        return FAIL(error, -EDQUOT,
                    "users together have their limit of %ju descriptors: raise the collector's limit "
                    "(LimitNOFILE, ulimit -n)",
                    (uintmax_t)budget / 2);
    return 0;
}

int user_limits_check(const struct user_limits *limits, enum user_resource resource, uid_t uid, size_t amount,
                      struct error *error)
{
    const struct settings *settings = limits->settings;
    const struct user_usage *usage = &limits->usage[resource];
    if (uid == 0)
        return 0;
    if (resource == USER_CONTAINERS)
        return check_one_more("containers", usage, uid, settings->max_user_containers,
                              settings->max_containers, error);
    if (resource == USER_READERS)
        return check_one_more("readers", usage, uid, settings->max_user_readers, settings->max_readers,
                              error);
    if (resource == USER_PROFILES)
        return check_one_more("profiles", usage, uid, settings->max_user_profiles, settings->max_profiles,
                              error);
    return check_descriptors(limits, uid, amount, error);
}

struct claim user_limits_record(struct user_limits *limits, enum user_resource resource, uid_t uid,
                                size_t amount)
{
    user_usage_add(&limits->usage[resource], uid, amount);
    return (struct claim){ &limits->usage[resource], uid, amount };
}

int user_limits_claim(struct user_limits *limits, enum user_resource resource, uid_t uid, size_t amount,
                      struct claim *ret, struct error *error)
{
    int r = user_limits_check(limits, resource, uid, amount, error);
    if (r == 0)
        *ret = user_limits_record(limits, resource, uid, amount);
    return r;
}

void claim_release(struct claim *claim)
{
    if (claim->usage)
        user_usage_remove(claim->usage, claim->uid, claim->amount);
    *claim = (struct claim){ 0 };
}
