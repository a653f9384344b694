#include "lib/kernel/cgroup_mount.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/kernel/cgroup.h"

#include <sched.h>
#include <sys/stat.h>

#define MEMBERSHIP_MAX (256 * KIB)
#define MOUNTINFO_MAX (64 * MIB)

/* Fixed by the kernel: the inode of the cgroup namespace that the machine boots in. */
#define INITIAL_CGROUP_NAMESPACE 0xEFFFFFFBU

#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

static const struct {
    int version;
    const char *point;
} usual_mounts[] = {
    { 2, "/sys/fs/cgroup" },
    { 2, "/sys/fs/cgroup/unified" },
    { 1, "/sys/fs/cgroup/perf_event" },
};

/* A line of mountinfo, into which the strings point. */
struct mount {
    int id;
    int version; /* 0 unless it is cgroup2, or the v1 hierarchy with perf_event */
    const char *root;
    const char *point;
};

static bool lists_perf_event(char *list)
{
    for (const char *word; (word = strsep(&list, ","));)
        if (text_equal(word, "perf_event"))
            return true;
    return false;
}

/* Gives the hierarchy's version, and the process's path in it. */
static int read_membership(const char *process, char **ret_path, struct error *error)
{
    AUTO_FREE char *file = must_format("/proc/%s/cgroup", process);
    AUTO_BUFFER struct buffer contents = { 0 };
    AUTO_CLOSE int fd = open(file, O_RDONLY | O_CLOEXEC);
    int r = fd < 0 ? -errno : file_read_all(fd, MEMBERSHIP_MAX, &contents);
    if (r == -ENOENT || r == -ESRCH)
        return FAIL(error, -ESRCH, "there is no %s: the process has ended, or /proc is not mounted", file);
    if (r < 0)
        return FAIL(error, r, "cannot read %s: %m", file);

    const char *unified = NULL;
    for (char *rest = contents.data, *line; (line = strsep(&rest, "\n"));) {
        const char *number = strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (!line)
            continue;
        if (lists_perf_event(controllers)) {
            *ret_path = must_strdup(line);
            return 1;
        }
        if (text_equal(number, "0"))
            unified = line;
    }
    if (!unified)
        return FAIL(error, -ENOMEDIUM,
                    "no cgroup hierarchy carries perf_event: mount cgroup2, or cgroup v1 with -o perf_event");
    *ret_path = must_strdup(unified);
    return 2;
}

static int hierarchy_version(struct error *error)
{
    AUTO_FREE char *path = NULL;
    return read_membership("self", &path, error);
}

/* mountinfo writes a space, a tab, a newline and a backslash as \ooo. */
static char *unescape(char *text)
{
    char *out = text;
    for (const char *in = text; *in;) {
        if (in[0] == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out++ = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
            in += 4;
        } else {
            *out++ = *in++;
        }
    }
    *out = '\0';
    return text;
}

/* Takes the next line off `rest`: ID PARENT DEVICE ROOT POINT OPTIONS [TAG...] - TYPE SOURCE OPTIONS */
static bool next_mount(char **rest, struct mount *ret)
{
    for (char *line; (line = strsep(rest, "\n"));) {
        char *tail = strstr(line, " - cgroup");
        if (!tail)
            continue;
        tail += strlen(" - ");

        char *fields[5];
        for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
            fields[i] = strsep(&line, " ");
        const char *type = strsep(&tail, " ");
        strsep(&tail, " ");
        if (!line || !tail)
            continue;

        *ret = (struct mount){ .id = (int)strtol(fields[0], NULL, 10),
                               .root = unescape(fields[3]),
                               .point = unescape(fields[4]) };
        if (text_equal(type, "cgroup2"))
            ret->version = 2;
        else if (text_equal(type, "cgroup") && lists_perf_event(tail))
            ret->version = 1;
        return true;
    }
    return false;
}

static int read_mountinfo(struct buffer *contents, struct error *error)
{
    int r = file_read_at(AT_FDCWD, "/proc/self/mountinfo", MOUNTINFO_MAX, contents);
    return r < 0 ? FAIL(error, r, "cannot read /proc/self/mountinfo: %m") : 0;
}

