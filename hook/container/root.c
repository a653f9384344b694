#include "container/root.h"

#include "common/deadline.h"
#include "container/annotations.h"
#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/kernel/in_root.h"

#include <fcntl.h>

/* With copies of all that it needs, as its thread may outlive the state. */
struct root_search {
    pid_t pid;
    bool has_started;
    char *bundle;
    char *rootfs;
    int fd;
    struct error error;
};

static int find(struct root_search *search)
{
    AUTO_FREE char *link = must_format("/proc/%d/root", search->pid);
    AUTO_CLOSE int root = open(link, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return FAIL(&search->error, -errno, "%s: %m", link);
    if (search->has_started)
        return MOVE_FD(root);

    /* Before pivot_root the process still sees the host's paths, but only it has the volumes below them. */
    if (!search->rootfs)
        return FAIL(&search->error, -EBADMSG, "no root.path could be read from its bundle's config.json");
    AUTO_FREE char *path =
        must_format("%s/%s", search->rootfs[0] == '/' ? "" : search->bundle, search->rootfs);
    int r = in_root_find(root, path);
    return r < 0 ? FAIL(&search->error, r, "%s%s: %m", link, path) : r;
}

static void *run_search(void *data)
{
    struct root_search *search = data;
    search->fd = find(search);
    return NULL;
}

int root_open(const struct state *state, const char *rootfs, uint64_t deadline, struct warnings *warnings)
{
    struct root_search *search = NEW(struct root_search);
    search->pid = state->pid;
    search->has_started = state->start_ticks != 0;
    search->bundle = must_strdup(state->bundle ?: ".");
    search->rootfs = rootfs ? must_strdup(rootfs) : NULL;

    bool returned = deadline_call(run_search, search, deadline_halfway(deadline));
    int fd = returned ? MAX(search->fd, -1) : -1;
    if (fd < 0 && annotations_have(state->annotations, "profile"))
        warnings_add(warnings, "its root folder is unknown, so a short run's profile may lack names: %s",
                     returned ? search->error.text : "its file system did not answer in time");
    if (returned) {
        free(search->bundle);
        free(search->rootfs);
        free(search);
    }
    return fd;
}
