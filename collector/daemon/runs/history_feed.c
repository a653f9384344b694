#include "daemon/runs/history_feed.h"

#include "lib/base/memory.h"
#include "lib/model/naming.h"

#define BATCH_REGISTRATIONS 256

struct history_feed {
    struct history *history;
    struct registry *registry;
    struct watches *watches;
    uint64_t serial_at_feed; /* the registry's last, when the history was last fed */
};

static void feed_run(struct run *run, void *history)
{
    /* Refused runs too, or an older run would be taken for the latest. */
    if (run->is_in_history && run->quality_in_history == run->quality)
        return;
    history_put(history, run);
    run->is_in_history = true;
    run->quality_in_history = run->quality;
}

struct history_feed *history_feed_new(struct history *history, struct registry *registry,
                                      struct watches *watches)
{
    struct history_feed *feed = NEW(struct history_feed);
    *feed = (struct history_feed){ .history = history, .registry = registry, .watches = watches };
    registry_on_expiry(registry, feed_run, history);
    return feed;
}

void history_feed_free(struct history_feed *feed)
{
    free(feed);
}

void history_feed(struct history_feed *feed)
{
    registry_visit_lingering(feed->registry, feed_run, feed->history);
    feed->serial_at_feed = registry_last_serial(feed->registry);
    history_flush(feed->history);
}

void history_feed_if_behind(struct history_feed *feed)
{
    if (registry_last_serial(feed->registry) - feed->serial_at_feed >= BATCH_REGISTRATIONS)
        history_feed(feed);
}

static bool may_answer(const struct history_query *query, const struct container *container)
{
    /* Looking up a container in the registry has noticed its end already. */
    return !query->container && caller_sees(query->caller, container->uid) &&
           (!query->image || naming_is_image(container->image, container->image_id, query->image));
}

int history_feed_and_find(struct history_feed *feed, const struct history_query *query,
                          history_callback *done, void *userdata, struct history_search **ret,
                          struct error *error)
{
    FOREACH_WATCH(watch, feed->watches)
        if (may_answer(query, watch->run->container))
            watches_end_if_over(feed->watches, watch);
    history_feed(feed);
    return history_find(feed->history, query, done, userdata, ret, error);
}
