#include "sampling/cgroup_walk.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

void cgroup_walk_reset(struct cgroup_walk *walk)
{
    buffer_release(&walk->paths);
    *walk = (struct cgroup_walk){ 0 };
}

static void end_path(struct cgroup_walk *walk)
{
    buffer_add_char(&walk->paths, '\0');
    walk->count++;
}

static size_t depth_of(const char *path)
{
    size_t depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

static void add_children(struct cgroup_walk *walk, int fd, const char *path)
{
    /* Most cgroups have no children, and the link count tells without listing their 30 files. */
    struct stat status;
    if ((fstat(fd, &status) == 0 && status.st_nlink == 2) || depth_of(path) >= CGROUP_WALK_DEPTH_MAX)
        return;

    AUTO_CLOSEDIR DIR *listing = file_open_listing(fd, ".");
    if (!listing)
        return;

    for (const struct dirent *entry; walk->count < CGROUP_WALK_COUNT_MAX && (entry = readdir(listing));) {
        const char *name = entry->d_name;
        if (entry->d_type == DT_DIR && !text_equal(name, ".") && !text_equal(name, "..") &&
            strlen(path) + strlen(name) < PATH_MAX) {
            buffer_add_format(&walk->paths, "%s/%s", path, name);
            end_path(walk);
        }
    }
}

bool cgroup_walk_continue(struct cgroup_walk *walk, int top_fd, uint64_t deadline, cgroup_visitor *visit,
                          void *userdata)
{
    if (walk->count == 0)
        end_path(walk);

    for (size_t done = 0; walk->next < walk->paths.length; done++) {
        if (done >= CGROUPS_OF_A_SLICE && clock_monotonic() >= deadline)
            return false;
        AUTO_FREE char *path = must_strdup(walk->paths.data + walk->next);
        walk->next += strlen(path) + 1;

        AUTO_CLOSE int fd =
            openat(top_fd, *path ? path + 1 : ".", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (fd >= 0) {
            visit(fd, path, userdata);
            add_children(walk, fd, path);
        }
    }
    return true;
}
