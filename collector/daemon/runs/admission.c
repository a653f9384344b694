#include "daemon/runs/admission.h"

#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/kernel/cgroup.h"
#include "lib/kernel/pidfd.h"

/* Among the ended or the refused. */
static struct run *find_same_run(const struct admission_parts *parts, const struct run *wanted,
                                 enum run_state state)
{
    for (struct run *run = NULL; (run = registry_next_lingering(parts->registry, run));)
        if (run->state == state && container_is_same_run(run->container, wanted->container))
            return run;
    return NULL;
}

static struct admission refuse(const struct admission_parts *parts, struct registration *registration,
                               const struct error *error)
{
    struct run *run = registration->run;

    /* Whoever typed `add` sees the reason at once; a hook's output is seen by nobody. */
    if (run->origin == ORIGIN_ADD || find_same_run(parts, run, RUN_REFUSED))
        return (struct admission){ .result = REGISTRATION_REFUSED };

    log_warning_about(LOG_CONTAINER(run->container), "%s is not counted: %s",
                      container_full_name(run->container).text, error->text);
    run->state = RUN_REFUSED;
    run->error = text_valid_copy(error->text, strlen(error->text), SIZE_MAX);
    counts_release(&run->counts);
    registry_add(parts->registry, MOVE(registration->run));
    return (struct admission){ REGISTRATION_REFUSED, run };
}

/* Only root's containers have a say in another owner's runs. */
static bool may_affect(const struct container *newcomer, const struct run *run)
{
    return newcomer->uid == 0 || newcomer->uid == run->container->uid;
}

/*
 * For a newcomer that ended before it was heard of. Requests go before exports, so it started after the last
 * export: any final read of its cgroup since then may have it in its numbers.
 */
static void mark_unseen_sharing(const struct admission_parts *parts, const struct container *newcomer)
{
    for (struct run *run = NULL; (run = registry_next(parts->registry, run));)
        if (run->container->cgroup_id == newcomer->cgroup_id &&
            run->counts.measures[MEASURE_CPU_TIME].is_known && may_affect(newcomer, run) &&
            run->steady_ended > parts->health->steady_read_time &&
            !container_is_same_run(run->container, newcomer))
            run_mark(run, QUALITY_SHARED_CGROUP);
}

static struct admission record_missed(const struct admission_parts *parts, struct registration *registration)
{
    struct run *run = registration->run;
    struct run *known = find_same_run(parts, run, RUN_ENDED);
    if (known)
        return (struct admission){ REGISTRATION_KNOWN, known };

    mark_unseen_sharing(parts, run->container);
    run->state = RUN_ENDED;
    run_mark(run, QUALITY_LATE_START);
    counts_set_unknown(&run->counts, "the container ended before its counters were open");
    registry_add(parts->registry, MOVE(registration->run));
    return (struct admission){ REGISTRATION_LATE, run };
}

/* If its first process is gone, whatever is in the cgroup now may be another container. */
static bool has_ended(const struct run *run, int cgroup_fd, int pidfd)
{
    return run->origin != ORIGIN_ADD &&
           ((pidfd >= 0 && pidfd_has_exited(pidfd)) || cgroup_is_populated(cgroup_fd) == 0);
}

/* A sandbox of gVisor is no such thing: all of the pod's work is in it. */
static bool is_pause_container(const struct run *run)
{
    return text_equal(run->container->pod_container ?: "", PROTOCOL_POD_SANDBOX) &&
           !quality_has(run->quality, QUALITY_SANDBOXED);
}

static bool is_wanted(const struct admission_parts *parts, const struct registration *registration)
{
    if (registration->run->origin == ORIGIN_ADD)
        return true;
    if (is_pause_container(registration->run) && !parts->settings->pause_containers)
        return false;
    return parts->settings->only_annotated ? registration->enable == CHOICE_YES
                                           : registration->enable != CHOICE_NO;
}

/* Settles what a newcomer means for the run that has its cgroup, and gives that run if it keeps it. */
static struct run *find_occupant(const struct admission_parts *parts, const struct registration *registration)
{
    struct watch *watch = watches_find_cgroup(parts->watches, registration->run->container->cgroup_id);
    if (!watch || watches_end_if_over(parts->watches, watch))
        return NULL;
    const struct container *newcomer = registration->run->container;
    if (!may_affect(newcomer, watch->run))
        return watch->run;
    if (newcomer->uid != watch->run->container->uid && is_wanted(parts, registration) &&
        !registration->problem) {
        warnings_add(&watch->run->warnings, "its counting ended early: root has registered its cgroup");
        run_mark(watch->run, QUALITY_GAP);
        watches_end(parts->watches, watch);
        return NULL;
    }
    if (registration->run->origin == ORIGIN_ADD || container_is_same_run(watch->run->container, newcomer))
        return watch->run;

    run_mark(watch->run, QUALITY_SHARED_CGROUP);
    if (registration->problem || watch_has_first_process(watch))
        return watch->run;

    /* It ended unseen, and its cgroup was used again: the newcomer's first moments are in its numbers. */
    watches_end(parts->watches, watch);
    return NULL;
}

/* One that the restart could not find by its cgroup's path. The two share a series, and count as one run. */
static void continue_lost_run(const struct admission_parts *parts, struct run *run)
{
    struct run *lost = run->origin == ORIGIN_ADOPT ? find_same_run(parts, run, RUN_ENDED) : NULL;
    if (!lost || !lost->awaits_adoption)
        return;
    run->is_resumed = true;
    run->started = lost->started;
    run->steady_started = lost->steady_started;
    run_mark(run, QUALITY_GAP);
}

