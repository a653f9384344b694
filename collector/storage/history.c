#include "storage/history.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/kernel/steady_clock.h"
#include "lib/loop/job_queue.h"
#include "lib/model/run_json.h"
#include "storage/history_file.h"
#include "storage/history_salvage.h"
#include "storage/reserve.h"

#include <pthread.h>

/* How often old runs are removed while no new ones come. */
#define TIDY_INTERVAL HOUR

/* Replacing a damaged file reads all of it. */
#define REPLACE_PAUSE MINUTE

_Static_assert(RESERVE_FOR_HISTORY >= 4 * HISTORY_WAITING_MAX,
               "room for the runs, their indexes and a journal");

/* The database is open only during a job, so an idle history holds no cache and no descriptor. */
struct history {
    struct job flush;
    struct job last_write;
    bool is_flushing;
    bool is_closing;
    uint64_t next_tidy;
    struct job_queue *queue;
    TAILQ_HEAD(, history_search) searches;
    char *folder;
    char *path;
    _Atomic uint64_t size_limit;
    _Atomic uint64_t age_limit;
    _Atomic bool has_excess; /* the last write left runs that are past a limit */

    struct history_entries unwritten; /* only the thread changes these three */
    _Atomic bool is_failing;
    uint64_t next_replacement;

    pthread_mutex_t lock; /* for all that follows */
    struct history_entries arrived;
    size_t waiting_bytes; /* of both lists */
    bool is_dropping;
};

struct history_search {
    struct job job;
    struct history *history;
    struct history_query query;
    char *texts[6]; /* the query's */
    struct history_findings findings;
    history_callback *done; /* NULL once it is cancelled */
    void *userdata;
    TAILQ_ENTRY(history_search) link;
};

/* The end of the oldest run that is kept. */
static uint64_t oldest_end(const struct history *history)
{
    uint64_t now = steady_clock_now();
    return now - MIN(now, history->age_limit);
}

static int try_writing(struct history *history, struct database *file)
{
    history_file_open(file, history->path, !STAILQ_EMPTY(&history->unwritten));
    history->has_excess =
        history_file_write(file, &history->unwritten, oldest_end(history), history->size_limit);
    return database_close(file);
}

/* For a closed file that has failed. Gives true if the cause was damage, and is gone. */
static bool repair(struct history *history, const struct database *failed)
{
    int r = failed->failure;
    if (r == -EILSEQ) {
        struct database file;
        history_file_open(&file, history->path, false);
        int removed = history_file_remove_damaged(&file);
        r = database_close(&file) ?: removed > 0 ? 0 : -EBADMSG;
        if (r == 0) {
            log_warning("%d of the runs in %s did not match their checksums, and are removed", removed,
                        history->path);
            return true;
        }
    }
    if ((r != -EBADMSG && r != -EPROTONOSUPPORT) || clock_monotonic() < history->next_replacement)
        return false;
    r = history_replace(history->path, r == -EBADMSG, &failed->error);
    history->next_replacement = clock_monotonic() + REPLACE_PAUSE;
    return r == 0;
}

static void write_waiting(struct history *history, bool even_if_none)
{
    pthread_mutex_lock(&history->lock);
    STAILQ_CONCAT(&history->unwritten, &history->arrived);
    pthread_mutex_unlock(&history->lock);
    if (STAILQ_EMPTY(&history->unwritten) && !even_if_none)
        return;

    struct database file;
    int r = try_writing(history, &file);
    if (r < 0 && repair(history, &file))
        r = try_writing(history, &file);

    if (r < 0 && !history->is_failing)
        log_error("ended runs wait in memory until %s takes them: %s", history->path, file.error.text);
    else if (r == 0 && history->is_failing)
        log_info("%s takes runs again", history->path);
    history->is_failing = r < 0;
    if (r < 0)
        return;

    size_t bytes = history_entries_release(&history->unwritten);
    pthread_mutex_lock(&history->lock);
    history->waiting_bytes -= bytes;
    history->is_dropping = false;
    pthread_mutex_unlock(&history->lock);
}

static void run_flush(struct job *job)
{
    write_waiting((struct history *)job, true);
}

static void finish_flush(struct job *job)
{
    struct history *history = (struct history *)job;
    history->is_flushing = false;
    /* The next step waits behind the searches that came meanwhile. */
    if (history->has_excess && !history->is_closing && !job->refused)
        history_flush(history);
}

void history_flush(struct history *history)
{
    pthread_mutex_lock(&history->lock);
    bool has_work = history->waiting_bytes > 0 || history->has_excess;
    pthread_mutex_unlock(&history->lock);

    uint64_t now = clock_monotonic();
    if (history->is_flushing || (!has_work && now < history->next_tidy))
        return;
    history->is_flushing = true;
    history->next_tidy = now + TIDY_INTERVAL;
    job_queue_submit(history->queue, &history->flush);
}

void history_set_limits(struct history *history, struct history_limits limits)
{
    history->size_limit = limits.size;
    history->age_limit = limits.age;
    history->next_tidy = 0;
}

bool history_is_failing(const struct history *history)
{
    return history->is_failing;
}

void history_put(struct history *history, const struct run *run)
{
    AUTO_BUFFER struct buffer json = { 0 };
    run_put_json(run, CALLER_ROOT, &json, NULL);

    pthread_mutex_lock(&history->lock);
    bool fits = history->waiting_bytes + json.length <= HISTORY_WAITING_MAX;
    bool is_first_drop = !fits && !history->is_dropping;
    history->is_dropping |= !fits;
    if (fits) {
        struct history_entry *entry = NEW(struct history_entry);
        entry->record = run_record_ref(run_record_of(run));
        entry->is_provisional = run->awaits_adoption || run->state == RUN_REFUSED;
        entry->json = must_strdup(json.data);
        STAILQ_INSERT_TAIL(&history->arrived, entry, link);
        history->waiting_bytes += json.length;
    }
    pthread_mutex_unlock(&history->lock);

    if (is_first_drop)
        log_error("ended runs are left out of the history, since %zu MiB of them wait for the disk of %s",
                  HISTORY_WAITING_MAX / MIB, history->path);
}

