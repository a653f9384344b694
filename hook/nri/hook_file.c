#include "nri/hook_file.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/bundle/hook_copy.h"
#include "lib/kernel/in_root.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

/* From a pod, the same path may be another file, or be mounted with other flags. */
static int check_as_runtime(const char *path, pid_t runtime, struct error *error)
{
    AUTO_FREE char *link = must_format("/proc/%d/root", runtime);
    AUTO_CLOSE int root = open(link, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return FAIL(
            error, -errno,
            "cannot see whether the runtime has the hook: %s: %m. In a container, the plugin needs the "
            "host's pid namespace and CAP_SYS_PTRACE",
            link);

    AUTO_CLOSE int fd = in_root_find(root, path);
    struct stat status;
    struct statvfs mount;
    if (fd < 0 || fstat(fd, &status) < 0 || fstatvfs(fd, &mount) < 0)
        return FAIL(error, fd < 0 ? fd : -errno,
                    "the runtime does not find the hook %s: %m. In a container, mount the host's folder at "
                    "the same path",
                    path);
    if (!S_ISREG(status.st_mode) || !(status.st_mode & S_IXUSR))
        return FAIL(error, -ENOEXEC, "the hook %s is not an executable file", path);
    if (mount.f_flag & ST_NOEXEC)
        return FAIL(error, -ENOEXEC,
                    "the hook %s is on a noexec mount: choose another folder with --copy-hook-to", path);
    return 0;
}

int hook_file_prepare(struct hook_file *file, pid_t runtime, struct error *error)
{
    if (file->is_copy && (!file->is_fresh || access(file->path, F_OK) < 0)) {
        int r = hook_copy(file->path, error);
        if (r < 0)
            return r;
        file->is_fresh = true;
    }
    return check_as_runtime(file->path, runtime, error);
}
