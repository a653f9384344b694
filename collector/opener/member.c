#include "opener/member.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/kernel/cgroup.h"

static int open_folder(pid_t id)
{
    AUTO_FREE char *path = must_format("/proc/%d", id);
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? -ESRCH : -errno;
    return fd;
}

static int stop_at_pid(pid_t id, void *wanted)
{
    return id == *(pid_t *)wanted;
}

static int stop_if_listed(int fd, UNUSED const char *path, void *wanted)
{
    return cgroup_each_process(fd, stop_at_pid, wanted) > 0;
}

/* Reading the link asks nothing of the container's file system. */
static bool has_ended(int folder)
{
    char first;
    return readlinkat(folder, "root", &first, sizeof first) < 0 && (errno == ENOENT || errno == ESRCH);
}

static int open_live_thread(int process)
{
    AUTO_CLOSEDIR DIR *listing = file_open_listing(process, "task");
    if (!listing)
        return -ESRCH;

    for (const struct dirent *entry; (entry = readdir(listing));) {
        /* Only /proc/TID has map_files. The id may be another's by the time that it is open. */
        AUTO_CLOSE int thread = open_folder((pid_t)strtol(entry->d_name, NULL, 10));
        if (thread >= 0 && faccessat(dirfd(listing), entry->d_name, F_OK, 0) == 0 && !has_ended(thread))
            return MOVE_FD(thread);
    }
    return -ESRCH;
}

int member_open(int cgroup_fd, pid_t pid)
{
    /* The folder comes first: it stays this process's, or goes dead, whoever gets the pid next. */
    AUTO_CLOSE int process = open_folder(pid);
    if (process < 0)
        return process;
    if (cgroup_walk(cgroup_fd, stop_if_listed, &pid) <= 0)
        return -ESRCH;
    return has_ended(process) ? open_live_thread(process) : MOVE_FD(process);
}

static int open_link(int member, const char *name)
{
    int fd = openat(member, name, O_CLOEXEC | (text_equal(name, "root") ? O_PATH | O_DIRECTORY : O_RDONLY));
    return fd < 0 ? -errno : fd;
}

int member_open_root(int member)
{
    return open_link(member, "root");
}

struct search {
    int cgroup_fd;
    const char *link;
    int fd;
};

static int stop_if_opened(pid_t pid, void *userdata)
{
    struct search *search = userdata;
    AUTO_CLOSE int member = member_open(search->cgroup_fd, pid);
    search->fd = member < 0 ? member : open_link(member, search->link);
    return search->fd >= 0;
}

static int try_each_process(int fd, UNUSED const char *path, void *search)
{
    return cgroup_each_process(fd, stop_if_opened, search) > 0;
}

int member_open_any(int cgroup_fd, const char *link)
{
    struct search search = { .cgroup_fd = cgroup_fd, .link = link, .fd = -ESRCH };
    cgroup_walk(cgroup_fd, try_each_process, &search);
    return search.fd;
}
