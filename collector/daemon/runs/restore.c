#include "daemon/runs/restore.h"

#include "daemon/runs/fdstore_restore.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/kernel/cgroup.h"
#include "lib/kernel/cgroup_mount.h"

void restore_totals(struct state_folder *folder, const char *boot_id, struct registry *registry,
                    struct health *health)
{
    AUTO_SAVED_STATE struct saved_state state;
    state_folder_load(folder, &state);
    registry_restore(registry, &state);
    *health = state.health;

    /* After a boot, cgroups' ids and pids mean something else. */
    bool has_booted = state.boot_id && !(*state.boot_id && text_equal(state.boot_id, boot_id));
    steady_clock_start(&state.health.clock, has_booted);
    for (struct run *run = NULL; has_booted && (run = registry_next(registry, run));) {
        if (run->state == RUN_RUNNING) {
            run_mark(run, QUALITY_GAP);
            registry_end(registry, run);
        }
    }
}

/* An error would take what the event has counted out of the totals. */
static void keep_stopped_counts(struct run *run)
{
    for (size_t i = 0; i < run->counts.count; i++) {
        struct count *count = &run->counts.items[i];
        if (count->error ? count->value == 0 : count->event->encoding_count > 0)
            continue;
        warnings_add(&run->warnings, "%s has not been counted since the collector restarted: %s",
                     count->event->name, count->error ?: "it is no longer known or allowed");
        free(MOVE(count->error));
    }
}

static int reopen_cgroup(const struct container *container)
{
    struct error error;
    uint64_t id;
    AUTO_CLOSE int fd = cgroup_open_path(container->cgroup_path, &error);
    return fd >= 0 && cgroup_id(fd, &id) == 0 && id == container->cgroup_id ? MOVE_FD(fd) : -1;
}

static bool open_anew(const struct restore_parts *parts, struct watch *watch)
{
    struct run *run = watch->run;
    AUTO_EVENT_LIST struct event_list events = { 0 };
    struct error error;

    /* If its first process is gone, whatever is in the cgroup now may be another container. */
    if (watch->cgroup_fd < 0 || watches_find_cgroup(parts->watches, run->container->cgroup_id) ||
        watch_is_over(watch) || !watch_has_first_process(watch))
        return false;

    event_choice_for_restored_run(parts->events, run, &events);
    int r = watches_open(parts->watches, watch, &events, &error);
    if (r < 0) {
        warnings_add(&run->warnings, "counting stopped when the collector restarted: %s", error.text);
        log_warning("%s is no longer counted: %s", run->container->name, error.text);
    }
    keep_stopped_counts(run);
    return r == 0;
}

static void restore_with_gap(const struct restore_parts *parts, struct run *run)
{
    AUTO(watch) *watch = watch_new(run, reopen_cgroup(run->container));
    run->awaits_adoption = watch->cgroup_fd < 0;
    run_mark(run, QUALITY_GAP);
    if (open_anew(parts, watch))
        watches_announce(parts->watches, MOVE(watch));
    else
        registry_end(parts->registry, run);
}

/* The registry's run for a stored one, or NULL if the state file shows that it has ended. */
static struct run *claim_run(const struct restore_parts *parts, struct saved_run *saved,
                             uint64_t last_saved_serial)
{
    struct run *run = saved->run;
    if (run->serial <= last_saved_serial) {
        struct run *known = registry_find_serial(parts->registry, run->serial);
        if (!known || known->state != RUN_RUNNING || known->counts.count != run->counts.count ||
            !container_is_same_run(known->container, run->container))
            return NULL;
        known->quality |= run->quality;
        return known;
    }

    enum registration_result result =
        run->origin == ORIGIN_ADOPT ? REGISTRATION_ADOPTED : REGISTRATION_COUNTED;
    if (run->origin == ORIGIN_PRESTART && quality_has(run->quality, QUALITY_LATE_START))
        result = REGISTRATION_LATE;
    parts->health->registrations[result]++;
    registry_add(parts->registry, MOVE(saved->run));
    return run;
}

/* What the shared engine has counted in it means nothing once that engine has other events. */
static struct account *find_account(const struct restore_parts *parts, const struct saved_run *saved)
{
    bool needs_engine = saved->account_places || saved->counter_count == 0;
    if (!parts->accounts || (needs_engine && !(parts->engine && parts->engine->resumes)))
        return NULL;
    return accounts_find_kept(parts->accounts, saved->account, saved->run->container->cgroup_id);
}

static void restore_whole(const struct restore_parts *parts, struct stored_run *stored,
                          uint64_t last_saved_serial, bool has_successor)
{
    struct saved_run *saved = stored->saved;
    const struct counts *base = &saved->run->counts;
    struct account *account = NULL;
    if (saved->account && !(account = find_account(parts, saved)))
        return;
    struct run *run = claim_run(parts, saved, last_saved_serial);
    if (!run)
        return;

    AUTO_EVENT_LIST struct event_list events = { 0 };
    event_choice_for_restored_run(parts->events, run, &events);
    stored->is_taken = true;
    run->is_resumed = true;

    /* An end may have missed the state file. The run's own events then went on counting in the store. */
    bool had_ended = has_successor || (account && account->data->state == ACCOUNT_CLOSED);
    if (had_ended && saved->counter_count > 0 && (has_successor || run->origin == ORIGIN_ADD))
        run_mark(run, has_successor ? QUALITY_SHARED_CGROUP : QUALITY_GAP);

    struct watch *watch = watch_new(run, stored->cgroup_fd);
    watch->account = account;
    bool is_changed = watches_adopt(parts->watches, watch, &events, saved, base);
    if (parts->save)
        fdstore_save_note_kept(parts->save, watch, stored->item);
    if (watches_end_if_over(parts->watches, watch))
        return;
    if (is_changed)
        watches_announce_reopened(parts->watches, watch);
    cpu_changes_follow(parts->cpu_changes, watch);
    if (had_ended)
        watches_end(parts->watches, watch);
    else
        watches_announce(parts->watches, watch);
}

void restore_runs(const struct restore_parts *parts)
{
    uint64_t last_saved_serial = registry_last_serial(parts->registry);
    size_t count;
    struct stored_run *all = stored_runs_collect(parts->save, &count);
    struct table latest_by_cgroup = { 0 };
    for (size_t i = 0; i < count; i++)
        table_put_number(&latest_by_cgroup, all[i].saved->run->container->cgroup_id, &all[i]);
    for (size_t i = 0; i < count; i++) {
        uint64_t id = all[i].saved->run->container->cgroup_id;
        restore_whole(parts, &all[i], last_saved_serial, table_get_number(&latest_by_cgroup, id) != &all[i]);
    }
    table_release(&latest_by_cgroup, NULL);
    stored_runs_free(parts->save, all, count);
    if (parts->accounts)
        accounts_sweep(parts->accounts);

    for (struct run *run = NULL; (run = registry_next(parts->registry, run));) {
        if (run->state == RUN_RUNNING && !run->is_resumed) {
            run->is_resumed = true;
            restore_with_gap(parts, run);
        }
    }
}
