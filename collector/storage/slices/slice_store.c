#include "storage/slices/slice_store.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/loop/job_queue.h"
#include "storage/reserve.h"
#include "storage/slices/slice_aging.h"

#include <stdio.h>

/* The slices of all containers end together, and share a transaction. */
#define WRITE_PAUSE (300 * MILLISECOND)
#define RETRY_PAUSE (2 * SECOND)

struct slice_store {
    char *folder, *path;
    const uint64_t *size_limit;
    struct job_queue *jobs;
    sd_event_source *timer;
    struct stored_slices waiting;
    uint64_t waiting_bytes;
    size_t refused;
    struct period period;
    bool has_news, is_closing;
    int last_failure;
    uint64_t replaced; /* when the file last was, on the wall clock; only the thread uses it */
};

struct store_job {
    struct job job;
    struct slice_store *store;
    struct stored_slices slices;
    struct period period;
    uint64_t size_limit;
    bool writes, is_last;
    int failure; /* of the write */
    struct error error;
    struct slice_work *work; /* or NULL */
};

static int write_once(struct store_job *job)
{
    struct database file;
    if (job->period.from > 0)
        job->period.from = MAX(job->period.from, job->store->replaced);
    slice_file_open(&file, job->store->path, true);
    database_execute(&file, "BEGIN IMMEDIATE");
    slice_file_add(&file, &job->slices, job->period);
    slice_aging_enforce(&file, job->size_limit);
    database_execute(&file, "COMMIT");
    job->error = file.error;
    return database_close(&file);
}

static void set_aside(struct slice_store *store, const struct error *damage)
{
    AUTO_FREE char *aside = must_format("%s.unusable", store->path);
    log_error("%s is damaged, and is kept as %s: %s", store->path, aside, damage->text);
    rename(store->path, aside);
    store->replaced = clock_wall();
}

static int write_slices(struct store_job *job)
{
    int r = write_once(job);
    if (r == -EBADMSG) {
        set_aside(job->store, &job->error);
        r = write_once(job) ?: -EBADMSG;
    }
    if (r == -EIO && job->is_last) {
        reserve_release(job->store->folder);
        r = write_once(job);
    }
    return r;
}

static void run_job(struct job *base)
{
    struct store_job *job = (struct store_job *)base;
    if (job->writes)
        job->failure = write_slices(job);
    if (!job->work)
        return;
    struct database file;
    slice_file_open(&file, job->store->path, false);
    job->work->is_new_file = job->work->file_replaced != job->store->replaced;
    job->work->file_replaced = job->store->replaced;
    job->work->run(job->work, &file);
    job->work->error = file.error;
    job->work->failure = database_close(&file);

    /* No write may reach that page for days, while it stops all merging. */
    if (job->work->failure == -EBADMSG && job->failure == 0) {
        set_aside(job->store, &job->work->error);
        job->failure = -EBADMSG;
    }
}

static void write_within(struct slice_store *store, uint64_t pause)
{
    store->has_news = true;
    if (!store->is_closing && sd_event_source_get_enabled(store->timer, NULL) <= 0) {
        sd_event_source_set_time_relative(store->timer, pause / MICROSECOND);
        sd_event_source_set_enabled(store->timer, SD_EVENT_ONESHOT);
    }
}

static void drop_first(struct stored_slices *slices)
{
    struct stored_slice *first = STAILQ_FIRST(slices);
    STAILQ_REMOVE_HEAD(slices, link);
    stored_slice_free(first);
}

static void drop_excess(struct slice_store *store)
{
    while (store->waiting_bytes > UNWRITTEN_SLICES_BYTES_MAX) {
        const struct stored_slice *first = STAILQ_FIRST(&store->waiting);
        store->waiting_bytes -= slice_part_bytes(first->part);
        store->period.from = store->period.from > 0 ? MAX(store->period.from, first->until) : 0;
        drop_first(&store->waiting);
    }
}

static void take_back(struct slice_store *store, struct store_job *job)
{
    if (job->failure != store->last_failure)
        log_error("slices of profiles wait in memory: cannot write %s: %s", store->path, job->error.text);
    for (const struct stored_slice *each = STAILQ_FIRST(&job->slices); each; each = STAILQ_NEXT(each, link)) {
        store->waiting_bytes += slice_part_bytes(each->part);
        store->refused++;
    }
    STAILQ_CONCAT(&job->slices, &store->waiting);
    STAILQ_CONCAT(&store->waiting, &job->slices);
    drop_excess(store);
    write_within(store, RETRY_PAUSE);
}