/* With the same start, it takes the refusal's place in the history too. */
static void replace_refusal(const struct admission_parts *parts, struct run *run)
{
    struct run *refused = run->origin == ORIGIN_ADOPT ? find_same_run(parts, run, RUN_REFUSED) : NULL;
    if (refused) {
        run->started = refused->started;
        run->steady_started = refused->steady_started;
        registry_forget(parts->registry, refused);
    }
}

static struct admission start_counting(const struct admission_parts *parts, struct registration *registration,
                                       struct error *error)
{
    struct run *run = registration->run;
    AUTO_EVENT_LIST struct event_list events = { 0 };
    run->config = (struct run_config){ .profile = registration->profile,
                                       .off_cpu = registration->off_cpu,
                                       .declines_profile = registration->declines_profile,
                                       .frequency = registration->frequency };
    event_choice_for_new_run(parts->events, registration->events, run, &events);
    counts_init(&run->counts, &events);
    if (has_ended(run, registration->cgroup_fd, registration->pidfd))
        return record_missed(parts, registration);
    continue_lost_run(parts, run);

    AUTO(watch) *watch = watch_new(run, MOVE_FD(registration->cgroup_fd));
    watch->awaits_exec = registration->awaits_exec;
    watch->pidfd = MOVE_FD(registration->pidfd);
    watch->root_fd = MOVE_FD(registration->root_fd);
    if (watches_open(parts->watches, watch, &events, error) < 0) {
        if (has_ended(run, watch->cgroup_fd, watch->pidfd))
            return record_missed(parts, registration);
        if (run->origin != ORIGIN_ADD)
            waiting_list_note_refusal(parts->waiting);
        return refuse(parts, registration, error);
    }
    replace_refusal(parts, run);

    if (run->origin == ORIGIN_ADOPT ||
        (run->origin == ORIGIN_ADD && cgroup_is_populated(watch->cgroup_fd) != 0))
        run_mark(run, QUALITY_LATE_START);
    registry_add(parts->registry, MOVE(registration->run));
    watches_announce(parts->watches, MOVE(watch));
    return (struct admission){ run->origin == ORIGIN_ADOPT ? REGISTRATION_ADOPTED : REGISTRATION_COUNTED,
                               run };
}

/* The process tells, as it may have moved to another cgroup. */
static bool is_adopted_as(const struct run *run, const struct container *adopted)
{
    const struct container *known = run->container;
    return run->state != RUN_ENDED && known->pid == adopted->pid && known->uid == adopted->uid &&
           text_equal(known->id, adopted->id) && (known->pid != 0 || known->cgroup_id == adopted->cgroup_id);
}

/* The run, counted or refused, that an adopted container already has. */
static struct run *find_adopted(const struct admission_parts *parts, const struct container *adopted)
{
    FOREACH_WATCH_WITH_ID(watch, parts->watches, adopted->id)
        if (is_adopted_as(watch->run, adopted))
            return watch->run;
    for (struct run *run = NULL; (run = registry_next_lingering(parts->registry, run));)
        if (is_adopted_as(run, adopted))
            return run;
    return NULL;
}

/* That run gets the container's present name, unless none could be read. */
static struct run *recognize(const struct admission_parts *parts, const struct container *adopted)
{
    struct run *run = find_adopted(parts, adopted);
    if (run && !text_equal(adopted->name, run->container->name) && !text_equal(adopted->name, adopted->id))
        watches_rename(parts->watches, run, adopted->name);
    return run;
}

struct admission admit(const struct admission_parts *parts, struct registration *registration,
                       struct error *error)
{
    registry_expire(parts->registry);

    struct run *run = registration->run;
    struct run *known = run->origin == ORIGIN_ADOPT ? recognize(parts, run->container) : NULL;
    if (known && known->state == RUN_RUNNING)
        return (struct admission){ REGISTRATION_KNOWN, known };
    if (registration->is_recheck && registration->cgroup_fd >= 0 &&
        has_ended(run, registration->cgroup_fd, registration->pidfd))
        return (struct admission){ .result = REGISTRATION_IGNORED };

    struct run *occupant = find_occupant(parts, registration);
    if (occupant && container_is_same_run(occupant->container, registration->run->container))
        return (struct admission){ REGISTRATION_KNOWN, occupant };
    bool wanted = is_wanted(parts, registration);
    if ((!wanted || registration->problem) && registration->cgroup_fd >= 0 &&
        has_ended(registration->run, registration->cgroup_fd, registration->pidfd))
        mark_unseen_sharing(parts, registration->run->container);
    if (!wanted)
        return (struct admission){ .result = REGISTRATION_IGNORED };

    if (occupant && !may_affect(registration->run->container, occupant))
        error_format(error, "its cgroup is not open to uid %u: give it a cgroup of its own",
                     registration->run->container->uid);
    else if (occupant)
        error_format(error,
                     "its cgroup is already counted as %.128s, and one cgroup cannot be split: give each a "
                     "cgroup of its own",
                     occupant->container->name);
    else if (registration->problem)
        error_format(error, "%s", registration->problem);
    else
        return start_counting(parts, registration, error);
    return refuse(parts, registration, error);
}
