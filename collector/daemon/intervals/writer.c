#include "daemon/intervals/writer.h"

#include "exporters/textfile.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"

#include <pthread.h>

struct writer {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct snapshot *waiting; /* this and the next two are under the lock */
    char *next_textfile;
    bool stopping;
    _Atomic uint64_t done;

    char *textfile;

    struct saved_snapshot *saved; /* only the thread changes it and its health, under the lock */

    /* The thread's own. */
    struct state_folder *folder;
    uint64_t failures;
    int state_failure;
    int textfile_failure;
};

static void note_result(struct writer *writer, int r, int *last, const char *path, const char *consequence)
{
    if (r < 0)
        writer->failures++;
    if (r < 0 && r != *last)
        log_error("cannot write %s, so %s; trying again at each interval: %s", path, consequence,
                  r == -EBUSY ? "another collector has taken the folder" : strerror(-r));
    if (r == 0 && *last < 0)
        log_info("%s can be written again", path);
    *last = r;
}

static struct saved_snapshot *saved_new(struct snapshot *snapshot)
{
    struct saved_snapshot *saved = NEW(struct saved_snapshot);
    saved->snapshot = snapshot;
    saved->holders = 1;
    return saved;
}

struct saved_snapshot *writer_lend_saved(struct writer *writer, struct health *ret_health)
{
    pthread_mutex_lock(&writer->lock);
    struct saved_snapshot *saved = writer->saved;
    saved->holders++;
    *ret_health = saved->snapshot->health;
    pthread_mutex_unlock(&writer->lock);
    return saved;
}

void writer_give_back(struct saved_snapshot *saved)
{
    if (--saved->holders > 0)
        return;
    snapshot_free(saved->snapshot);
    free(saved);
}

/* Takes the snapshot. */
static void write_state(struct writer *writer, struct snapshot *snapshot)
{
    snapshot->health.write_failures += writer->failures;
    int r = state_folder_save(writer->folder, snapshot);
    note_result(writer, r, &writer->state_failure, state_folder_file(writer->folder),
                "the textfile's totals stand still");
    state_lines_release(&snapshot->state);

    struct saved_snapshot *before = writer->saved;
    pthread_mutex_lock(&writer->lock);
    if (r < 0) {
        before->snapshot->health.state_is_stale = true;
        before->snapshot->health.write_failures = snapshot->health.write_failures + 1;
    } else {
        writer->saved = saved_new(snapshot);
    }
    pthread_mutex_unlock(&writer->lock);

    if (r < 0)
        snapshot_free(snapshot);
    else
        writer_give_back(before);
}

void writer_move_textfile(struct writer *writer, const char *path)
{
    pthread_mutex_lock(&writer->lock);
    free(writer->next_textfile);
    writer->next_textfile = must_strdup(path);
    pthread_mutex_unlock(&writer->lock);
}

static void follow_move(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    char *next = MOVE(writer->next_textfile);
    pthread_mutex_unlock(&writer->lock);
    if (!next)
        return;
    unlink(writer->textfile);
    free(writer->textfile);
    writer->textfile = next;
}

static void write_textfile(struct writer *writer)
{
    follow_move(writer);
    const struct snapshot *snapshot = writer->saved->snapshot;
    int r = textfile_write(snapshot, writer->textfile);
    if (r == -ENOENT && file_make_parent(writer->textfile, 0755) == 0)
        r = textfile_write(snapshot, writer->textfile);
    note_result(writer, r, &writer->textfile_failure, writer->textfile, "it grows stale");
}

/* NULL when it is time to stop. */
static struct snapshot *take_next(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    while (!writer->waiting && !writer->stopping)
        pthread_cond_wait(&writer->changed, &writer->lock);
    struct snapshot *snapshot = MOVE(writer->waiting);
    pthread_mutex_unlock(&writer->lock);
    return snapshot;
}

static void *run_thread(void *userdata)
{
    struct writer *writer = userdata;
    for (struct snapshot *snapshot; (snapshot = take_next(writer));) {
        uint64_t number = snapshot->number;
        write_state(writer, snapshot);
        writer->done = number;
        write_textfile(writer);
    }
    return NULL;
}

static void writer_free(struct writer *writer)
{
    writer_give_back(writer->saved);
    free(writer->next_textfile);
    free(writer->textfile);
    free(writer);
}

int writer_start(const char *textfile, struct state_folder *folder, struct snapshot *saved,
                 struct writer **ret, struct error *error)
{
    struct writer *writer = NEW(struct writer);
    *writer = (struct writer){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .textfile = must_strdup(textfile),
        .folder = folder,
        .saved = saved_new(saved),
    };

    int r = -pthread_create(&writer->thread, NULL, run_thread, writer);
    if (r < 0) {
        writer_free(writer);
        return FAIL(error, r, "cannot start the thread that writes files: %m");
    }
    *ret = writer;
    return 0;
}

void writer_submit(struct writer *writer, struct snapshot *snapshot)
{
    pthread_mutex_lock(&writer->lock);
    struct snapshot *dropped = writer->waiting;
    writer->waiting = snapshot;
    pthread_mutex_unlock(&writer->lock);
    pthread_cond_signal(&writer->changed);
    snapshot_free(dropped);
}

uint64_t writer_done(const struct writer *writer)
{
    return writer->done;
}

int writer_stop(struct writer *writer, uint64_t deadline)
{
    pthread_mutex_lock(&writer->lock);
    writer->stopping = true;
    pthread_mutex_unlock(&writer->lock);
    pthread_cond_signal(&writer->changed);

    struct timespec until = clock_timespec(deadline);
    if (pthread_clockjoin_np(writer->thread, NULL, CLOCK_MONOTONIC, &until) != 0) {
        log_error("the last write of %s or the textfile hangs; ending without it",
                  state_folder_file(writer->folder));
        return -ETIMEDOUT;
    }
    int r = writer->state_failure;
    if (r < 0)
        log_error("the totals since the last good write of %s are lost: %s",
                  state_folder_file(writer->folder), strerror(-r));
    state_folder_free(writer->folder);
    writer_free(writer);
    return r;
}
