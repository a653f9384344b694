#include "registry/tally.h"

#include "lib/base/memory.h"

static struct buffer key_of(const struct tallies *tallies, const struct container *container)
{
    struct buffer key = { 0 };
    buffer_add(&key, &container->uid, sizeof container->uid);
    buffer_add(&key, container->image, strlen(container->image) + 1);
    if (tallies->key == TALLY_BY_CONTAINER) {
        buffer_add(&key, container->id, strlen(container->id) + 1);
        buffer_add_text(&key, container->name);
    }
    return key;
}

static void tally_free(void *value)
{
    struct tally *tally = value;
    container_unref(tally->first);
    totals_release(&tally->retired);
    free(tally->runs);
    free(tally);
}

void tallies_init(struct tallies *tallies, enum tally_key key)
{
    *tallies = (struct tallies){ .key = key };
    TAILQ_INIT(&tallies->all);
    TAILQ_INIT(&tallies->idle);
}

void tallies_release(struct tallies *tallies)
{
    table_release(&tallies->table, tally_free);
    user_usage_release(&tallies->users_idle);
}

/* One that is not idle. */
static struct tally *wake(struct tallies *tallies, struct container *container)
{
    AUTO_BUFFER struct buffer key = key_of(tallies, container);
    struct tally *tally = table_get(&tallies->table, key.data, key.length);

    if (!tally) {
        tally = NEW(struct tally);
        tally->first = container_ref(container);
        table_put(&tallies->table, key.data, key.length, tally);
        TAILQ_INSERT_TAIL(&tallies->all, tally, in_all);
    } else if (tally->run_count == 0) {
        TAILQ_REMOVE(&tallies->idle, tally, in_idle);
        tallies->idle_count--;
        user_usage_remove(&tallies->users_idle, tally->first->uid, 1);
    }
    return tally;
}

static void begin_idling(struct tallies *tallies, struct tally *tally, uint64_t since)
{
    tally->idle_since = since;
    TAILQ_INSERT_TAIL(&tallies->idle, tally, in_idle);
    tallies->idle_count++;
    user_usage_add(&tallies->users_idle, tally->first->uid, 1);
}

struct tally *tallies_join(struct tallies *tallies, const struct run *run)
{
    struct tally *tally = wake(tallies, run->container);
    size_t place = tally->run_count;
    *ARRAY_APPEND(tally->runs, tally->run_count) = NULL;
    for (; place > 0 && tally->runs[place - 1]->serial > run->serial; place--)
        tally->runs[place] = tally->runs[place - 1];
    tally->runs[place] = run;
    tally->runs_ever++;
    return tally;
}

void tally_merge(struct tallies *tallies, struct tally *tally, struct tally *into)
{
    AUTO_BUFFER struct buffer key = key_of(tallies, tally->first);
    into->runs_ever += tally->runs_ever - tally->run_count;
    totals_add(&into->retired, &tally->retired);
    TAILQ_REMOVE(&tallies->all, tally, in_all);
    tally_free(table_remove(&tallies->table, key.data, key.length));
}

void tally_retire(struct tallies *tallies, struct tally *tally, const struct run *run)
{
    size_t place = 0;
    while (tally->runs[place] != run)
        place++;
    tally->run_count--;
    memmove(&tally->runs[place], &tally->runs[place + 1], (tally->run_count - place) * sizeof(struct run *));

    totals_add_counts(&tally->retired, &run->counts);
    tally->failed_runs += run_has_failed(run);
    tally->exported = false;
    if (tally->run_count == 0)
        begin_idling(tallies, tally, steady_clock_now());
}

void tallies_drop_idle(struct tallies *tallies, uint64_t cutoff, size_t each, size_t most)
{
    FOREACH_SAFE(tally, &tallies->idle, in_idle) {
        bool due = tally->exported && tally->idle_since < cutoff;
        enum crowding crowding =
            user_usage_crowding(&tallies->users_idle, tallies->idle_count, tally->first->uid, each, most);
        if (!due && crowding == CROWDED_NOWHERE)
            break;
        if (!due && crowding == CROWDED_ELSEWHERE)
            continue;
        AUTO_BUFFER struct buffer key = key_of(tallies, tally->first);
        TAILQ_REMOVE(&tallies->idle, tally, in_idle);
        TAILQ_REMOVE(&tallies->all, tally, in_all);
        tallies->idle_count--;
        user_usage_remove(&tallies->users_idle, tally->first->uid, 1);
        tally_free(table_remove(&tallies->table, key.data, key.length));
    }
}

struct tally_snapshot *tallies_snapshot(struct tallies *tallies, size_t *ret_count)
{
    struct tally_snapshot *snapshots = NEW_ARRAY(struct tally_snapshot, tallies->table.count);
    size_t count = 0;

    struct tally *tally;
    TAILQ_FOREACH(tally, &tallies->all, in_all) {
        struct run_record latest = { .container = tally->first };
        if (tallies->key == TALLY_BY_IMAGE)
            tally->exported = true;
        else if (tally->run_count > 0)
            latest = run_record_of(tally->runs[tally->run_count - 1]);
        else
            continue;

        struct tally_snapshot *snapshot = &snapshots[count++];
        *snapshot = (struct tally_snapshot){ .latest = run_record_ref(latest),
                                             .runs = tally->runs_ever,
                                             .failed_runs = tally->failed_runs };
        totals_add(&snapshot->totals, &tally->retired);
        for (size_t i = 0; i < tally->run_count; i++)
            totals_add_counts(&snapshot->totals, &tally->runs[i]->counts);
    }
    *ret_count = count;
    return snapshots;
}

static void save(const struct tallies *tallies, const struct tally *tally, tally_visitor *visit,
                 void *userdata)
{
    visit(&(struct saved_tally){ tallies->key == TALLY_BY_IMAGE, tally->first, tally->runs_ever,
                                 tally->failed_runs, tally->run_count == 0 ? tally->idle_since : 0,
                                 tally->retired },
          userdata);
}

void tallies_save(const struct tallies *tallies, tally_visitor *visit, void *userdata)
{
    const struct tally *tally;
    TAILQ_FOREACH(tally, &tallies->all, in_all)
        if (tally->run_count > 0 &&
            (tally->runs_ever > tally->run_count || tally->retired.measures[MEASURE_CPU_TIME].is_known))
            save(tallies, tally, visit, userdata);
    if (tallies->key == TALLY_BY_IMAGE)
        TAILQ_FOREACH(tally, &tallies->idle, in_idle)
            save(tallies, tally, visit, userdata);
}

void tallies_restore(struct tallies *tallies, const struct saved_tally *saved)
{
    struct tally *tally = wake(tallies, saved->key);
    tally->runs_ever = saved->runs;
    tally->failed_runs = saved->failed_runs;
    totals_add(&tally->retired, &saved->retired);
    if (tally->run_count == 0)
        begin_idling(tallies, tally, saved->idle_since);
}
