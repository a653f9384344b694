#include "sampling/threads.h"

#include "lib/base/clock.h"
#include "lib/base/memory.h"

#include <stdlib.h>

#define EXITED_LIFE (5 * SECOND)

/* No record tells of a thread that is moved out of the container. */
#define SILENT_LIFE MINUTE

void threads_init(struct threads *threads)
{
    threads->by_tid = (struct table){ 0 };
    TAILQ_INIT(&threads->live);
    TAILQ_INIT(&threads->exited);
}

void threads_release(struct threads *threads)
{
    table_release(&threads->by_tid, free);
    threads_init(threads);
}

struct thread *threads_find(const struct threads *threads, pid_t tid)
{
    return table_get_number(&threads->by_tid, (uint64_t)tid);
}

static struct thread_list *list_of(struct threads *threads, const struct thread *thread)
{
    return thread->exited ? &threads->exited : &threads->live;
}

static void forget(struct threads *threads, struct thread *thread)
{
    TAILQ_REMOVE(list_of(threads, thread), thread, link);
    free(table_remove_number(&threads->by_tid, (uint64_t)thread->tid));
}

struct thread *threads_add(struct threads *threads, pid_t tid, uint64_t time)
{
    struct thread *old = threads_find(threads, tid);
    if (!old && threads->by_tid.count >= THREADS_MAX)
        old = TAILQ_FIRST(&threads->exited) ?: TAILQ_FIRST(&threads->live);
    if (old)
        forget(threads, old);

    struct thread *thread = NEW(struct thread);
    thread->tid = tid;
    thread->seen = time;
    TAILQ_INSERT_TAIL(&threads->live, thread, link);
    table_put_number(&threads->by_tid, (uint64_t)tid, thread);
    return thread;
}

static void requeue(struct threads *threads, struct thread *thread, bool exited, uint64_t time)
{
    TAILQ_REMOVE(list_of(threads, thread), thread, link);
    thread->exited = exited;
    thread->seen = time;
    TAILQ_INSERT_TAIL(list_of(threads, thread), thread, link);
}

void threads_touch(struct threads *threads, struct thread *thread, uint64_t time)
{
    requeue(threads, thread, thread->exited, time);
}

void threads_mark_exited(struct threads *threads, struct thread *thread, uint64_t time)
{
    requeue(threads, thread, true, time);
}

static void expire_list(struct threads *threads, struct thread_list *list, uint64_t life, uint64_t time)
{
    FOREACH_SAFE(thread, list, link) {
        if (thread->seen + life > time)
            break;
        forget(threads, thread);
    }
}

void threads_expire(struct threads *threads, uint64_t time)
{
    expire_list(threads, &threads->exited, EXITED_LIFE, time);
    expire_list(threads, &threads->live, SILENT_LIFE, time);
}
