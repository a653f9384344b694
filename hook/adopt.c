#include "adopt.h"

#include "container/pod_annotations.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "runtimes/runtime.h"

#include <signal.h>

#define PAUSE_MIN (200 * MILLISECOND)
#define PAUSE_MAX (2 * SECOND)

/* podman and CRI-O leave runc and crun their own. The other two have one below for each namespace. */
static const char *const default_roots[] = { "/run/runc", "/run/crun", "/run/containerd/runc",
                                             "/run/docker/runtime-runc" };

struct adoption {
    struct state *running;
    size_t count;
    size_t directories;
    bool failed;
};

const char *adopt_root(const struct options *options, size_t index)
{
    if (options->runtime_root_count > 0)
        return index < options->runtime_root_count ? options->runtime_roots[index] : NULL;
    return index < ARRAY_SIZE(default_roots) ? default_roots[index] : NULL;
}

bool adopt_may_hold_state(const struct dirent *entry)
{
    return (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) && !text_equal(entry->d_name, ".") &&
           !text_equal(entry->d_name, "..");
}

/* A state outlives its container until `delete`, and by then the pid may be another process's. */
bool adopt_is_running(const struct state *state)
{
    struct task_stat first;
    return process_read(state->pid, &first) == 0 && first.start_ticks == state->start_ticks;
}

static void consider(struct adoption *adoption, struct state *state)
{
    if (adopt_is_running(state))
        *ARRAY_APPEND(adoption->running, adoption->count) = *state;
    else
        state_release(state);
}

static int search(struct adoption *adoption, const char *root, bool descend);

static void search_entry(struct adoption *adoption, const char *root, const char *name, bool descend)
{
    AUTO_FREE char *directory = must_format("%s/%s", root, name);
    struct state state;
    struct error error;

    int r = runtime_read_state(directory, name, &state, &error);
    if (r == 0) {
        consider(adoption, &state);
    } else if (r != -ENOENT) {
        log_error("cannot adopt the container in %s: %s", directory, error.text);
        adoption->failed = true;
    } else if (descend) {
        search(adoption, directory, false);
    }
}

static int search(struct adoption *adoption, const char *root, bool descend)
{
    AUTO_CLOSEDIR DIR *listing = opendir(root);
    if (!listing) {
        int r = -errno;
        if (r != -ENOENT && (descend || r != -ENOTDIR)) {
            log_error("cannot read the state directory %s: %m", root);
            adoption->failed = true;
        }
        return r;
    }

    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (!adopt_may_hold_state(entry))
            continue;
        if (++adoption->directories > ADOPT_DIRECTORIES_MAX) {
            log_error("the rest of %s is left out: adoption looks into %d directories at most", root,
                      ADOPT_DIRECTORIES_MAX);
            adoption->failed = true;
            break;
        }
        search_entry(adoption, root, entry->d_name, descend);
    }
    return 0;
}

int adopt_compare_age(const void *left, const void *right)
{
    const struct state *a = left;
    const struct state *b = right;
    if (a->start_ticks != b->start_ticks)
        return a->start_ticks < b->start_ticks ? -1 : 1;
    return (a->pid > b->pid) - (a->pid < b->pid);
}

static bool means_no_collector(int code)
{
    return code == -ENOENT || code == -ECONNREFUSED || code == -EACCES || code == -ETIMEDOUT;
}

int adopt_register(const char *socket_path, enum origin origin, const struct state *state,
                   struct container *container, uint64_t deadline, struct error *error)
{
    for (uint64_t pause = PAUSE_MIN;; pause = MIN(pause + pause / 2, PAUSE_MAX)) {
        int r = request_register(socket_path, origin, state, container, deadline, error);
        bool is_absent = means_no_collector(r) || r == -ECONNRESET;
        if (!(r == -EBUSY || (is_absent && deadline == NO_DEADLINE)) || clock_monotonic() + pause >= deadline)
            return r;
        struct timespec time = clock_timespec(pause);
        nanosleep(&time, NULL);
    }
}

static int adopt_one(const struct options *options, const struct state *state, struct error *error)
{
    uint64_t deadline = clock_monotonic() + options->timeout;
    pod_annotations_add(options->socket_path, state);
    AUTO_CONTAINER struct container container;
    container_describe(state, deadline, &container);
    return container.ended
               ? 0
               : adopt_register(options->socket_path, ORIGIN_ADOPT, state, &container, deadline, error);
}

static void register_all(const struct options *options, struct adoption *adoption)
{
    qsort(adoption->running, adoption->count, sizeof *adoption->running, adopt_compare_age);

    for (size_t i = 0; i < adoption->count; i++) {
        struct error error;
        int r = adopt_one(options, &adoption->running[i], &error);
        if (r == 0)
            continue;
        adoption->failed = true;
        if (means_no_collector(r)) {
            log_error("%zu of %zu containers are not adopted: %s", adoption->count - i, adoption->count,
                      error.text);
            return;
        }
        log_error("container %s is not counted: %s", adoption->running[i].id, error.text);
    }
}

bool adopt_all(const struct options *options)
{
    struct adoption adoption = { 0 };

    /* A log reader that went away is no reason to leave containers out. */
    signal(SIGPIPE, SIG_IGN);

    const char *root;
    for (size_t i = 0; (root = adopt_root(options, i)); i++)
        if (search(&adoption, root, true) == -ENOENT && options->runtime_root_count > 0)
            log_info("nothing to adopt in %s: it does not exist", root);

    if (adoption.running)
        register_all(options, &adoption);

    for (size_t i = 0; i < adoption.count; i++)
        state_release(&adoption.running[i]);
    free(adoption.running);
    return !adoption.failed;
}
