#include "lib/loop/job_queue.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/loop/priorities.h"

#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

TAILQ_HEAD(jobs, job);

struct job_queue {
    pthread_t thread;
    int done_fd;
    sd_event_source *done_source;
    size_t count; /* this and `bytes` are the loop's own, and count jobs until they finish */
    size_t bytes;

    pthread_mutex_t lock; /* for all that follows */
    pthread_cond_t changed;
    struct jobs waiting;
    struct jobs done;
    bool stopping;
};

static void hand_back(struct job_queue *queue, struct job *job)
{
    pthread_mutex_lock(&queue->lock);
    TAILQ_INSERT_TAIL(&queue->done, job, link);
    pthread_mutex_unlock(&queue->lock);
    eventfd_write(queue->done_fd, 1);
}

static struct job *take_first(struct jobs *jobs)
{
    struct job *job = TAILQ_FIRST(jobs);
    if (job)
        TAILQ_REMOVE(jobs, job, link);
    return job;
}

/* NULL when it is time to stop. */
static struct job *take_waiting(struct job_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    while (TAILQ_EMPTY(&queue->waiting) && !queue->stopping)
        pthread_cond_wait(&queue->changed, &queue->lock);
    struct job *job = take_first(&queue->waiting);
    pthread_mutex_unlock(&queue->lock);
    return job;
}

static void *run_thread(void *queue)
{
    for (struct job *job; (job = take_waiting(queue)); hand_back(queue, job))
        job->run(job);
    return NULL;
}

static bool finish_one(struct job_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    struct job *job = take_first(&queue->done);
    pthread_mutex_unlock(&queue->lock);
    if (!job)
        return false;

    if (!job->refused) {
        queue->count--;
        queue->bytes -= job->bytes;
    }
    job->finish(job);
    return true;
}

/* One job for each turn of the loop: the descriptor is a semaphore. */
static int on_done(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events, void *queue)
{
    eventfd_t one;
    if (eventfd_read(fd, &one) == 0)
        finish_one(queue);
    return 0;
}

static void job_queue_free(struct job_queue *queue)
{
    sd_event_source_disable_unref(queue->done_source);
    close_fd(&queue->done_fd);
    free(queue);
}
DEFINE_AUTO(job_queue, job_queue_free)

/* Signals are the loop's. */
static int start_thread(struct job_queue *queue)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigdelset(&all, SIGSYS); /* its handler names a forbidden system call */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int r = -pthread_create(&queue->thread, NULL, run_thread, queue);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return r;
}

int job_queue_start(sd_event *loop, struct job_queue **ret, struct error *error)
{
    AUTO(job_queue) *queue = NEW(struct job_queue);
    *queue = (struct job_queue){
        .done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .waiting = TAILQ_HEAD_INITIALIZER(queue->waiting),
        .done = TAILQ_HEAD_INITIALIZER(queue->done),
    };

    int r = queue->done_fd < 0 ? -errno : 0;
    if (r >= 0)
        r = sd_event_add_io(loop, &queue->done_source, queue->done_fd, EPOLLIN, on_done, queue);
    if (r >= 0)
        r = sd_event_source_set_priority(queue->done_source, PRIORITY_BACKGROUND);
    if (r >= 0)
        r = start_thread(queue);
    if (r < 0)
        return FAIL(error, r, "cannot start a thread for the state folder: %m");
    *ret = MOVE(queue);
    return 0;
}

void job_queue_submit(struct job_queue *queue, struct job *job)
{
    bool too_large = job->bytes > 0 && queue->bytes > 0 && queue->bytes + job->bytes > QUEUED_BYTES_MAX;
    job->refused = queue->count >= QUEUED_JOBS_MAX || too_large;
    if (job->refused) {
        hand_back(queue, job);
        return;
    }

    queue->count++;
    queue->bytes += job->bytes;
    pthread_mutex_lock(&queue->lock);
    TAILQ_INSERT_TAIL(&queue->waiting, job, link);
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->changed);
}

bool job_queue_stop(struct job_queue *queue, uint64_t deadline)
{
    queue->done_source = sd_event_source_disable_unref(queue->done_source);
    pthread_mutex_lock(&queue->lock);
    queue->stopping = true;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->changed);

    struct timespec until = clock_timespec(deadline);
    if (pthread_clockjoin_np(queue->thread, NULL, CLOCK_MONOTONIC, &until) != 0)
        return false;
    while (finish_one(queue))
        continue;
    job_queue_free(queue);
    return true;
}
