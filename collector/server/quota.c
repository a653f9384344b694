#include "server/quota.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/loop/async_close.h"

#include <stdlib.h>
#include <string.h>

/* So many seconds' requests may come at once. */
#define BURST (5 * SECOND)

/* One person may have thousands of subordinate uids, so all users together are limited too. */
#define ALL_USERS_FACTOR 4

/* In requests. Admission itself may take a user past the limit, which must not undo it. */
#define ADMITTED_GRACE 16

struct account {
    uid_t uid;
    uint64_t paid_until;
};

struct pending_close {
    pthread_t thread;
    uid_t sender;
};

void quota_release(struct quota *quota)
{
    while (quota->close_count > 0)
        pthread_detach(quota->closes[--quota->close_count].thread);
    free(quota->closes);
    user_usage_release(&quota->connections);
    table_release(&quota->paid_until, free);
}

void quota_async_close(struct quota *quota, uid_t sender, const int *fds, size_t count)
{
    /* If they must stay open, the charge stays too. */
    user_usage_add(&quota->connections, sender, 1);
    pthread_t thread;
    int r = async_close(fds, count, &thread);
    if (r < 0)
        log_error("descriptors from uid %u stay open, for lack of a thread: %s", sender, strerror(-r));
    else
        *ARRAY_APPEND(quota->closes, quota->close_count) = (struct pending_close){ thread, sender };
}

static void reap_closes(struct quota *quota)
{
    for (size_t i = quota->close_count; i-- > 0;) {
        if (pthread_tryjoin_np(quota->closes[i].thread, NULL) == 0) {
            user_usage_remove(&quota->connections, quota->closes[i].sender, 1);
            quota->closes[i] = quota->closes[--quota->close_count];
        }
    }
}

static void sweep(struct quota *quota, uint64_t now)
{
    if (now < quota->swept + BURST)
        return;
    quota->swept = now;
    struct table_cursor cursor = { 0 };
    for (const struct account *account; (account = table_next(&quota->paid_until, &cursor));)
        if (account->paid_until <= now)
            free(table_remove_number(&quota->paid_until, account->uid));
}

static void charge(struct quota *quota, uid_t uid, uint64_t cost)
{
    uint64_t now = clock_monotonic();
    sweep(quota, now);
    struct account *account = table_get_number(&quota->paid_until, uid);
    if (!account) {
        account = NEW(struct account);
        account->uid = uid;
        table_put_number(&quota->paid_until, uid, account);
    }
    account->paid_until = MAX(account->paid_until, now) + cost;
    quota->all_paid_until = MAX(quota->all_paid_until, now) + cost / ALL_USERS_FACTOR;
}

void quota_charge_time(struct quota *quota, uid_t uid, uint64_t cpu_time)
{
    if (uid != 0)
        charge(quota, uid, cpu_time * (SECOND / MILLISECOND) / quota->requests_each);
}

static int check_rate(const struct quota *quota, uid_t uid, uint64_t grace, struct error *error)
{
    const struct account *account = table_get_number(&quota->paid_until, uid);
    uint64_t horizon = clock_monotonic() + BURST + grace * SECOND / quota->requests_each;
    if (account && account->paid_until > horizon)
        return FAIL(
            error, -EBUSY,
            "uid %u is past its limit of %ju requests a second: slow down, or raise max-user-requests", uid,
            (uintmax_t)quota->requests_each);
    if (quota->all_paid_until > horizon)
        return FAIL(error, -EBUSY,
                    "users together are past their limit of %ju requests a second: try again, or "
                    "raise max-user-requests",
                    (uintmax_t)quota->requests_each * ALL_USERS_FACTOR);
    return 0;
}

int quota_check_admitted(const struct quota *quota, uid_t uid, struct error *error)
{
    return uid == 0 ? 0 : check_rate(quota, uid, ADMITTED_GRACE, error);
}

int quota_admit(struct quota *quota, uid_t uid, struct error *error)
{
    reap_closes(quota);
    if (uid == 0)
        return 0;
    uint64_t held = user_usage_of(&quota->connections, uid);
    if (held >= quota->connections_each)
        return FAIL(error, -EBUSY,
                    "uid %u has its limit of %ju connections: close one, or raise max-user-connections", uid,
                    (uintmax_t)quota->connections_each);
    if (held >= quota->connections_all * 3 / 4)
        return FAIL(error, -EBUSY,
                    "uid %u has %ju connections, and the rest are other users': close one, or raise the "
                    "collector's limit (LimitNOFILE, ulimit -n)",
                    uid, (uintmax_t)held);
    if (quota->connections.of_all_users >= quota->connections_all)
        return FAIL(error, -EBUSY,
                    "users together have their limit of %ju connections: try again, or raise the collector's "
                    "limit (LimitNOFILE, ulimit -n)",
                    (uintmax_t)quota->connections_all);
    int r = check_rate(quota, uid, 0, error);
    if (r == 0)
        charge(quota, uid, SECOND / quota->requests_each);
    return r;
}
