#include "opener/answers.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/samples/build_id.h"
#include "opener/evidence.h"
#include "opener/files.h"
#include "opener/mapped.h"
#include "opener/member.h"
#include "opener/sleeper.h"

#include <fcntl.h>

/* The rest is not read. */
#define MAPPINGS_SIZE_MAX (16 * MIB)

static void describe(const struct stat *status, const struct opener_request *request,
                     struct opener_reply *reply)
{
    reply->inode = status->st_ino;
    reply->device = status->st_dev;
    reply->size = (uint64_t)status->st_size;
    reply->modified = files_time(request->mapping.file.build_id_size > 0 ? status->st_mtim : status->st_ctim);
}

static int open_path(const struct places *places, const char *path, struct stat *ret_status)
{
    int fd = files_open_in(places->member_root, path, ret_status);
    return fd >= 0 ? fd : files_open_in(places->container_root, path, ret_status);
}

static int answer_file(const struct places *places, const struct opener_request *request,
                       struct opener_reply *reply)
{
    struct stat status;
    AUTO_CLOSE int fd = request->type == OPEN_MAPPED ? mapped_open(places, request, &status)
                                                     : open_path(places, request->path, &status);
    if (fd < 0)
        return fd;
    int r = request->is_copy ? evidence_of_copy(places->member, fd, &request->mapping) : 0;
    if (r < 0 && !(r == -ESRCH && request->is_program))
        return r;
    describe(&status, request, reply);
    return files_make_safe(fd, &status);
}

static int answer_build_id(const struct places *places, const struct opener_request *request)
{
    struct stat status;
    uint64_t offset = 0;
    size_t size = 0;
    AUTO_CLOSE int fd = mapped_open(places, request, &status);
    return fd < 0 ? fd : build_id_locate(fd, &offset, &size) ?: files_copy(fd, offset, size);
}

static int answer_host_debug_file(const char *path)
{
    if (!text_after(path, DEBUG_FOLDER "/") || strstr(path, "/.."))
        return -ENOENT;
    struct stat status;
    AUTO_CLOSE int root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int fd = files_open_in(root, path, &status);
    return fd < 0 ? fd : files_make_safe(fd, &status);
}

static int answer_mappings(const struct places *places, const struct opener_request *request,
                           struct opener_reply *reply)
{
    if (places->member < 0)
        return places->member;
    AUTO_CLOSE int fd = openat(places->member, "maps", O_RDONLY | O_CLOEXEC);
    int copy = fd < 0 ? -errno : files_copy(fd, 0, MAPPINGS_SIZE_MAX);
    reply->time = clock_monotonic(); /* it may show whatever was mapped up to now */
    reply->is_same_program = evidence_of_same_program(places->member, request);
    return copy;
}

/* Containers use the same few pids, so a map from the image or an earlier run often has the right name. */
static bool is_own_jit_map(const struct places *places, const struct opener_request *request,
                           const struct stat *status)
{
    if (request->offset > 0 && request->inode == status->st_ino)
        return true;

    uint64_t started = request->time + (clock_wall() - clock_monotonic());
    if (request->time == 0) {
        AUTO_FREE char *path = must_format("task/%d/stat", request->pid);
        struct task_stat task;
        if (places->member < 0 || task_read_stat(places->member, path, &task) < 0)
            return false;
        started = task_start_time(task.start_ticks);
    }
    return files_time(status->st_mtim) + files_time_lag() >= started;
}

static int answer_jit_map(const struct places *places, const struct opener_request *request,
                          struct opener_reply *reply)
{
    struct task_status task = { .own_pid = request->own_pid };
    if (task.own_pid <= 0 && (places->member < 0 || task_read_status(request->pid, &task) < 0))
        return -ESRCH;

    /* A live process writes within its own root, so a map elsewhere is another's. */
    struct stat status;
    AUTO_FREE char *path = must_format("/tmp/perf-%d.map", task.own_pid);
    AUTO_CLOSE int fd =
        files_open_in(places->member_root >= 0 ? places->member_root : places->container_root, path, &status);
    if (fd < 0)
        return fd;
    if (!is_own_jit_map(places, request, &status))
        return -ESTALE;

    describe(&status, request, reply);
    reply->offset = request->inode == reply->inode && request->offset <= reply->size ? request->offset : 0;
    uint64_t length = reply->size - reply->offset;
    return length > JIT_MAP_STEP_MAX ? -EFBIG : files_copy(fd, reply->offset, length);
}

static struct exec_identity exec_identity_of(int member)
{
    struct task_stat task = { 0 };
    task_read_stat(member, "stat", &task);
    return (struct exec_identity){ task.start_code, task.end_code, task.start_stack };
}

/* The kernel decides here whether the owner may read it. */
static int answer_memory(int member, struct opener_reply *reply)
{
    if (member < 0)
        return member;
    reply->exec = exec_identity_of(member);
    AUTO_CLOSE int fd = openat(member, "mem", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    struct exec_identity after = exec_identity_of(member);
    return after.end_code && memcmp(&after, &reply->exec, sizeof after) == 0 ? MOVE_FD(fd) : -ESRCH;
}

int answer_request(const struct opener_scope *scope, const struct opener_request *request,
                   struct opener_reply *reply)
{
    AUTO_CLOSE int member = member_open(scope->cgroup_fd, request->pid);
    AUTO_CLOSE int member_root = member < 0 ? member : member_open_root(member);
    const struct places places = { member, member_root, scope->root_fd };

    reply->time = clock_monotonic();
    switch (request->type) {
    case OPEN_MAPPED:
    case OPEN_PATH:
        return answer_file(&places, request, reply);
    case OPEN_BUILD_ID:
        return answer_build_id(&places, request);
    case OPEN_HOST_DEBUG_FILE:
        return answer_host_debug_file(request->path);
    case OPEN_MAPPINGS:
        return answer_mappings(&places, request, reply);
    case OPEN_JIT_MAP:
        return answer_jit_map(&places, request, reply);
    case OPEN_SLEEPER:
        return sleeper_copy(member, request);
    case OPEN_MEMORY:
        return scope->opens_memory ? answer_memory(member, reply) : -EPERM;
    }
    return -EBADMSG;
}