static int try_searching(struct history_search *search, struct database *file)
{
    history_findings_release(&search->findings);
    history_file_open(file, search->history->path, false);
    history_lookup(file, &search->query, oldest_end(search->history), &search->findings);
    return database_close(file);
}

static void run_search(struct job *job)
{
    struct history_search *search = (struct history_search *)job;
    struct history *history = search->history;
    struct history_findings *findings = &search->findings;
    write_waiting(history, false);

    struct database file;
    bool met_damage = false;
    while (try_searching(search, &file) < 0 && repair(history, &file))
        met_damage = true;
    findings->met_damage = met_damage;
    if (file.failure) {
        history_findings_release(findings);
        findings->failure = FAIL(&findings->error, -EIO, "cannot read the history: %s", file.error.text);
    }

    const struct history_entry *entry;
    STAILQ_FOREACH(entry, &history->unwritten, link)
    findings->is_behind |= caller_sees(search->query.caller, entry->record.container->uid);
}

static void finish_search(struct job *job)
{
    struct history_search *search = (struct history_search *)job;
    TAILQ_REMOVE(&search->history->searches, search, link);
    if (job->refused)
        search->findings.failure =
            FAIL(&search->findings.error, -EBUSY, "too many searches wait for the history's disk: try again");
    if (search->done)
        search->done(&search->findings, search->userdata);
    history_findings_release(&search->findings);
    for (size_t i = 0; i < ARRAY_SIZE(search->texts); i++)
        free(search->texts[i]);
    free(search);
}

int history_find(struct history *history, const struct history_query *query, history_callback *done,
                 void *userdata, struct history_search **ret, struct error *error)
{
    size_t count = 0;
    struct history_search *search;
    TAILQ_FOREACH(search, &history->searches, link)
        count += search->query.caller.uid == query->caller.uid;
    if (query->caller.uid != 0 && count >= HISTORY_USER_SEARCHES_MAX)
        return FAIL(error, -EBUSY, "%zu of your searches wait for the history's disk: try again", count);

    search = *ret = NEW(struct history_search);
    *search = (struct history_search){
        .job = { .run = run_search, .finish = finish_search },
        .history = history,
        .query = *query,
        .done = done,
        .userdata = userdata,
    };
    struct history_query *own = &search->query;
    const char **texts[ARRAY_SIZE(search->texts)] = { &own->container, &own->image, &own->name,
                                                      &own->labels,    &own->sort,  &own->namespace };
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        if (*texts[i])
            *texts[i] = search->texts[i] = must_strdup(*texts[i]);
    TAILQ_INSERT_TAIL(&history->searches, search, link);
    job_queue_submit(history->queue, &search->job);
    return 0;
}

void history_search_cancel(struct history_search *search)
{
    search->done = NULL;
}

int history_open(sd_event *loop, const char *folder, struct history_limits limits, struct history **ret,
                 struct error *error)
{
    AUTO_FREE struct history *history = NEW(struct history);
    *history = (struct history){
        .flush = { .run = run_flush, .finish = finish_flush },
        .searches = TAILQ_HEAD_INITIALIZER(history->searches),
        .size_limit = limits.size,
        .age_limit = limits.age,
        .unwritten = STAILQ_HEAD_INITIALIZER(history->unwritten),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .arrived = STAILQ_HEAD_INITIALIZER(history->arrived),
    };
    int r = job_queue_start(loop, &history->queue, error);
    if (r < 0)
        return r;
    history->folder = must_strdup(folder);
    history->path = must_format("%s/history.db", folder);
    *ret = MOVE(history);
    return 0;
}

static void run_last_write(struct job *job)
{
    struct history *history = (void *)((char *)job - offsetof(struct history, last_write));
    write_waiting(history, false);
    if (STAILQ_EMPTY(&history->unwritten))
        return;
    reserve_release(history->folder);
    write_waiting(history, false);
}

static void finish_last_write(UNUSED struct job *job)
{
}

static int report_unwritten(const struct history *history)
{
    size_t count = 0;
    const struct history_entry *entry, *last = NULL;
    STAILQ_FOREACH(entry, &history->unwritten, link)
    {
        last = entry;
        count++;
    }
    if (count == 0)
        return 0;
    log_error("%zu ended run%s could not be written to %s, from '%s' to '%s'", count, count == 1 ? "" : "s",
              history->path, STAILQ_FIRST(&history->unwritten)->record.container->name,
              last->record.container->name);
    return -EIO;
}

int history_close(struct history *history, uint64_t deadline)
{
    history->is_closing = true;
    /* A flush that is under way may have missed the last runs. */
    history->last_write = (struct job){ .run = run_last_write, .finish = finish_last_write };
    job_queue_submit(history->queue, &history->last_write);
    if (!job_queue_stop(history->queue, deadline)) {
        log_error("the disk of %s does not answer, so the last runs may be missing from it", history->path);
        return -ETIMEDOUT;
    }
    STAILQ_CONCAT(&history->unwritten, &history->arrived);
    int r = report_unwritten(history);
    history_entries_release(&history->unwritten);
    free(history->folder);
    free(history->path);
    free(history);
    return r;
}
