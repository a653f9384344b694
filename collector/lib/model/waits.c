#include "lib/model/waits.h"

#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/protocol/protocol.h"
#include "lib/text/json_input.h"
#include "lib/text/json_output.h"

/* So many stay for their time in the whole run. The others make room for whoever is in its way now. */
#define NEIGHBOURS_KEPT (NEIGHBOURS_MAX / 2)

void waits_release(struct waits *waits)
{
    for (size_t i = 0; i < waits->neighbour_count; i++)
        container_unref(waits->neighbours[i].container);
    free(waits->neighbours);
    *waits = (struct waits){ 0 };
}

struct waits waits_copy(const struct waits *waits)
{
    struct waits copy = { .for_self = waits->for_self, .for_host = waits->for_host };
    for (size_t i = 0; i < waits->neighbour_count; i++)
        container_ref(
            (*ARRAY_APPEND(copy.neighbours, copy.neighbour_count) = waits->neighbours[i]).container);
    return copy;
}

/* The runs of one container are one neighbour. */
static struct neighbour *find(const struct waits *waits, const struct container *container)
{
    for (size_t i = 0; i < waits->neighbour_count; i++) {
        const struct container *known = waits->neighbours[i].container;
        if (known->uid == container->uid && text_equal(known->id, container->id))
            return &waits->neighbours[i];
    }
    return NULL;
}

/* It counts half after a minute. */
static double recent_time(const struct neighbour *neighbour, uint64_t now)
{
    return neighbour->recent_time / (1 + (double)(now - neighbour->last_seen) / MINUTE);
}

static int longest_first(const void *left, const void *right)
{
    const struct neighbour *a = left, *b = right;
    return (a->time < b->time) - (a->time > b->time);
}

static struct neighbour *make_room(struct waits *waits, uint64_t now)
{
    struct neighbour *least;
    if (waits->neighbour_count < NEIGHBOURS_MAX) {
        least = ARRAY_APPEND(waits->neighbours, waits->neighbour_count);
    } else {
        qsort(waits->neighbours, NEIGHBOURS_MAX, sizeof *least, longest_first);
        least = waits->neighbours + NEIGHBOURS_KEPT;
        for (struct neighbour *each = least + 1; each < waits->neighbours + NEIGHBOURS_MAX; each++)
            if (recent_time(each, now) < recent_time(least, now))
                least = each;
        container_unref(least->container);
    }
    *least = (struct neighbour){ .first_seen = now };
    return least;
}

void waits_blame(struct waits *waits, struct container *container, uint64_t time)
{
    uint64_t now = clock_monotonic();
    struct neighbour *neighbour = find(waits, container) ?: make_room(waits, now);
    container_ref(container);
    container_unref(neighbour->container);
    *neighbour = (struct neighbour){ container, neighbour->time + time,
                                     recent_time(neighbour, now) + (double)time, neighbour->first_seen, now };
}

void waits_subtract(struct waits *waits, const struct waits *earlier)
{
    waits->for_self -= MIN(waits->for_self, earlier->for_self);
    waits->for_host -= MIN(waits->for_host, earlier->for_host);
    for (size_t i = 0; i < earlier->neighbour_count; i++) {
        struct neighbour *same = find(waits, earlier->neighbours[i].container);
        if (same && same->first_seen == earlier->neighbours[i].first_seen) /* else it has begun anew */
            same->time -= MIN(same->time, earlier->neighbours[i].time);
    }
}

struct share {
    const char *kind;
    const struct container *container;
    uint64_t time;
};

static int worst_first(const void *left, const void *right)
{
    const struct share *a = left, *b = right;
    return (a->time < b->time) - (a->time > b->time);
}

void waits_put_json(const struct waits *waits, uint64_t total, struct caller viewer, struct buffer *out)
{
    struct share shares[NEIGHBOURS_MAX + 3] = { { "self", NULL, waits->for_self },
                                                { "host", NULL, waits->for_host } };
    size_t count = 2;
    for (const struct neighbour *each = waits->neighbours;
         each && each < waits->neighbours + waits->neighbour_count; each++)
        if (caller_sees(viewer, each->container->uid))
            shares[count++] = (struct share){ "container", each->container, each->time };
    for (size_t i = 0; i < count; i++)
        total -= MIN(total, shares[i].time);
    shares[count++] = (struct share){ "other", NULL, total };
    qsort(shares, count, sizeof *shares, worst_first);

    json_open_array(out, "delayed_by");
    for (size_t i = 0; i < count && shares[i].time > 0; i++) {
        json_open_object(out, NULL);
        json_put_string(out, "kind", shares[i].kind);
        if (shares[i].container) {
            json_put_string(out, "id", shares[i].container->id);
            json_put_string(out, "name", shares[i].container->name);
            json_put_unsigned(out, "uid", shares[i].container->uid);
            pod_put_json(shares[i].container, out);
        }
        json_put_seconds(out, "seconds", shares[i].time);
        json_close_object(out);
    }
    json_close_array(out);
}

struct waits waits_from_json(json_object *delayed_by)
{
    struct waits waits = { 0 };
    for (size_t i = 0; i < json_length(delayed_by); i++) {
        json_object *share = json_object_array_get_idx(delayed_by, i);
        const char *kind = json_string(share, "kind") ?: "", *id = json_string(share, "id"),
                   *name = json_string(share, "name");
        double seconds;
        uint64_t uid;
        if (!json_number(share, "seconds", &seconds) || !(seconds > 0 && seconds < clock_seconds(INT64_MAX)))
            continue;
        uint64_t time = (uint64_t)(seconds * (double)SECOND + 0.5);
        if (text_equal(kind, "self"))
            waits.for_self = time;
        if (text_equal(kind, "host"))
            waits.for_host = time;
        if (!text_equal(kind, "container") || !id || !name || !json_unsigned(share, "uid", &uid))
            continue;
        AUTO(container) *container = NEW(struct container);
        container->uid = (uid_t)uid;
        container->id = text_valid_copy(id, strlen(id), PROTOCOL_ID_MAX);
        container->name = text_valid_copy(name, strlen(name), PROTOCOL_NAME_MAX);
        pod_from_json(share, container);
        waits_blame(&waits, container, time);
    }
    return waits;
}
