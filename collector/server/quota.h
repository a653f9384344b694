/* What users may take of the socket: connections, and requests for each second. Nothing here binds root. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/user_usage.h"

/* Set the first three, and zero the rest. */
struct quota {
    uint64_t connections_each;
    uint64_t connections_all;
    uint64_t requests_each;

    struct user_usage connections;
    struct table paid_until; /* by uid: when its requests so far would be done at the allowed rate */
    uint64_t all_paid_until;
    uint64_t swept;
    struct pending_close *closes;
    size_t close_count;
};

/* Closes that still hang are left behind. */
void quota_release(struct quota *quota);

/* Closes what a user sent, which may hang for as long as that user likes. Until then it counts as a
 * connection. */
void quota_async_close(struct quota *quota, uid_t sender, const int *fds, size_t count);

/* For a new connection. It charges one request. */
int quota_admit(struct quota *quota, uid_t uid, struct error *error);

/* Each millisecond of the loop's time counts as one more request, so that costly ones gain nothing. */
void quota_charge_time(struct quota *quota, uid_t uid, uint64_t cpu_time);

/* Before more is done for a connection that was admitted earlier. */
int quota_check_admitted(const struct quota *quota, uid_t uid, struct error *error);
