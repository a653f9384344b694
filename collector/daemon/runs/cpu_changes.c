#include "daemon/runs/cpu_changes.h"

#include "daemon/runs/walk.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/kernel/cgroup.h"

struct cpu_changes {
    struct watches *watches;
    struct sampler *sampler;
    const struct online_cpus *cpus;
    struct walk *walk;
    bool incomplete; /* some run lacks a CPU */
    bool warned;     /* of that, since the last change */
};

static void note_failure(struct cpu_changes *changes, struct watch *watch, const char *activity,
                         const struct error *error)
{
    if (cgroup_is_removed(watch->cgroup_fd))
        return;
    run_mark(watch->run, QUALITY_GAP);
    warnings_add(&watch->run->warnings, "it was not %s on a CPU that came online: %s", activity, error->text);
    if (!changes->warned)
        log_warning_about(LOG_CONTAINER(watch->run->container), "%s is not %s on a CPU that came online: %s",
                          watch->run->container->name, activity, error->text);
    changes->incomplete = changes->warned = true;
}

void cpu_changes_follow(struct cpu_changes *changes, struct watch *watch)
{
    struct error error;
    if (watches_follow_cpus(changes->watches, watch, &error) < 0)
        note_failure(changes, watch, "counted", &error);
    if (sampler_follow_cpus(changes->sampler, watch->run->container, changes->cpus, &error) < 0)
        note_failure(changes, watch, "sampled", &error);
}

static void visit(struct watch *watch, void *changes)
{
    cpu_changes_follow(changes, watch);
}

static void start_following(struct cpu_changes *changes)
{
    struct error error;
    changes->incomplete = sampler_add_rings(changes->sampler, changes->cpus, &error) < 0;
    if (changes->incomplete && !changes->warned)
        log_warning("a CPU that came online is not sampled: %s", error.text);
    changes->warned |= changes->incomplete;
    walk_start(changes->walk);
}

void cpu_changes_follow_all(struct cpu_changes *changes)
{
    changes->warned = false;
    start_following(changes);
}

void cpu_changes_retry(struct cpu_changes *changes)
{
    if (changes->incomplete && !walk_is_under_way(changes->walk))
        start_following(changes);
}

int cpu_changes_new(sd_event *loop, struct watches *watches, struct sampler *sampler,
                    const struct online_cpus *cpus, struct cpu_changes **ret, struct error *error)
{
    struct cpu_changes *changes = *ret = NEW(struct cpu_changes);
    *changes = (struct cpu_changes){ .watches = watches, .sampler = sampler, .cpus = cpus };
    return walk_new(loop, watches, "following of CPUs", visit, NULL, changes, &changes->walk, error);
}

void cpu_changes_free(struct cpu_changes *changes)
{
    walk_free(changes->walk);
    free(changes);
}
