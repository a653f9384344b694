#include "daemon/runs/walk.h"

#include "lib/base/memory.h"
#include "lib/loop/priorities.h"
#include "lib/loop/slices.h"

struct walk {
    struct watches *watches;
    void (*visit)(struct watch *watch, void *userdata);
    void (*done)(void *userdata);
    void *userdata;
    struct watch_listener listener;
    sd_event_source *slices;
    struct watch *next;
};

static void on_ended(struct watch *watch, void *userdata)
{
    struct walk *walk = userdata;
    if (walk->next == watch)
        walk->next = TAILQ_NEXT(watch, link);
}

static int on_slice(sd_event_source *source, UNUSED uint64_t due, void *userdata)
{
    struct walk *walk = userdata;
    uint64_t deadline = clock_monotonic() + LOOP_SLICE;

    while (walk->next) {
        struct watch *watch = walk->next;
        walk->next = TAILQ_NEXT(watch, link);
        walk->visit(watch, walk->userdata);
        if (clock_monotonic() >= deadline)
            return 0;
    }
    if (walk->done)
        walk->done(walk->userdata);
    return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

int walk_new(sd_event *loop, struct watches *watches, const char *name,
             void (*visit)(struct watch *watch, void *userdata), void (*done)(void *userdata), void *userdata,
             struct walk **ret, struct error *error)
{
    AUTO_FREE struct walk *walk = NEW(struct walk);
    *walk =
        (struct walk){ watches, visit, done, userdata, .listener = { .ended = on_ended, .userdata = walk } };
    int r = slices_add(loop, &walk->slices, on_slice, walk);
    if (r < 0)
        return FAIL(error, r, "cannot start the %s: %m", name);
    sd_event_source_set_description(walk->slices, name);
    watches_listen(watches, &walk->listener);
    *ret = MOVE(walk);
    return 0;
}

void walk_free(struct walk *walk)
{
    if (walk)
        sd_event_source_disable_unref(walk->slices);
    free(walk);
}

void walk_start(struct walk *walk)
{
    walk->next = watches_first(walk->watches);
    sd_event_source_set_enabled(walk->slices, SD_EVENT_ON);
}

bool walk_is_under_way(const struct walk *walk)
{
    return sd_event_source_get_enabled(walk->slices, NULL) > 0;
}
