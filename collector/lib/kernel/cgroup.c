#include "lib/kernel/cgroup.h"

#include "lib/base/buffer.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

int cgroup_version(int fd)
{
    struct statfs file_system;
    struct stat status;

    /* An O_PATH descriptor passes these; perf_event_open rejects it later. */
    if (fstatfs(fd, &file_system) < 0)
        return -errno;
    if (file_system.f_type != CGROUP_SUPER_MAGIC && file_system.f_type != CGROUP2_SUPER_MAGIC)
        return -EMEDIUMTYPE;
    if (fstat(fd, &status) < 0)
        return -errno;
    if (!S_ISDIR(status.st_mode))
        return -ENOTDIR;
    return file_system.f_type == CGROUP2_SUPER_MAGIC ? 2 : 1;
}

int cgroup_id(int fd, uint64_t *ret)
{
    union {
        struct file_handle handle;
        char room[sizeof(struct file_handle) + sizeof(uint64_t)];
    } id = { .handle.handle_bytes = sizeof(uint64_t) };
    int mount_id;

    if (name_to_handle_at(fd, "", &id.handle, &mount_id, AT_EMPTY_PATH) < 0)
        return -errno;
    memcpy(ret, id.handle.f_handle, sizeof *ret);
    return 0;
}

static bool means_removed(int code)
{
    return code == -ENOENT || code == -ENODEV;
}

bool cgroup_is_removed(int fd)
{
    /* Not access(2), in which only root keeps the capability to look into a closed cgroup. */
    struct stat status;
    return fstatat(fd, "cgroup.procs", &status, 0) < 0 && means_removed(-errno);
}

struct walk {
    cgroup_visitor *visit;
    void *userdata;
    struct buffer path;
    unsigned visited;
    bool cut;
};

static int walk_from(struct walk *walk, int fd, unsigned depth);

static int walk_children(struct walk *walk, int fd, unsigned depth)
{
    AUTO_CLOSEDIR DIR *listing = file_open_listing(fd, ".");
    if (!listing)
        return means_removed(-errno) ? 0 : -errno;

    size_t path_length = walk->path.length;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (entry->d_type != DT_DIR || text_equal(entry->d_name, ".") || text_equal(entry->d_name, ".."))
            continue;
        if (depth >= CGROUP_WALK_DEPTH_MAX || walk->visited >= CGROUP_WALK_COUNT_MAX) {
            walk->cut = true;
            break;
        }

        AUTO_CLOSE int child = openat(fd, entry->d_name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (child < 0 && means_removed(-errno))
            continue;
        if (child < 0)
            return -errno;
        buffer_add_format(&walk->path, "/%s", entry->d_name);
        int r = walk_from(walk, child, depth + 1);
        buffer_truncate(&walk->path, path_length);
        if (r != 0)
            return r;
    }
    return 0;
}

static int walk_from(struct walk *walk, int fd, unsigned depth)
{
    walk->visited++;
    int r = walk->visit(fd, buffer_text(&walk->path), walk->userdata);
    if (r != 0)
        return r;

    /* Most cgroups have no children, and the link count tells without listing their 30 files. */
    struct stat status;
    if (fstat(fd, &status) == 0 && status.st_nlink == 2)
        return 0;
    return walk_children(walk, fd, depth);
}

int cgroup_walk(int fd, cgroup_visitor *visit, void *userdata)
{
    struct walk walk = { .visit = visit, .userdata = userdata };
    int r = walk_from(&walk, fd, 0);
    buffer_release(&walk.path);
    return r == 0 && walk.cut ? -E2BIG : r;
}

static int each_listed(int fd, const char *name, cgroup_task_visitor *visit, void *userdata)
{
    AUTO_FCLOSE FILE *list = file_open_stream(fd, name);
    if (!list)
        return means_removed(-errno) ? 0 : -errno;

    for (char line[32]; fgets(line, sizeof line, list);) {
        int r = visit((pid_t)strtol(line, NULL, 10), userdata);
        if (r != 0)
            return r;
    }
    /* A threaded cgroup has no list of processes: they stand in that of its domain. */
    return ferror(list) && !means_removed(-errno) && errno != EOPNOTSUPP ? -errno : 0;
}

int cgroup_each_process(int fd, cgroup_task_visitor *visit, void *userdata)
{
    return each_listed(fd, "cgroup.procs", visit, userdata);
}

int cgroup_each_thread(int fd, cgroup_task_visitor *visit, void *userdata)
{
    return each_listed(fd, cgroup_version(fd) == 1 ? "tasks" : "cgroup.threads", visit, userdata);
}

static int stop_at_process(pid_t pid, void *userdata)
{
    return pid == *(const pid_t *)userdata;
}

static int search_cgroup(int fd, UNUSED const char *path, void *userdata)
{
    return cgroup_each_process(fd, stop_at_process, userdata);
}

int cgroup_has_process(int fd, pid_t pid)
{
    return cgroup_walk(fd, search_cgroup, &pid);
}

static int stop_at_task(UNUSED pid_t id, UNUSED void *userdata)
{
    return 1;
}

static int stop_if_populated(int fd, UNUSED const char *path, UNUSED void *userdata)
{
    return cgroup_each_thread(fd, stop_at_task, NULL);
}

int cgroup_is_populated(int fd)
{
    if (cgroup_version(fd) == 1)
        return cgroup_walk(fd, stop_if_populated, NULL);

    AUTO_CLOSE int events_fd = cgroup_events_open(fd);
    if (events_fd < 0)
        return means_removed(events_fd) ? 0 : events_fd;
    return cgroup_events_read_populated(events_fd);
}

int cgroup_cpu_time(int fd, uint64_t *ret)
{
    AUTO_BUFFER struct buffer text = { 0 };
    int r = file_read_at(fd, "cpu.stat", 4 * KIB, &text);
    const char *number = text_after(buffer_text(&text), "usage_usec ");
    if (r < 0 || !number)
        return r ?: -ENODATA;
    *ret = strtoull(number, NULL, 10) * MICROSECOND;
    return 0;
}

int cgroup_events_open(int fd)
{
    int events_fd = openat(fd, "cgroup.events", O_RDONLY | O_CLOEXEC);
    return events_fd < 0 ? -errno : events_fd;
}

int cgroup_events_read_populated(int events_fd)
{
    char text[256];
    ssize_t length = pread(events_fd, text, sizeof text - 1, 0);
    if (length < 0)
        return means_removed(-errno) ? 0 : -errno;
    text[length] = '\0';
    return strstr(text, "populated 0") ? 0 : 1;
}
