#include "container/container.h"

#include "container/cgroup_exclusive.h"
#include "container/root.h"
#include "container/sandboxed.h"
#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/kernel/cgroup_mount.h"
#include "lib/kernel/pidfd.h"

#include <sys/pidfd.h>

void container_release(struct container *container)
{
    close_fd(&container->cgroup_fd);
    close_fd(&container->pidfd);
    close_fd(&container->root_fd);
    free(container->cgroup_path);
    free(container->problem);
    free(container->command.program);
    free(container->command.rootfs);
    free(container->command.problem);
    identity_release(&container->identity);
    warnings_release(&container->warnings);
}

size_t container_cgroup_length(const char *process_path, const char *recorded)
{
    /* With a slash before it and none after, whichever way the runtime wrote it. */
    AUTO_FREE char *whole = must_format("/%s", recorded);
    size_t end = strlen(whole);
    while (end > 0 && whole[end - 1] == '/')
        end--;

    for (size_t length = MIN(strlen(process_path), end); length > 1; length--)
        if ((process_path[length] == '/' || process_path[length] == '\0') &&
            memcmp(whole + end - length, process_path, length) == 0)
            return length;
    return strlen(process_path);
}

static int open_cgroup(const struct state *state, struct container *container, struct error *error)
{
    int fd = cgroup_open_of_process(state->pid, &container->cgroup_path, error);
    if (fd >= 0 && state->cgroup) {
        char *end = container->cgroup_path + container_cgroup_length(container->cgroup_path, state->cgroup);
        if (*end) {
            *end = '\0';
            close(fd);
            fd = cgroup_open_path(container->cgroup_path, error);
        }
    }
    if (fd < 0)
        return fd;
    container->cgroup_fd = fd;
    return 0;
}

static int check_cgroup_is_own(const struct task_stat *first, const struct container *container,
                               struct error *error)
{
    struct task_stat other;
    int r = cgroup_exclusive_check(container->cgroup_fd, first, container->is_sandboxed, &other);
    if (r < 0)
        return FAIL(error, r, "cannot list the processes of its cgroup %s: %m", container->cgroup_path);
    if (r > 0)
        return FAIL(error, -EBUSY,
                    "it has no cgroup of its own: %.400s also holds process %d (%s), whose work would be "
                    "counted too. Give it its own: drop --cgroups=disabled, set an unused linux.cgroupsPath, "
                    "or for a rootless container use the systemd cgroup manager",
                    container->cgroup_path, other.pid, other.name);
    return 0;
}

static int inspect(const struct state *state, struct container *container, struct error *error)
{
    /* Before Linux 5.3 there is none, and the collector does without. */
    container->pidfd = pidfd_open(state->pid, 0);
    if (container->pidfd < 0 && errno == ESRCH)
        return -ESRCH;

    struct task_stat first;
    int r = process_read(state->pid, &first);
    if (r < 0)
        return FAIL(error, r, "cannot read /proc/%d/stat: %m", state->pid);
    container->is_restored = process_is_being_restored(&first);
    container->awaits_exec = first.is_only_forked && !container->is_restored && state->start_ticks == 0;
    if (container->is_restored)
        warnings_add(&container->warnings,
                     "it was restored from a checkpoint: its numbers begin with the restoring");

    /* The first thread takes them along when it ends, while others may run on. */
    r = process_read_namespaces(state->pid, &container->namespaces);
    if (r == -ESRCH && process_read(state->pid, &(struct task_stat){ 0 }) < 0)
        return r;
    if (r < 0)
        warnings_add(&container->warnings, "its namespaces are unknown: /proc/%d/ns: %s", state->pid,
                     strerror(-r));

    r = open_cgroup(state, container, error);
    return r < 0 ? r : check_cgroup_is_own(&first, container, error);
}

/* If the first process still has its pid, then all that was read under that pid was about it. */
static bool has_ended(const struct state *state, const struct container *container)
{
    struct task_stat first;
    if (container->pidfd >= 0 && state->start_ticks == 0)
        return pidfd_has_exited(container->pidfd);
    return process_read(state->pid, &first) < 0 ||
           (state->start_ticks != 0 && first.start_ticks != state->start_ticks);
}

static void forget_process(struct container *container)
{
    close_fd(&container->cgroup_fd);
    close_fd(&container->pidfd);
    close_fd(&container->root_fd);
    free(MOVE(container->cgroup_path));
    container->namespaces.count = 0;
    container->ended = true;
}

/* A pod's containers are one process of gVisor, so whichever starts first registers the sandbox. */
static void describe_gvisor(struct container *container)
{
    struct identity *identity = &container->identity;
    container->is_sandboxed = true;
    warnings_add(&container->warnings, "its samples and profiles show gVisor's functions, not the program's");
    if (!identity->pod_name || !identity->sandbox_id)
        return;
    container->id = identity->sandbox_id;
    identity_name_sandbox(identity);
    free(MOVE(identity->image));
    free(MOVE(identity->image_id));
    free(MOVE(container->command.program));
}

void container_describe(const struct state *state, uint64_t deadline, struct container *ret)
{
    *ret = (struct container){ .id = state->id, .cgroup_fd = -1, .pidfd = -1, .root_fd = -1 };
    engine_identify(state, deadline, &ret->identity, &ret->warnings);
    ret->command = command_read(state, deadline);

    if (state->pid == 0) {
        ret->problem = must_strdup("the runtime gave no pid, so its cgroup cannot be found: "
                                   "run `ociperf-hook prestart` as a prestart or createRuntime hook");
        return;
    }

    enum sandbox_kind sandbox = sandboxed_kind(state);
    if (sandbox == SANDBOX_KATA) {
        ret->problem =
            must_strdup("it runs in a virtual machine of Kata, whose processes this host cannot tell "
                        "apart: count the machine with `ociperf add --cgroup` on its pod's cgroup");
        return;
    }
    if (sandbox == SANDBOX_GVISOR)
        describe_gvisor(ret);

    struct error error;
    int r = inspect(state, ret, &error);
    if (r == 0)
        ret->root_fd = root_open(state, &ret->command, deadline, &ret->warnings);
    if (r == -ESRCH || has_ended(state, ret)) {
        forget_process(ret);
        ret->problem = must_format("its first process, pid %d, is gone: it ended before the hook ran, "
                                   "or the hook is not in the runtime's pid namespace",
                                   state->pid);
    } else if (r < 0) {
        ret->problem = must_strdup(error.text);
    }
}
