#include "opener/files.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/kernel/in_root.h"

#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#define COPY_STEP (128 * KIB)

/* These two are in no header of the kernel's that we can count on. */
#define ZFS_MAGIC 0x2fc12fc1
#define BCACHEFS_MAGIC 0xca451a4e

/* No process and no network stands between these and their reader. */
static const uint32_t local_types[] = { EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,      BTRFS_SUPER_MAGIC,
                                        F2FS_SUPER_MAGIC, TMPFS_MAGIC,          RAMFS_MAGIC,
                                        SQUASHFS_MAGIC,   EROFS_SUPER_MAGIC_V1, ZFS_MAGIC,
                                        BCACHEFS_MAGIC };

/* Their regular files are the kernel's controls: to open or read one may have effects. */
static const uint32_t control_types[] = { PROC_SUPER_MAGIC, SYSFS_MAGIC,        DEBUGFS_MAGIC,
                                          TRACEFS_MAGIC,    CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC,
                                          SECURITYFS_MAGIC, SELINUX_MAGIC,      BPF_FS_MAGIC,
                                          EFIVARFS_MAGIC,   PSTOREFS_MAGIC,     NSFS_MAGIC };

static bool is_on(int fd, const uint32_t *types, size_t count)
{
    struct statfs file_system;
    if (fstatfs(fd, &file_system) < 0)
        return false;
    for (size_t i = 0; i < count; i++)
        if ((uint32_t)file_system.f_type == types[i])
            return true;
    return false;
}

bool files_is_on_overlay(int fd)
{
    return is_on(fd, &(uint32_t){ OVERLAYFS_SUPER_MAGIC }, 1);
}

int files_open(int handle, struct stat *ret_status)
{
    if (fstat(handle, ret_status) < 0)
        return -errno;
    if (!S_ISREG(ret_status->st_mode) || is_on(handle, control_types, ARRAY_SIZE(control_types)))
        return -EINVAL;

    /* Without O_NONBLOCK it would wait for the holder of a lease. */
    AUTO_FREE char *path = must_format("/proc/self/fd/%d", handle);
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int files_open_in(int root, const char *path, struct stat *ret_status)
{
    AUTO_CLOSE int handle = root < 0 ? -ENOENT : in_root_find(root, path);
    return handle < 0 ? handle : files_open(handle, ret_status);
}

int files_copy(int fd, uint64_t offset, uint64_t length)
{
    AUTO_CLOSE int copy = memfd_create("ociperf-copy", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (copy < 0)
        return -errno;

    AUTO_FREE char *bytes = must_realloc(NULL, COPY_STEP, 1);
    for (uint64_t done = 0; done < length;) {
        ssize_t size = pread(fd, bytes, MIN(length - done, COPY_STEP), (off_t)(offset + done));
        if (size == 0)
            break;
        int r = size < 0 ? -errno : file_write_all(copy, bytes, (size_t)size);
        if (r < 0)
            return r;
        done += (uint64_t)size;
    }

    if (fcntl(copy, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE | F_SEAL_SEAL) < 0 ||
        lseek(copy, 0, SEEK_SET) < 0)
        return -errno;
    return MOVE_FD(copy);
}

/* An overlay does not tell what its layer is on, but passes this call down. FUSE and NFS do not have it. */
static bool is_on_local_layer(int fd)
{
    return files_is_on_overlay(fd) && ioctl(fd, FS_IOC_FIEMAP, &(struct fiemap){ .fm_length = 1 }) == 0;
}

int files_make_safe(int fd, const struct stat *status)
{
    if (is_on(fd, local_types, ARRAY_SIZE(local_types)) || is_on_local_layer(fd)) {
        int same = fcntl(fd, F_DUPFD_CLOEXEC, 0);
        return same < 0 ? -errno : same;
    }
    return (uint64_t)status->st_size > FILE_COPY_MAX ? -EFBIG : files_copy(fd, 0, (uint64_t)status->st_size);
}
