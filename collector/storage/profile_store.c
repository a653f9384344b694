#include "storage/profile_store.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/loop/job_queue.h"
#include "storage/profile_folder.h"
#include "storage/reserve.h"

#include <libgen.h>

#define RETRY_PAUSE (2 * SECOND)

/* With so many writes waiting, the disk is too slow for checkpoints. */
#define BUSY_SAVINGS 128

struct profile_store {
    sd_event_source *retry;
    size_t savings;
    struct job_queue *jobs;
    struct profile_folder folder; /* the thread's own */
    struct job loading;
    atomic_bool winding_down;
    atomic_bool closing;
    size_t lost_at_end;
    uint64_t failures;
    int last_failure;
};

struct saving {
    struct job job;
    struct profile_store *store;
    struct profile_part *part; /* NULL to write only those that wait */
    bool is_taken;             /* though it may wait in memory */
    bool some_wait;
    int failure;
    struct error error;
};

struct profile_search {
    struct job job;
    struct profile_store *store;
    struct profile_query query;
    char *text; /* these two are the query's */
    uint64_t *running;
    struct profile_findings findings;
    void (*done)(const struct profile_findings *findings, void *userdata);
    void *userdata;
    atomic_bool cancelled;
    bool is_paused; /* between two pages */
};

static void load(struct job *job)
{
    struct profile_store *store = (void *)((char *)job - offsetof(struct profile_store, loading));
    struct error error;
    if (profile_folder_load(&store->folder, &error) < 0)
        log_error("%s", error.text);
}

static void finish_loading(UNUSED struct job *job)
{
}

static void profile_store_free(struct profile_store *store)
{
    sd_event_source_disable_unref(store->retry);
    profile_folder_release(&store->folder);
    free(store);
}
DEFINE_AUTO(profile_store, profile_store_free)

static int on_retry(UNUSED sd_event_source *source, UNUSED uint64_t due, void *store)
{
    profile_store_put(store, NULL);
    return 0;
}

int profile_store_open(sd_event *loop, const char *folder, uint64_t size_limit, unsigned user_percent,
                       struct profile_store **ret, struct error *error)
{
    AUTO(profile_store) *store = NEW(struct profile_store);
    store->folder = (struct profile_folder){ .path = must_strdup(folder),
                                             .size_limit = size_limit,
                                             .user_percent = user_percent };
    store->loading = (struct job){ .run = load, .finish = finish_loading };

    int r = sd_event_add_time(loop, &store->retry, CLOCK_MONOTONIC, UINT64_MAX, 0, on_retry, store);
    if (r < 0)
        return FAIL(error, r, "cannot make a timer: %m");
    sd_event_source_set_description(store->retry, "profile-retry");
    r = job_queue_start(loop, &store->jobs, error);
    if (r < 0)
        return r;
    job_queue_submit(store->jobs, &store->loading);
    *ret = MOVE(store);
    return 0;
}

void profile_store_set_limits(struct profile_store *store, uint64_t size_limit, unsigned user_percent)
{
    store->folder.size_limit = size_limit;
    store->folder.user_percent = user_percent;
}

void profile_store_wind_down(struct profile_store *store)
{
    store->winding_down = true;
}

int profile_store_close(struct profile_store *store, uint64_t deadline)
{
    store->closing = store->winding_down = true;
    profile_store_put(store, NULL);
    sd_event_source_set_enabled(store->retry, SD_EVENT_OFF);
    if (!job_queue_stop(store->jobs, deadline)) {
        log_error("writing to %s hangs; ending without the last profiles", store->folder.path);
        return -ETIMEDOUT;
    }
    size_t lost = store->lost_at_end + store->folder.unwritten_count;
    if (lost > 0)
        log_error("%zu of the last profiles could not be written to %s", lost, store->folder.path);
    profile_store_free(store);
    return lost > 0 ? -EIO : 0;
}

static void save(struct job *job)
{
    struct saving *saving = (struct saving *)job;
    struct profile_folder *folder = &saving->store->folder;
    uint64_t last_number = folder->last_number;
    saving->failure = saving->part ? profile_folder_add(folder, saving->part, &saving->error)
                                   : profile_folder_write(folder, &saving->error);
    saving->is_taken = folder->loaded && folder->last_number > last_number;
    if (saving->failure == -ENOSPC && saving->store->winding_down) {
        AUTO_FREE char *path = must_strdup(folder->path);
        reserve_release(dirname(path));
        saving->failure = profile_folder_write(folder, &saving->error);
    }
    saving->some_wait = folder->unwritten_count > 0;
}

