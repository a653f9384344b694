#include "daemon/requests/registration.h"

#include "daemon/requests/list.h"
#include "lib/base/log.h"
#include "server/messages.h"

int request_register(struct connection *connection, struct request *request, void *userdata,
                     struct error *error)
{
    const struct registration_parts *parts = userdata;
    AUTO_REGISTRATION struct registration registration = REGISTRATION_EMPTY;
    int r = message_read_register(request, &registration, error);
    if (r < 0)
        return r;

    struct run *described = registration.run;
    if (registration.command_hash)
        command_key_digest(&parts->command_key, described->container->uid, registration.command_hash,
                           described->command.digest);
    struct admission admission = admit(&parts->admission, &registration, error);
    /* A recheck counts only if it made a run, which then is the registry's. */
    bool is_news = !registration.is_recheck || !registration.run;
    if (admission.result == REGISTRATION_REFUSED) {
        parts->admission.health->registrations[REGISTRATION_REFUSED] += is_news;
        return -EPERM;
    }

    const char *result = admission.result == REGISTRATION_KNOWN     ? "known"
                         : admission.result == REGISTRATION_IGNORED ? "ignored"
                                                                    : "counting";
    /* A hook that can still be answered still holds its container, and the counters are open by now. */
    if (!connection_done(connection, result, &described->warnings) &&
        admission.result == REGISTRATION_COUNTED) {
        watch_note_late_start(watches_find_serial(parts->admission.watches, admission.run->serial));
        admission.result = REGISTRATION_LATE;
    }
    parts->admission.health->registrations[admission.result] += is_news;
    if (admission.result == REGISTRATION_LATE)
        log_warning_about(LOG_CONTAINER(described->container),
                          "%s started before its counters were open, and is marked late-start",
                          described->container->name);
    history_feed_if_behind(parts->history);
    return 0;
}

int request_finish(struct connection *connection, struct request *request, void *userdata,
                   struct error *error)
{
    const struct registration_parts *parts = userdata;
    AUTO_FREE char *id = NULL;
    int r = request_text(request, "id", PROTOCOL_ID_MAX, &id, error);
    if (r < 0)
        return r;

    /* Nothing else is served before the reads below, so the runtime need not wait for them. */
    connection_done(connection, NULL, NULL);
    FOREACH_WATCH_WITH_ID(watch, parts->admission.watches, id)
        if (caller_sees(request->caller, watch->run->container->uid))
            watches_end_if_over(parts->admission.watches, watch);
    return 0;
}

static struct watch *find_added(struct watches *watches, const char *name, uid_t owner)
{
    FOREACH_WATCH_WITH_ID(watch, watches, name)
        if (watch->run->origin == ORIGIN_ADD && watch->run->container->uid == owner &&
            !watches_end_if_over(watches, watch))
            return watch;
    return NULL;
}

int request_add(struct connection *connection, struct request *request, void *userdata, struct error *error)
{
    const struct registration_parts *parts = userdata;
    AUTO_REGISTRATION struct registration registration = REGISTRATION_EMPTY;
    int r = message_read_add(request, &registration, error);
    if (r < 0)
        return r;

    const struct container *container = registration.run->container;
    const struct watch *namesake = find_added(parts->admission.watches, container->id, request->caller.uid);
    if (namesake && namesake->run->container->cgroup_id != container->cgroup_id)
        return FAIL(error, -EEXIST,
                    "%s is already the name of %.512s: remove that first, or choose another name",
                    container->id, namesake->run->container->cgroup_path);

    struct admission admission = admit(&parts->admission, &registration, error);
    parts->admission.health->registrations[admission.result]++;
    if (admission.result == REGISTRATION_REFUSED) {
        error_prefix(error, "cannot add %s", container->id);
        return -EPERM;
    }
    watches_refresh(parts->admission.watches, admission.run);
    reply_with_run(connection, admission.run, request->caller);

    struct warnings warnings = { 0 };
    if (admission.result == REGISTRATION_KNOWN)
        warnings_add(&warnings,
                     "it was added before, and keeps its events, image and labels: to change those, "
                     "remove it first");
    connection_done(connection, NULL, &warnings);
    warnings_release(&warnings);
    history_feed_if_behind(parts->history);
    return 0;
}

int request_remove(struct connection *connection, struct request *request, void *userdata,
                   struct error *error)
{
    const struct registration_parts *parts = userdata;
    AUTO_FREE char *name = NULL;
    int r = request_text(request, "name", PROTOCOL_ID_MAX, &name, error);
    if (r < 0)
        return r;

    struct watch *watch = find_added(parts->admission.watches, name, request->caller.uid);
    if (!watch)
        return FAIL(
            error, -ENOENT,
            "no cgroup that was added as '%s' is being counted; `ociperf ls` lists those that are, and a "
            "container is counted until it ends",
            name);

    const struct run *run = watch->run;
    watches_end(parts->admission.watches, watch);
    reply_with_run(connection, run, request->caller);
    connection_done(connection, NULL, NULL);
    return 0;
}
