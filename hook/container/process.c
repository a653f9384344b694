#include "container/process.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <sys/stat.h>

int process_read(pid_t pid, struct task_stat *ret)
{
    AUTO_FREE char *path = must_format("/proc/%d/stat", pid);
    int r = task_read_stat(AT_FDCWD, path, ret);
    if (r == -ENOENT)
        return -ESRCH;
    return r == 0 && ret->ended ? -ESRCH : r;
}

bool process_is_being_restored(const struct task_stat *process)
{
    return process->is_only_forked && text_equal(process->name, "criu");
}

/* The link reads KIND:[INODE]. */
static int read_namespace_inode(int folder, const char *kind, uint64_t *ret)
{
    char link[64] = { 0 };
    if (readlinkat(folder, kind, link, sizeof link - 1) < 0)
        return -errno;
    const char *bracket = strchr(link, '[');
    *ret = bracket ? strtoull(bracket + 1, NULL, 10) : 0;
    return *ret ? 0 : -EBADMSG;
}

/* Listing the folder and following each link would double the cost, which every start pays. */
int process_read_namespaces(pid_t pid, struct namespaces *ret)
{
    static const char *const optional_kinds[] = { "net", "uts", "ipc", "pid", "user", "cgroup", "time" };

    AUTO_FREE char *path = must_format("/proc/%d/ns", pid);
    AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return errno == ENOENT ? -ESRCH : -errno;

    struct namespaces found = { 0 };
    for (size_t i = 0; i < ARRAY_SIZE(optional_kinds); i++) {
        uint64_t inode = 0;
        int r = read_namespace_inode(folder, optional_kinds[i], &inode);
        if (r == 0)
            found.pairs[found.count++] = (struct namespace_pair){ .kind = optional_kinds[i], .inode = inode };
        else if (r != -ENOENT)
            return r;
    }

    /* If this one is still there, those that were missing are configured out. All are on one file system. */
    struct stat status;
    if (fstatat(folder, "mnt", &status, 0) < 0)
        return errno == ENOENT ? -ESRCH : -errno;
    found.pairs[found.count++] = (struct namespace_pair){ .kind = "mnt", .inode = status.st_ino };
    found.device = status.st_dev;
    *ret = found;
    return 0;
}
