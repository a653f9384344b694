#include "follow.h"

#include "adopt.h"
#include "container/pod_annotations.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "renames.h"
#include "runtimes/runtime.h"

#include <poll.h>
#include <signal.h>
#include <sys/inotify.h>

/* A short job has gone by then, and costs nothing. */
#define SETTLING_TIME (200 * MILLISECOND)

/* For each refused container, so that trying them again leaves a user's rate of requests to their hooks. */
#define RETRY_PAUSE (50 * MILLISECOND)

/* A root may have a directory for each namespace between it and the containers. */
#define DEPTH_MAX 2

/* A runtime's root, or a directory below one. It is watched for as long as it has no container's state. */
struct directory {
    char *path;
    unsigned depth;
    int watch;     /* or -1 */
    uint64_t due;  /* when to look at it, or NO_DEADLINE */
    bool is_early; /* it was there from the start */
    bool is_offered;
    bool is_refused;
    bool has_failed;
    struct name_watch name;
};

struct follower {
    const struct options *options;
    int inotify;
    struct table by_path;
    struct table by_watch;
    struct renames renames;
    bool has_begun;
    uint64_t roots_due; /* when to look for the roots that are missing */
    uint64_t retry_due;
    uint64_t next_retry; /* at the earliest */
};

struct candidate {
    struct state state; /* first, for adopt_compare_age */
    struct directory *directory;
};

static void look_soon(uint64_t *due)
{
    *due = MIN(*due, clock_monotonic() + SETTLING_TIME);
}

static void note(struct follower *follower, const char *path, unsigned depth, uint64_t due)
{
    if (depth > DEPTH_MAX || table_get(&follower->by_path, path, strlen(path)))
        return;
    if (follower->by_path.count >= ADOPT_DIRECTORIES_MAX) {
        log_error("%s is left out: adoption looks into %d directories at most", path, ADOPT_DIRECTORIES_MAX);
        return;
    }
    struct directory *directory = NEW(struct directory);
    *directory = (struct directory){ must_strdup(path), depth, -1, due, .is_early = !follower->has_begun };
    table_put(&follower->by_path, path, strlen(path), directory);
}

static void stop_watching(struct follower *follower, struct directory *directory)
{
    if (directory->watch < 0)
        return;
    table_remove_number(&follower->by_watch, (uint64_t)directory->watch);
    inotify_rm_watch(follower->inotify, directory->watch);
    directory->watch = -1;
}

static void forget(struct follower *follower, struct directory *directory)
{
    if (!directory)
        return;
    table_remove(&follower->by_path, directory->path, strlen(directory->path));
    stop_watching(follower, directory);
    renames_remove(&follower->renames, &directory->name);
    free(directory->path);
    free(directory);
}

static void forget_all(struct follower *follower)
{
    struct table_cursor cursor = { 0 };
    for (struct directory *directory; (directory = table_next(&follower->by_path, &cursor));)
        forget(follower, directory);
}

static void note_roots(struct follower *follower)
{
    const char *root;
    for (size_t i = 0; (root = adopt_root(follower->options, i)); i++)
        note(follower, root, 0, 0);
}

static void note_children(struct follower *follower, const struct directory *parent)
{
    AUTO_CLOSEDIR DIR *listing = opendir(parent->path);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        AUTO_FREE char *path = must_format("%s/%s", parent->path, entry->d_name);
        if (adopt_may_hold_state(entry))
            note(follower, path, parent->depth + 1, 0);
    }
}

static void start_watching(struct follower *follower, struct directory *directory)
{
    int r = directory->depth == 0 ? file_watch_or_await(follower->inotify, directory->path)
                                  : file_watch(follower->inotify, directory->path);
    if (r < 0) {
        if (r != -ENOENT && r != -ENOTDIR && !directory->has_failed)
            log_error("containers in %s are not adopted: %s", directory->path, file_watch_failure(r));
        directory->has_failed |= r != -ENOENT;
        return;
    }
    directory->watch = r;
    table_put_number(&follower->by_watch, (uint64_t)r, directory);
    note_children(follower, directory);
    if (directory->depth > 0)
        directory->due = 0; /* its state may have come before the watch */
}

/* Whether it has the state of a container that runs. */
static bool examine(struct follower *follower, struct directory *directory, struct state *ret)
{
    struct error error;
    int r = directory->depth == 0
                ? -ENOENT
                : runtime_read_state(directory->path, strrchr(directory->path, '/') + 1, ret, &error);
    directory->due = NO_DEADLINE;
    directory->is_refused = false;
    if (r == -ENOENT && directory->watch < 0)
        start_watching(follower, directory);
    else if (r < 0 && r != -ENOENT)
        log_error("cannot adopt the container in %s: %s", directory->path, error.text);
    if (r < 0)
        return false;

    stop_watching(follower, directory);
    /* docker never drops its runtime's hooks, so a container without them was given another on purpose. */
    bool is_left_out = !ret->has_hook && !directory->is_early && strstr(directory->path, "/moby/");
    if (!is_left_out && adopt_is_running(ret))
        return true;
    state_release(ret);
    return false;
}