/* The id that mountinfo gives the mount through which `fd` was opened, or a negative errno value. */
static int mount_id_of(int fd)
{
    union {
        struct file_handle handle;
        char room[sizeof(struct file_handle) + MAX_HANDLE_SZ];
    } name = { .handle.handle_bytes = MAX_HANDLE_SZ };
    int id;
    return name_to_handle_at(fd, "", &name.handle, &id, AT_EMPTY_PATH) < 0 ? -errno : id;
}

/* What follows `top` in `path`, without a leading slash. NULL unless `path` is `top` or lies below it. */
static const char *path_below(const char *path, const char *top)
{
    const char *rest = text_after(path, text_equal(top, "/") ? "" : top);
    if (!rest || (*rest && *rest != '/'))
        return NULL;
    /* A cgroup outside the reader's cgroup namespace is written as /../NAME. */
    if (text_equal(rest, "/..") || text_after(rest, "/../"))
        return NULL;
    return *rest ? rest + 1 : rest;
}

/*
 * mountinfo takes milliseconds on a host with many mounts. It is not needed where paths start at the
 * hierarchy's real root, and that root is what is mounted in a usual place.
 */
static int open_in_usual_mount(int version, const char *path)
{
    struct stat status;
    const char *rest = path_below(path, "/");
    if (!rest || stat("/proc/self/ns/cgroup", &status) < 0 || status.st_ino != INITIAL_CGROUP_NAMESPACE)
        return -ENOENT;

    for (size_t i = 0; i < ARRAY_SIZE(usual_mounts); i++) {
        if (usual_mounts[i].version != version)
            continue;
        uint64_t id;
        AUTO_CLOSE int top = open(usual_mounts[i].point, DIRECTORY_FLAGS);
        if (top < 0 || cgroup_version(top) != version || cgroup_id(top, &id) < 0 || !cgroup_id_is_root(id))
            continue;
        AUTO_CLOSE int fd = openat(top, *rest ? rest : ".", DIRECTORY_FLAGS);
        if (fd >= 0 && mount_id_of(fd) == mount_id_of(top))
            return MOVE_FD(fd);
    }
    return -ENOENT;
}

static int open_in_listed_mount(int version, const char *path, struct error *error)
{
    AUTO_BUFFER struct buffer mountinfo = { 0 };
    int r = read_mountinfo(&mountinfo, error);
    if (r < 0)
        return r;

    r = FAIL(error, -ENOMEDIUM, "no mount of %s shows the cgroup %s: mount the whole hierarchy",
             version == 2 ? "cgroup2" : "cgroup v1's perf_event", path);
    struct mount mount;
    for (char *lines = mountinfo.data; next_mount(&lines, &mount);) {
        const char *rest = mount.version == version ? path_below(path, mount.root) : NULL;
        if (!rest)
            continue;
        /* mountinfo also lists mounts that a later one hides: their paths lead into that one. */
        AUTO_CLOSE int top = open(mount.point, DIRECTORY_FLAGS);
        if (top < 0 || mount_id_of(top) != mount.id)
            continue;

        AUTO_CLOSE int fd = openat(top, *rest ? rest : ".", DIRECTORY_FLAGS);
        if (fd >= 0 && mount_id_of(fd) == mount.id)
            return MOVE_FD(fd);
        if (fd < 0 && errno == ENOENT)
            r = FAIL(error, -ENOENT, "there is no cgroup %s: %s/%s does not exist", path, mount.point, rest);
        else if (fd < 0)
            r = FAIL(error, -errno, "cannot open the cgroup %s/%s: %m", mount.point, rest);
    }
    return r;
}

static int open_in_hierarchy(int version, const char *path, struct error *error)
{
    int fd = open_in_usual_mount(version, path);
    return fd >= 0 ? fd : open_in_listed_mount(version, path, error);
}

