#include "container/cgroup_exclusive.h"

#include "container/sandboxed.h"
#include "lib/base/text.h"
#include "lib/kernel/cgroup.h"

#include <unistd.h>

/* Far more pids than one clock tick uses, and far fewer than lie between the last and the first. */
#define PIDS_IN_A_TICK_MAX 4096

struct search {
    const struct task_stat *first;
    bool is_gvisor;
    struct task_stat *found;
};

bool process_predates(const struct task_stat *other, const struct task_stat *first)
{
    if (other->start_ticks != first->start_ticks)
        return other->start_ticks < first->start_ticks;
    /* A tick is 10 ms, enough for a whole start. Within it pids give the order, unless they wrapped. */
    return other->pid == first->parent ||
           (other->pid < first->pid && first->pid - other->pid < PIDS_IN_A_TICK_MAX);
}

/* runc starts criu in the cgroup, and criu forks the first process as its child or its sibling. */
static bool is_restoring(const struct task_stat *other, const struct task_stat *first)
{
    return process_is_being_restored(first) && text_equal(other->name, first->name) &&
           (other->pid == first->parent || other->parent == first->parent);
}

/* A collector that runs in a container starts its adopting hook there. */
static bool descends_from(struct task_stat process, pid_t ancestor)
{
    while (process.parent != ancestor)
        if (process.parent == 0 || process_read(process.parent, &process) < 0)
            return false;
    return true;
}

static int check_process(pid_t pid, void *userdata)
{
    struct search *search = userdata;
    if (pid == search->first->pid)
        return 0;
    if (pid == 0) {
        *search->found = (struct task_stat){ .name = "in an outer pid namespace" };
        return 1;
    }

    int r = process_read(pid, search->found);
    if (r < 0)
        return r == -ESRCH ? 0 : r;
    if (is_restoring(search->found, search->first) || (search->is_gvisor && sandboxed_is_gofer(pid)))
        return 0;
    if (pid == getpid())
        return !descends_from(*search->found, search->first->pid);
    return process_predates(search->found, search->first);
}

static int check_cgroup(int fd, UNUSED const char *path, void *userdata)
{
    return cgroup_each_process(fd, check_process, userdata);
}

int cgroup_exclusive_check(int cgroup_fd, const struct task_stat *first, bool is_gvisor,
                           struct task_stat *ret)
{
    struct search search = { .first = first, .is_gvisor = is_gvisor, .found = ret };
    int r = cgroup_walk(cgroup_fd, check_cgroup, &search);
    return r == -E2BIG ? 0 : r;
}
