#include "registry/registry.h"

#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/table.h"
#include "registry/tally.h"

struct entry {
    struct run *run;
    struct tally *series; /* these two are NULL for a refused run */
    struct tally *image;
    uint64_t lingers_anew; /* since when, or 0 */
    bool exported;         /* a snapshot has had its final numbers */
    TAILQ_ENTRY(entry) in_order;
    TAILQ_ENTRY(entry) in_lingering;
};

struct registry {
    uint64_t linger;
    uint64_t image_linger;
    uint64_t last_serial;
    bool is_catching_up;
    struct table by_serial;
    TAILQ_HEAD(, entry) entries;
    TAILQ_HEAD(, entry) lingering; /* in the order of their ends */
    size_t lingering_count;
    struct user_usage users_lingering;
    size_t user_runs_max;
    size_t user_images_max;
    struct tallies series; /* each holds its runs until they expire */
    struct tallies images; /* each holds its runs until they end */
    bool (*is_running)(const struct container *container);
    run_visitor *farewell;
    void *userdata;
};

struct registry *registry_new(uint64_t linger, uint64_t image_linger)
{
    struct registry *registry = NEW(struct registry);
    registry_set_linger(registry, linger, image_linger);
    registry_limit_users(registry, LINGERING_RUNS_MAX, IDLE_IMAGES_MAX);
    TAILQ_INIT(&registry->entries);
    TAILQ_INIT(&registry->lingering);
    tallies_init(&registry->series, TALLY_BY_CONTAINER);
    tallies_init(&registry->images, TALLY_BY_IMAGE);
    return registry;
}

void registry_set_linger(struct registry *registry, uint64_t linger, uint64_t image_linger)
{
    registry->linger = linger;
    registry->image_linger = image_linger;
}

void registry_limit_users(struct registry *registry, size_t lingering_runs, size_t idle_images)
{
    registry->user_runs_max = lingering_runs;
    registry->user_images_max = idle_images;
}

void registry_on_expiry(struct registry *registry, run_visitor *farewell, void *userdata)
{
    registry->farewell = farewell;
    registry->userdata = userdata;
}

void registry_keep_refused(struct registry *registry, bool (*is_running)(const struct container *container))
{
    registry->is_running = is_running;
}

static void entry_free(void *value)
{
    struct entry *entry = value;
    run_free(entry->run);
    free(entry);
}

void registry_free(struct registry *registry)
{
    tallies_release(&registry->series);
    tallies_release(&registry->images);
    table_release(&registry->by_serial, entry_free);
    user_usage_release(&registry->users_lingering);
    free(registry);
}

static void begin_lingering(struct registry *registry, struct entry *entry)
{
    entry->run->ended = MAX(clock_wall(), entry->run->started);
    entry->run->steady_ended = steady_clock_stamp();
    if (entry->image)
        tally_retire(&registry->images, MOVE(entry->image), entry->run);
    TAILQ_INSERT_TAIL(&registry->lingering, entry, in_lingering);
    registry->lingering_count++;
    user_usage_add(&registry->users_lingering, entry->run->container->uid, 1);
}

static struct entry *enter(struct registry *registry, struct run *run)
{
    struct entry *entry = NEW(struct entry);
    entry->run = run;
    table_put_number(&registry->by_serial, run->serial, entry);
    TAILQ_INSERT_TAIL(&registry->entries, entry, in_order);
    return entry;
}

void registry_add(struct registry *registry, struct run *run)
{
    run->serial = registry->last_serial = MAX(registry->last_serial + 1, run->serial);
    struct entry *entry = enter(registry, run);

    if (run->state != RUN_REFUSED) {
        entry->series = tallies_join(&registry->series, run);
        entry->image = tallies_join(&registry->images, run);
        if (run->is_resumed && entry->image->runs_ever > entry->image->run_count)
            entry->image->runs_ever--;
    }
    if (run->state == RUN_ENDED)
        run->counts.measures[MEASURE_ELAPSED] = measure_unknown(UNKNOWN_END_UNSEEN);
    if (run->state != RUN_RUNNING)
        begin_lingering(registry, entry);
}

