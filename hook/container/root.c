#include "container/root.h"

#include "common/deadline.h"
#include "container/annotations.h"
#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/kernel/in_root.h"

#include <fcntl.h>

/* With a copy of what it needs, as its thread may outlive the state. */
struct root_search {
    pid_t pid;
    char *path; /* below the process's own root; NULL for that itself */
    int fd;
    struct error error;
};

static int find(struct root_search *search)
{
    AUTO_FREE char *link = must_format("/proc/%d/root", search->pid);
    AUTO_CLOSE int root = open(link, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return FAIL(&search->error, -errno, "%s: %m", link);
    if (!search->path)
        return MOVE_FD(root);

    int r = in_root_find(root, search->path);
    return r < 0 ? FAIL(&search->error, r, "%s%s: %m", link, search->path) : r;
}

static void *run_search(void *data)
{
    struct root_search *search = data;
    search->fd = find(search);
    return NULL;
}

static int give_up(const struct state *state, const char *why, struct warnings *warnings)
{
    if (annotations_have(state->annotations, "profile"))
        warnings_add(warnings, "its root folder is unknown, so a short run's profile may lack names: %s",
                     why);
    return -1;
}

int root_open(const struct state *state, const struct container_command *command, uint64_t deadline,
              struct warnings *warnings)
{
    /* Before pivot_root the process still sees the host's paths, but only it has the volumes below them. */
    char *path = NULL;
    if (state->start_ticks == 0) {
        const char *rootfs = state->rootfs ?: command->rootfs;
        const char *base = rootfs && *rootfs == '/' ? "" : state->bundle;
        if (!rootfs || !base)
            return give_up(state, command->problem ?: "its bundle's config.json has no root.path", warnings);
        path = must_format("%s/%s", base, rootfs);
    }

    struct root_search *search = NEW(struct root_search);
    *search = (struct root_search){ .pid = state->pid, .path = path };
    if (!deadline_call(run_search, search, deadline_halfway(deadline)))
        return give_up(state, "its file system did not answer in time", warnings);

    int fd = search->fd < 0 ? give_up(state, search->error.text, warnings) : search->fd;
    free(search->path);
    free(search);
    return fd;
}
