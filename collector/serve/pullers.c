#include "serve/pullers.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"

#include <pthread.h>
#include <stdlib.h>

/* A client may send its next pull before we have seen it close the last. */
#define PATIENCE (2 * SECOND)

struct puller {
    char *key;
    bool is_busy;
    uint64_t forgotten_at;
    struct position position, proposed;
};

static struct puller pullers[PULLERS_MAX];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t ended = PTHREAD_COND_INITIALIZER;

/* A new one takes the place of the one that has been away for longest. */
static struct puller *find(const char *key)
{
    struct puller *oldest = NULL;
    for (struct puller *each = pullers; each < pullers + PULLERS_MAX; each++) {
        if (each->key && text_equal(each->key, key))
            return each;
        if (!each->is_busy && (!oldest || each->forgotten_at < oldest->forgotten_at))
            oldest = each;
    }
    if (oldest) {
        free(oldest->key);
        *oldest = (struct puller){ .key = must_strdup(key) };
    }
    return oldest;
}

struct puller *puller_begin(const char *key, struct position *ret)
{
    struct timespec deadline = clock_timespec(clock_monotonic() + PATIENCE);
    struct puller *puller;

    pthread_mutex_lock(&lock);
    while ((puller = find(key)) && puller->is_busy) {
        if (pthread_cond_clockwait(&ended, &lock, CLOCK_MONOTONIC, &deadline) != 0) {
            puller = NULL;
            break;
        }
    }
    if (puller) {
        puller->is_busy = true;
        puller->proposed = (struct position){ 0 };
        *ret = clock_monotonic() < puller->forgotten_at ? puller->position : (struct position){ 0 };
    }
    pthread_mutex_unlock(&lock);
    return puller;
}

void puller_propose(struct puller *puller, struct position position)
{
    puller->proposed = position;
}

void puller_end(struct puller *puller, bool has_arrived)
{
    pthread_mutex_lock(&lock);
    if (has_arrived && puller->proposed.until > 0) {
        puller->position = puller->proposed;
        puller->forgotten_at = clock_monotonic() + PULLER_MEMORY;
    }
    puller->is_busy = false;
    pthread_cond_broadcast(&ended);
    pthread_mutex_unlock(&lock);
}