void registry_end(struct registry *registry, struct run *run)
{
    uint64_t ago = registry->is_catching_up && run->last_ran ? clock_monotonic() - run->last_ran : 0;
    uint64_t end = steady_clock_now() - ago;
    run->state = RUN_ENDED;
    run->counts.measures[MEASURE_ELAPSED] = registry->is_catching_up && !run->last_ran
                                                ? measure_unknown(UNKNOWN_END_UNSEEN)
                                                : measure_known(end - MIN(end, run->steady_started));
    begin_lingering(registry, table_get_number(&registry->by_serial, run->serial));
    run->ended = MAX(run->ended - ago, run->started);
}

void registry_set_catching_up(struct registry *registry, bool is_catching_up)
{
    registry->is_catching_up = is_catching_up;
}

static void forget(struct registry *registry, struct entry *entry)
{
    user_usage_remove(&registry->users_lingering, entry->run->container->uid, 1);
    if (entry->series)
        tally_retire(&registry->series, entry->series, entry->run);
    TAILQ_REMOVE(&registry->lingering, entry, in_lingering);
    TAILQ_REMOVE(&registry->entries, entry, in_order);
    registry->lingering_count--;
    entry_free(table_remove_number(&registry->by_serial, entry->run->serial));
}

void registry_forget(struct registry *registry, struct run *run)
{
    forget(registry, table_get_number(&registry->by_serial, run->serial));
}

static void expire(struct registry *registry, struct entry *entry)
{
    if (registry->farewell)
        registry->farewell(entry->run, registry->userdata);
    forget(registry, entry);
}

static void rename_run(struct run *run, const char *name)
{
    AUTO(container) *old = run->container;
    run->container = container_renamed(old, name);
}

void registry_rename(struct registry *registry, struct run *run, const char *name)
{
    struct tally *old = ((struct entry *)table_get_number(&registry->by_serial, run->serial))->series;
    if (!old) {
        rename_run(run, name);
        return;
    }

    /* Ended runs keep their name, so only their totals can go along. */
    for (size_t i = old->run_count; i-- > 0;)
        if (old->runs[i] != run && old->runs[i]->state != RUN_RUNNING)
            expire(registry, table_get_number(&registry->by_serial, old->runs[i]->serial));

    struct tally *series = NULL;
    for (size_t i = 0; i < old->run_count; i++) {
        struct entry *entry = table_get_number(&registry->by_serial, old->runs[i]->serial);
        rename_run(entry->run, name);
        series = entry->series = tallies_join(&registry->series, entry->run);
    }
    tally_merge(&registry->series, old, series);
}

void registry_expire(struct registry *registry)
{
    uint64_t now = steady_clock_now();

    FOREACH_SAFE(entry, &registry->lingering, in_lingering) {
        uint64_t since = MAX(entry->run->steady_ended, entry->lingers_anew);
        bool due = entry->exported && now - MIN(now, since) >= registry->linger;
        enum crowding crowding =
            user_usage_crowding(&registry->users_lingering, registry->lingering_count,
                                entry->run->container->uid, registry->user_runs_max, LINGERING_RUNS_MAX);
        if (!due && crowding == CROWDED_NOWHERE)
            break;
        if (!due && crowding == CROWDED_ELSEWHERE)
            continue;
        if (crowding == CROWDED_NOWHERE && entry->run->state == RUN_REFUSED && registry->is_running &&
            registry->is_running(entry->run->container)) {
            entry->lingers_anew = now;
            entry->exported = false;
            TAILQ_REMOVE(&registry->lingering, entry, in_lingering);
            TAILQ_INSERT_TAIL(&registry->lingering, entry, in_lingering);
            continue;
        }
        expire(registry, entry);
    }
    tallies_drop_idle(&registry->series, UINT64_MAX, 0, 0);
    tallies_drop_idle(&registry->images, now - MIN(now, registry->image_linger), registry->user_images_max,
                      IDLE_IMAGES_MAX);
}