int cgroup_open_of_process(pid_t pid, char **ret_path, struct error *error)
{
    AUTO_FREE char *process = must_format("%d", pid);
    AUTO_FREE char *path = NULL;
    int version = read_membership(process, &path, error);
    if (version < 0)
        return version;

    int fd = open_in_hierarchy(version, path, error);
    if (fd >= 0)
        *ret_path = MOVE(path);
    return fd;
}

/* As the kernel writes it: one slash before each name, and none at the end. */
static int normalize(const char *path, char **ret, struct error *error)
{
    AUTO_FREE char *copy = must_strdup(path);
    AUTO_BUFFER struct buffer normal = { 0 };

    if (!*path)
        return FAIL(error, -EINVAL, "the cgroup's path is empty: give one such as /system.slice/ssh.service");
    for (char *rest = copy, *name; (name = strsep(&rest, "/"));) {
        if (text_equal(name, ".."))
            return FAIL(error, -EINVAL, "the cgroup's path %s has \"..\" in it: give it from the root", path);
        if (*name && !text_equal(name, "."))
            buffer_add_format(&normal, "/%s", name);
    }
    *ret = normal.length > 0 ? buffer_take(&normal) : must_strdup("/");
    return 0;
}

static int open_normalized(const char *path, char **ret_path, struct error *error)
{
    AUTO_FREE char *normal = NULL;
    int r = normalize(path, &normal, error);
    if (r < 0)
        return r;
    int version = hierarchy_version(error);
    if (version < 0)
        return version;

    int fd = open_in_hierarchy(version, normal, error);
    if (fd >= 0)
        *ret_path = MOVE(normal);
    return fd;
}

int cgroup_open_path(const char *path, struct error *error)
{
    AUTO_FREE char *normal = NULL;
    return open_normalized(path, &normal, error);
}

static int path_of_directory(int fd, const char *directory, char **ret_path, struct error *error)
{
    AUTO_BUFFER struct buffer mountinfo = { 0 };
    AUTO_FREE char *real = realpath(directory, NULL);
    if (!real)
        return FAIL(error, -errno, "cannot resolve %s: %m", directory);
    int version = hierarchy_version(error);
    int r = version < 0 ? version : read_mountinfo(&mountinfo, error);
    if (r < 0)
        return r;

    int id = mount_id_of(fd);
    struct mount mount;
    for (char *lines = mountinfo.data; next_mount(&lines, &mount);) {
        const char *rest = mount.id == id ? path_below(real, mount.point) : NULL;
        if (!rest)
            continue;
        AUTO_FREE char *path =
            must_format("%s%s%s", mount.root, *rest && !text_equal(mount.root, "/") ? "/" : "", rest);
        if (mount.version != version)
            return FAIL(error, -EMEDIUMTYPE,
                        "%s is not in the hierarchy that carries perf_event, which here is %s: "
                        "for the cgroup of the same name there, give %s",
                        directory, version == 2 ? "cgroup2" : "cgroup v1's perf_event", path);
        *ret_path = MOVE(path);
        return 0;
    }
    return FAIL(error, -ENOMEDIUM, "%s is in none of this process's mounts: give the cgroup's path",
                directory);
}

int cgroup_open_typed(const char *typed, char **ret_path, struct error *error)
{
    AUTO_CLOSE int fd = open(typed, DIRECTORY_FLAGS);
    if (fd < 0 && text_after(typed, "/sys/fs/cgroup/"))
        return FAIL(error, -errno, "cannot open the cgroup %s: %m", typed);
    if (fd < 0 || cgroup_version(fd) < 0)
        return open_normalized(typed, ret_path, error);

    int r = path_of_directory(fd, typed, ret_path, error);
    return r < 0 ? r : MOVE_FD(fd);
}

int cgroup_join_namespace_of_init(void)
{
    struct stat own, theirs;
    AUTO_CLOSE int fd = open("/proc/1/ns/cgroup", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &theirs) < 0 || stat("/proc/self/ns/cgroup", &own) < 0 ||
        own.st_ino == theirs.st_ino || own.st_ino == INITIAL_CGROUP_NAMESPACE)
        return 0;
    return setns(fd, CLONE_NEWCGROUP) < 0 ? -errno : 0;
}