static void finish_job(struct job *base)
{
    AUTO_FREE struct store_job *job = (struct store_job *)base;
    struct slice_store *store = job->store;
    if (base->refused)
        job->failure = FAIL(&job->error, -EBUSY, "too much work waits for its disk, which is slow or hangs");
    if (job->failure == -EBADMSG && store->period.from > 0) /* they are in a new file */
        store->period.from = clock_wall();
    if (job->writes) {
        store->refused = 0;
        if (job->failure < 0 && job->failure != -EBADMSG)
            take_back(store, job);
        store->last_failure = job->failure;
    }
    while (!STAILQ_EMPTY(&job->slices))
        drop_first(&job->slices);

    if (job->work && base->refused)
        job->work->failure = FAIL(&job->work->error, job->failure, "%s", job->error.text);
    if (job->work && job->work->failure < 0)
        error_prefix(&job->work->error, "cannot read %s", store->path);
    if (job->work)
        job->work->finish(job->work);
}

void slice_store_submit(struct slice_store *store, struct slice_work *work)
{
    struct store_job *job = NEW(struct store_job);
    *job = (struct store_job){ { run_job, finish_job, store->waiting_bytes, .refused = false },
                               store,
                               .period = store->period,
                               .size_limit = *store->size_limit,
                               .writes = store->has_news,
                               .is_last = store->is_closing,
                               .work = work };
    STAILQ_INIT(&job->slices);
    STAILQ_CONCAT(&job->slices, &store->waiting);
    store->waiting_bytes = 0;
    store->has_news = false;
    job_queue_submit(store->jobs, &job->job);
}

static int on_timer(UNUSED sd_event_source *source, UNUSED uint64_t due, void *userdata)
{
    struct slice_store *store = userdata;
    if (store->has_news)
        slice_store_submit(store, NULL);
    return 0;
}

void slice_store_put(struct slice_store *store, struct stored_slice *slice)
{
    STAILQ_INSERT_TAIL(&store->waiting, slice, link);
    store->waiting_bytes += slice_part_bytes(slice->part);
    drop_excess(store);
    write_within(store, WRITE_PAUSE);
}

void slice_store_begin_period(struct slice_store *store, uint64_t frequency)
{
    if (store->has_news)
        slice_store_submit(store, NULL);
    store->period = (struct period){ clock_wall(), 0, frequency };
}

void slice_store_extend_period(struct slice_store *store, uint64_t until)
{
    if (store->period.from == 0 || until <= MAX(store->period.from, store->period.until))
        return;
    store->period.until = until;
    write_within(store, WRITE_PAUSE);
}

struct period slice_store_period(const struct slice_store *store)
{
    return store->period;
}

size_t slice_store_refused(const struct slice_store *store)
{
    return store->refused;
}

static void slice_store_free(struct slice_store *store)
{
    while (!STAILQ_EMPTY(&store->waiting))
        drop_first(&store->waiting);
    sd_event_source_disable_unref(store->timer);
    free(store->folder);
    free(store->path);
    free(store);
}
DEFINE_AUTO(slice_store, slice_store_free)

int slice_store_open(sd_event *loop, const char *folder, const uint64_t *size_limit, struct slice_store **ret,
                     struct error *error)
{
    AUTO(slice_store) *store = NEW(struct slice_store);
    store->folder = must_strdup(folder);
    store->path = must_format("%s/slices.db", folder);
    store->size_limit = size_limit;
    STAILQ_INIT(&store->waiting);
    int r = sd_event_add_time(loop, &store->timer, CLOCK_MONOTONIC, UINT64_MAX, MILLISECOND / MICROSECOND,
                              on_timer, store);
    if (r < 0)
        return FAIL(error, r, "cannot make a timer: %m");
    sd_event_source_set_enabled(store->timer, SD_EVENT_OFF);
    sd_event_source_set_description(store->timer, "slice-writing");
    r = job_queue_start(loop, &store->jobs, error);
    if (r == 0)
        *ret = MOVE(store);
    return r;
}

int slice_store_close(struct slice_store *store, uint64_t deadline)
{
    store->is_closing = true;
    sd_event_source_set_enabled(store->timer, SD_EVENT_OFF);
    slice_store_submit(store, NULL);
    if (!job_queue_stop(store->jobs, deadline)) {
        log_error("writing to %s hangs; ending without the last slices", store->path);
        return -ETIMEDOUT;
    }
    bool is_whole = STAILQ_EMPTY(&store->waiting);
    if (!is_whole)
        log_error("the last slices could not be written to %s", store->path);
    slice_store_free(store);
    return is_whole ? 0 : -EIO;
}