static void offer(struct follower *follower, struct directory *directory, const struct state *state)
{
    pod_annotations_add(follower->options->socket_path, state);
    AUTO_CONTAINER struct container container;
    container_describe(state, clock_monotonic() + follower->options->timeout, &container);
    if (container.ended)
        return;

    /* The collector logs a refusal itself. */
    struct error error;
    enum origin origin = directory->is_early && !directory->is_offered ? ORIGIN_ADOPT : ORIGIN_RECHECK;
    int r = adopt_register(follower->options->socket_path, origin, state, &container, NO_DEADLINE, &error);
    if (r < 0 && r != -EREMOTEIO)
        log_error("container %s is not counted: %s", state->id, error.text);
    directory->is_offered = true;
    directory->is_refused = r < 0 && !container.problem;
    renames_add(&follower->renames, &directory->name, state->id, &container.identity, &directory->due);
}

/* Gives those that are due. `next` is lowered to when the first of the others is. */
static struct directory **list_due(struct follower *follower, size_t *ret_count, uint64_t *next)
{
    uint64_t now = clock_monotonic();
    bool seeks_roots = follower->roots_due <= now, retries = follower->retry_due <= now;
    if (seeks_roots)
        follower->roots_due = NO_DEADLINE;
    if (retries) {
        follower->retry_due = NO_DEADLINE;
        follower->next_retry = now + SETTLING_TIME;
    }

    struct directory **due = NULL;
    struct table_cursor cursor = { 0 };
    *ret_count = 0;
    for (struct directory *each; (each = table_next(&follower->by_path, &cursor));) {
        if (retries && each->is_refused)
            follower->next_retry += RETRY_PAUSE;
        if (each->due <= now || (retries && each->is_refused) ||
            (seeks_roots && each->depth == 0 && each->watch < 0))
            *ARRAY_APPEND(due, *ret_count) = each;
        else
            *next = MIN(*next, each->due);
    }
    return due;
}

/* Gives the time of the next work. */
static uint64_t work(struct follower *follower)
{
    uint64_t next = renames_check(&follower->renames);
    AUTO_FREE struct candidate *running = NULL;
    size_t running_count = 0;

    for (size_t count = 1; count > 0;) {
        AUTO_FREE struct directory **due = list_due(follower, &count, &next);
        for (size_t i = 0; i < count; i++) {
            struct state state;
            if (examine(follower, due[i], &state))
                *ARRAY_APPEND(running, running_count) = (struct candidate){ state, due[i] };
        }
    }
    follower->has_begun = true;
    if (!running)
        return MIN(next, MIN(follower->roots_due, follower->retry_due));

    qsort(running, running_count, sizeof *running, adopt_compare_age);
    for (size_t i = 0; i < running_count; i++) {
        offer(follower, running[i].directory, &running[i].state);
        state_release(&running[i].state);
    }
    return 0;
}

static void notice(struct follower *follower, const struct inotify_event *event)
{
    struct directory *directory = table_get_number(&follower->by_watch, (uint64_t)event->wd);
    if (event->mask & IN_Q_OVERFLOW) {
        forget_all(follower);
        note_roots(follower);
    } else if (!directory) {
        renames_notice(&follower->renames, event->wd);
    } else if (event->mask & IN_IGNORED) {
        stop_watching(follower, directory);
    } else if (event->len > 0 && (event->mask & IN_ISDIR)) {
        AUTO_FREE char *path = must_format("%s/%s", directory->path, event->name);
        forget(follower, table_get(&follower->by_path, path, strlen(path)));
        if (event->mask & (IN_CREATE | IN_MOVED_TO))
            note(follower, path, directory->depth + 1, clock_monotonic() + SETTLING_TIME);
    } else {
        look_soon(&directory->due);
    }
}

static void read_events(struct follower *follower)
{
    _Alignas(struct inotify_event) char events[16 * KIB];
    ssize_t size = read(follower->inotify, events, sizeof events);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)(events + at);
        notice(follower, event);
        at += (ssize_t)(sizeof *event + event->len);
    }
}

/* False once standard input has ended. */
static bool wait_for_news(struct follower *follower, int mounts, uint64_t deadline)
{
    struct pollfd fds[] = { { .fd = STDIN_FILENO, .events = POLLIN },
                            { .fd = follower->inotify, .events = POLLIN },
                            { .fd = follower->roots_due == NO_DEADLINE ? mounts : -1, .events = POLLPRI } };
    struct timespec left = clock_timespec(clock_until(deadline));
    ppoll(fds, ARRAY_SIZE(fds), deadline == NO_DEADLINE ? NULL : &left, NULL);

    if (fds[1].revents)
        read_events(follower);
    if (fds[1].revents || fds[2].revents)
        look_soon(&follower->roots_due);
    if (!fds[0].revents)
        return true;
    char bytes[256];
    follower->retry_due = follower->next_retry;
    return read(STDIN_FILENO, bytes, sizeof bytes) > 0;
}

bool follow_all(const struct options *options)
{
    AUTO_CLOSE int inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (inotify < 0) {
        log_error("cannot follow containers: %m; raise fs.inotify.max_user_instances");
        adopt_all(options);
        return false;
    }
    /* A user's runtime folder is mounted over an empty one, of which inotify tells nothing. */
    AUTO_CLOSE int mounts = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
    signal(SIGPIPE, SIG_IGN);

    struct follower follower = { options, inotify, .renames.inotify = inotify, .roots_due = NO_DEADLINE,
                                 .retry_due = NO_DEADLINE };
    note_roots(&follower);
    while (wait_for_news(&follower, mounts, work(&follower)))
        continue;

    forget_all(&follower);
    table_release(&follower.by_path, NULL);
    table_release(&follower.by_watch, NULL);
    table_release(&follower.renames.folders, NULL);
    return true;
}
