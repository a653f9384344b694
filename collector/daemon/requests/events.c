#include "daemon/requests/events.h"

#include "daemon/system/event_choice.h"
#include "events/event_walk.h"
#include "lib/base/memory.h"
#include "lib/loop/priorities.h"
#include "lib/text/json_output.h"

#include <fnmatch.h>

#define LISTING_CHUNK (64 * KIB)

struct event_listing {
    const struct events_parts *parts;
    uid_t caller;
    char *pattern;
    struct event_walk walk;
    struct name_list names;
    size_t next;
};

static void listing_free(void *state)
{
    struct event_listing *listing = state;
    free(listing->pattern);
    event_walk_release(&listing->walk);
    name_list_release(&listing->names);
    free(listing);
}

/* Intel's topdown events open only in a group that their PMU's `slots` leads. Gives its name if this one
 * does. */
static char *try_behind_slots(const struct event_listing *listing, const struct event *event)
{
    AUTO_FREE char *name = strchr(event->name, '/')
                               ? must_format("%.*s/slots/", (int)strcspn(event->name, "/"), event->name)
                               : must_strdup("slots");
    struct resolved_event resolved;
    struct error error;
    if (event_resolve(listing->walk.catalog, name, false, &resolved, &error) < 0)
        return NULL;
    struct event *leader = event_from_resolved(&resolved, "");
    int r = machine_try(event, leader);
    event_unref(leader);
    return r == 0 ? MOVE(name) : NULL;
}

static int try_name(const struct event_listing *listing, const char *name, enum event_kind *kind,
                    char **leader, struct error *error)
{
    struct resolved_event resolved;
    int r = event_resolve(listing->walk.catalog, name, false, &resolved, error);
    *kind = resolved.count > 0 ? resolved.kind : strchr(name, '/') ? EVENT_OTHER : EVENT_VENDOR;
    if (r < 0)
        return r;

    struct event *event = event_from_resolved(&resolved, "");
    r = machine_try(event, NULL);
    *leader = r == -EINVAL && event_needs_counter(event) ? try_behind_slots(listing, event) : NULL;
    r = *leader ? 0 : r;
    if (r < 0)
        machine_explain(listing->parts->machine, event, r, error);
    event_unref(event);
    return r;
}

static void put_event(const struct event_listing *listing, const char *name, struct buffer *out)
{
    struct event_policy policy = event_choice_policy(listing->parts->settings, listing->caller);
    enum event_kind kind = EVENT_TRACEPOINT;
    AUTO_FREE char *leader = NULL;
    struct error error;

    /* Trying a tracepoint would take an RCU period, and there are thousands. */
    bool tries = !listing->walk.at_tracepoints;
    int r = tries ? try_name(listing, name, &kind, &leader, &error) : 0;

    json_open_object(out, NULL);
    json_put_string(out, "type", "event");
    json_open_object(out, "event");
    json_put_string(out, "name", name);
    json_put_string(out, "kind", event_kind_names[kind]);
    json_put_string(out, "status", !tries ? "listed" : r == 0 ? "countable" : "unavailable");
    json_put_boolean(out, "allowed", event_policy_allows(&policy, name, kind));
    if (leader)
        json_put_string(out, "leader", leader);
    if (r < 0)
        json_put_string(out, "error", error.text);
    json_close_object(out);
    json_close_line(out);
}

static void finish(const struct event_listing *listing, struct connection *connection)
{
    struct warnings warnings = { 0 };
    if (listing->caller != 0)
        warnings_add(&warnings, FOR_ROOT_ALONE);
    else if (!listing->walk.tracepoints)
        warnings_add(&warnings, "%s", listing->walk.no_tracefs.text);
    if (!vendor_events_load())
        warnings_add(&warnings, "vendors' names need libpfm4, which is not installed");
    connection_done(connection, NULL, &warnings);
    warnings_release(&warnings);
}

static void produce(struct connection *connection, void *state)
{
    struct event_listing *listing = state;
    struct buffer *out = connection_output(connection);
    uint64_t deadline = clock_monotonic() + LOOP_SLICE;

    while (out->length < LISTING_CHUNK && clock_monotonic() < deadline) {
        if (listing->next < listing->names.count) {
            const char *name = listing->names.names[listing->next++];
            if (fnmatch(listing->pattern, name, FNM_CASEFOLD) == 0)
                put_event(listing, name, out);
            continue;
        }
        name_list_release(&listing->names);
        listing->next = 0;
        if (!event_walk_next(&listing->walk, &listing->names) ||
            (listing->walk.at_tracepoints && listing->caller != 0)) {
            finish(listing, connection);
            return;
        }
    }
}

int request_events(struct connection *connection, struct request *request, void *userdata,
                   struct error *error)
{
    AUTO_FREE char *pattern = NULL;
    if (json_object_object_get(request->body, "pattern")) {
        int r = request_text(request, "pattern", EVENT_NAME_MAX, &pattern, error);
        if (r < 0)
            return r;
    }

    struct event_listing *listing = NEW(struct event_listing);
    listing->parts = userdata;
    listing->caller = request->caller.uid;
    listing->pattern =
        pattern && strpbrk(pattern, "*?[") ? MOVE(pattern) : must_format("*%s*", pattern ?: "");
    listing->walk.catalog = event_catalog_of_host();
    connection_stream(connection, (struct reply_stream){ produce, listing_free, listing, NULL });
    return 0;
}