static int fail_busy(const struct profile_store *store, struct error *error)
{
    return FAIL(error, -EBUSY, "too much work waits for %s, whose disk is slow or hangs", store->folder.path);
}

static void finish_saving(struct job *job)
{
    AUTO_FREE struct saving *saving = (struct saving *)job;
    struct profile_store *store = saving->store;
    int r = job->refused ? fail_busy(store, &saving->error) : saving->failure;

    store->savings--;
    if ((saving->some_wait || job->refused) && !store->closing) {
        sd_event_source_set_time_relative(store->retry, RETRY_PAUSE / MICROSECOND);
        sd_event_source_set_enabled(store->retry, SD_EVENT_ONESHOT);
    }
    if (r < 0 && r != store->last_failure)
        log_error(saving->some_wait && r != -EFBIG ? "profiles wait in memory: %s"
                                                   : "a profile is not stored: %s",
                  saving->error.text);
    store->last_failure = r;
    if (!saving->part)
        return;

    store->failures += r < 0;
    /* Those two mean that the settings do not let it be kept. */
    if (r < 0 && r != -EFBIG && r != -EDQUOT && !saving->is_taken && store->winding_down)
        store->lost_at_end++;
    profile_part_unref(saving->part);
}

void profile_store_put(struct profile_store *store, struct profile_part *part)
{
    struct saving *saving = NEW(struct saving);
    saving->job = (struct job){ .run = save,
                                .finish = finish_saving,
                                .bytes = part ? strlen(part->header) + part->data.length : 0 };
    saving->store = store;
    saving->part = part ? profile_part_ref(part) : NULL;
    store->savings++;
    job_queue_submit(store->jobs, &saving->job);
}

bool profile_store_is_busy(const struct profile_store *store)
{
    return store->savings >= BUSY_SAVINGS;
}

uint64_t profile_store_failures(const struct profile_store *store)
{
    return store->failures;
}

static bool is_awaited(const struct profile_search *search)
{
    return !search->cancelled && !search->store->closing;
}

static void run_search(struct job *job)
{
    struct profile_search *search = (struct profile_search *)job;
    if (is_awaited(search))
        profile_folder_search(&search->store->folder, &search->query, &search->findings);
}

static void search_free(struct profile_search *search)
{
    profile_findings_release(&search->findings);
    free(search->text);
    free(search->running);
    free(search);
}

static void finish_search(struct job *job)
{
    struct profile_search *search = (struct profile_search *)job;
    if (job->refused) {
        search->findings.failure = fail_busy(search->store, &search->findings.error);
        search->findings.unread_count = 0;
    }
    if (is_awaited(search))
        search->done(&search->findings, search->userdata);
    profile_findings_drop_page(&search->findings);
    search->is_paused = search->findings.unread_count > 0 && is_awaited(search);
    if (!search->is_paused)
        search_free(search);
}

struct profile_search *
profile_store_find(struct profile_store *store, const struct profile_query *query,
                   void (*done)(const struct profile_findings *findings, void *userdata), void *userdata)
{
    struct profile_search *search = NEW(struct profile_search);
    search->job = (struct job){ .run = run_search, .finish = finish_search };
    search->store = store;
    search->done = done;
    search->userdata = userdata;
    search->text = must_strdup(query->container ?: query->image);
    search->query = *query;
    search->query.running = search->running = NEW_ARRAY(uint64_t, query->running_count + 1);
    for (size_t i = 0; i < query->running_count; i++)
        search->running[i] = query->running[i];
    if (query->container)
        search->query.container = search->text;
    else
        search->query.image = search->text;
    job_queue_submit(store->jobs, &search->job);
    return search;
}

void profile_search_continue(struct profile_search *search)
{
    if (search->is_paused)
        job_queue_submit(search->store->jobs, &search->job);
    search->is_paused = false;
}

void profile_search_cancel(struct profile_search *search)
{
    search->cancelled = true;
    if (search->is_paused)
        search_free(search);
}