struct snapshot *registry_snapshot(struct registry *registry, const struct health *health)
{
    struct snapshot *snapshot = NEW(struct snapshot);
    snapshot->health = *health;
    snapshot->series = tallies_snapshot(&registry->series, &snapshot->series_count);
    snapshot->images = tallies_snapshot(&registry->images, &snapshot->image_count);

    snapshot->health.runs[RUN_RUNNING] += registry->by_serial.count - registry->lingering_count;
    struct entry *entry;
    TAILQ_FOREACH(entry, &registry->lingering, in_lingering) {
        snapshot->health.runs[entry->run->state]++;
        entry->exported = true;
    }
    return snapshot;
}

struct run *registry_next(const struct registry *registry, const struct run *run)
{
    const struct entry *entry = run ? table_get_number(&registry->by_serial, run->serial) : NULL;
    entry = entry ? TAILQ_NEXT(entry, in_order) : TAILQ_FIRST(&registry->entries);
    return entry ? entry->run : NULL;
}

void registry_visit(const struct registry *registry, run_visitor *visit, void *userdata)
{
    const struct entry *entry;
    TAILQ_FOREACH(entry, &registry->entries, in_order)
        visit(entry->run, userdata);
}

struct run *registry_next_lingering(const struct registry *registry, const struct run *run)
{
    const struct entry *entry = run ? table_get_number(&registry->by_serial, run->serial) : NULL;
    entry = entry ? TAILQ_NEXT(entry, in_lingering) : TAILQ_FIRST(&registry->lingering);
    return entry ? entry->run : NULL;
}

void registry_visit_lingering(const struct registry *registry, run_visitor *visit, void *userdata)
{
    const struct entry *entry;
    TAILQ_FOREACH(entry, &registry->lingering, in_lingering)
        visit(entry->run, userdata);
}

struct run *registry_find_serial(const struct registry *registry, uint64_t serial)
{
    const struct entry *entry = table_get_number(&registry->by_serial, serial);
    return entry ? entry->run : NULL;
}

uint64_t registry_last_serial(const struct registry *registry)
{
    return registry->last_serial;
}

static int compare_ends(const void *left, const void *right)
{
    const struct run *a = (*(struct entry *const *)left)->run, *b = (*(struct entry *const *)right)->run;
    return (a->steady_ended > b->steady_ended) - (a->steady_ended < b->steady_ended);
}

void registry_restore(struct registry *registry, struct saved_state *state)
{
    AUTO_FREE struct entry **ended = NEW_ARRAY(struct entry *, state->run_count);

    registry->last_serial = state->last_serial;
    for (size_t i = 0; i < state->run_count; i++) {
        struct run *run = MOVE(state->runs[i].run);
        struct entry *entry = enter(registry, run);
        if (run->state != RUN_REFUSED)
            entry->series = tallies_join(&registry->series, run);
        if (run->state == RUN_RUNNING) {
            entry->image = tallies_join(&registry->images, run);
        } else {
            ended[registry->lingering_count++] = entry;
            user_usage_add(&registry->users_lingering, run->container->uid, 1);
        }
    }
    qsort(ended, registry->lingering_count, sizeof(struct entry *), compare_ends);
    for (size_t i = 0; i < registry->lingering_count; i++)
        TAILQ_INSERT_TAIL(&registry->lingering, ended[i], in_lingering);
    for (size_t i = 0; i < state->tally_count; i++)
        tallies_restore(state->tallies[i].of_image ? &registry->images : &registry->series,
                        &state->tallies[i]);
}

void registry_save_tallies(const struct registry *registry, tally_visitor *visit, void *userdata)
{
    tallies_save(&registry->series, visit, userdata);
    tallies_save(&registry->images, visit, userdata);
}
