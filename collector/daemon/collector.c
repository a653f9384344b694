#include "daemon/collector.h"

#include "daemon/intervals/intervals.h"
#include "daemon/intervals/self_check.h"
#include "daemon/profiling/readers.h"
#include "daemon/requests/events.h"
#include "daemon/requests/history.h"
#include "daemon/requests/list.h"
#include "daemon/requests/metrics.h"
#include "daemon/requests/profile.h"
#include "daemon/requests/registration.h"
#include "daemon/requests/status.h"
#include "daemon/requests/window.h"
#include "daemon/runs/restore.h"
#include "daemon/system/engine_choice.h"
#include "daemon/system/inherited.h"
#include "daemon/system/journal.h"
#include "daemon/system/service.h"
#include "lib/accounting/migration.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/kernel/boot.h"
#include "lib/loop/priorities.h"

#include <sys/resource.h>

#define LAST_WRITE_TIMEOUT (15 * SECOND)
#define STALL_MIN (2 * SECOND)
#define WIND_DOWN_TIMEOUT (2 * SECOND)
#define WIND_DOWN_PAUSE (2 * MILLISECOND)

struct collector {
    struct settings *settings;
    sd_event *loop;
    char *boot_id;
    struct health health;
    struct health earlier; /* what earlier collectors had counted */
    struct save_progress progress;
    uint64_t next_interval; /* when it is expected, or 0 */

    /* The host. */
    struct descriptor_budget budget;
    struct machine machine;
    struct accounts *accounts; /* NULL without BPF */
    struct warm_tracepoints tracepoints;
    struct event_choice *events;
    struct user_limits *user_limits;
    struct hotplug *hotplug;
    struct fdstore *fdstore; /* NULL without systemd */

    /* Runs. */
    struct registry *registry;
    struct watches *watches;
    struct cpu_changes *cpu_changes;
    struct fdstore_save *fdstore_save;
    struct waiting_list waiting;

    /* Samples and profiles. */
    const struct language_program *languages;
    struct sampler *sampler;
    struct sampling *sampling;
    struct readers *readers;
    struct recordings *recordings;

    /* Files. */
    struct state_folder *state_folder; /* the writer's, once that has started */
    struct command_key command_key;
    struct profile_store *profile_store;
    struct slice_store *slice_store;
    struct history *history;
    struct history_feed *history_feed;
    struct intervals *intervals;
    struct writer *writer;

    /* Requests. */
    struct server *server;
    struct registration_parts for_registration;
    struct list_parts for_list;
    struct history_parts for_history;
    struct profile_parts for_profile;
    struct status_parts for_status;
    struct events_parts for_events;

    struct self_check *self_check;
    struct error fault; /* why it has given up, or empty */
    sd_event_source *winding_down;
    uint64_t wind_down_deadline;
};

static bool anyone_samples(const struct collector *c)
{
    return c->health.sample_readers + recordings_count_asked(c->recordings) > 0;
}

static struct sample_rules sample_rules_of(const struct collector *c)
{
    return (struct sample_rules){ c->settings, &c->machine, c->events };
}

static void on_cpus_changed(void *userdata)
{
    struct collector *c = userdata;
    cpu_changes_follow_all(c->cpu_changes);
}

/* An interval that comes late shows that the collector stood still, from some time after the one before. */
static void note_stall(struct collector *c)
{
    uint64_t now = clock_monotonic(), wall = clock_wall(), interval = c->settings->interval;
    if (c->next_interval && now > c->next_interval + STALL_MIN)
        outages_add(&c->health.outages, wall - (now - c->next_interval + interval), wall);
    c->next_interval = now + interval;
}

static void on_interval(void *userdata)
{
    struct collector *c = userdata;
    note_stall(c);
    waiting_list_check(&c->waiting);
    hotplug_check(c->hotplug);
    cpu_changes_retry(c->cpu_changes);
    if (warm_tracepoints_need_sweep(&c->tracepoints)) {
        FOREACH_WATCH(watch, c->watches)
            warm_tracepoints_mark(&c->tracepoints, &watch->run->counts);
        warm_tracepoints_sweep(&c->tracepoints, anyone_samples(c));
    }
    if (c->fdstore)
        fdstore_wake(c->fdstore);
    if (c->accounts)
        accounts_tend(c->accounts, c->progress.made, c->progress.saved);
    service_status(watches_count(c->watches));
    journal_report_left_out();
}

static const struct health *current_health(void *userdata)
{
    struct collector *c = userdata;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    c->health.read_time = clock_wall();
    c->health.steady_read_time = steady_clock_now();
    c->health.clock = steady_clock_anchor();
    c->health.cpu_time = c->earlier.cpu_time + clock_read(CLOCK_PROCESS_CPUTIME_ID);
    c->health.peak_memory = (uint64_t)usage.ru_maxrss * KIB;
    c->health.write_failures = c->earlier.write_failures + profile_store_failures(c->profile_store);
    c->health.rejected_requests = c->earlier.rejected_requests + server_rejected_requests(c->server);
    c->health.descriptors_used = c->budget.used;
    c->health.descriptor_budget = c->budget.limit;
    return &c->health;
}

static int start_host(struct collector *c, struct program *program, struct error *error)
{
    c->boot_id = boot_id_read();
    c->budget = budget_of_process();
    int r = state_folder_open(c->settings->state_dir, &c->state_folder, error)
                ?: machine_probe(&c->machine, error);
    if (r < 0)
        return r;

    c->command_key = state_folder_command_key(c->state_folder);
    c->tracepoints.budget = &c->budget;
    c->events = event_choice_new(c->settings, &c->machine, &c->tracepoints);
    c->budget.limit -= MIN(c->budget.limit, c->machine.warm_count + (program->layout ? PROGRAM_PARTS : 0));
    c->user_limits = user_limits_new(c->settings, &c->budget);
    c->hotplug = hotplug_new(c->loop, &c->machine.cpus, &c->budget, on_cpus_changed, c);
    c->fdstore = fdstore_connect();
    return program->layout ? accounts_start(program, &c->machine.cpus, &c->accounts, error) : 0;
}

static int start_runs(struct collector *c, struct error *error)
{
    const struct settings *settings = c->settings;
    c->registry = registry_new(settings->linger, settings->image_linger);
    registry_keep_refused(c->registry, waiting_list_is_running);
    registry_limit_users(c->registry, settings->max_user_runs, settings->max_user_images);
    c->watches = watches_new((struct watches_parts){ c->loop, settings, c->registry, &c->machine, c->accounts,
                                                     c->hotplug, &c->budget, c->user_limits });
    if (!c->fdstore)
        return 0;
    return fdstore_save_new(c->loop, c->watches,
                            (struct fdstore_save_parts){ c->fdstore, c->boot_id, &c->progress, &c->budget },
                            &c->fdstore_save, error);
}

static int start_storage(struct collector *c, struct error *error)
{
    const struct settings *settings = c->settings;
    AUTO_FREE char *profiles = must_format("%s/profiles", settings->state_dir);
    struct history_limits limits = { settings->history_size, settings->history_age };
    int r = profile_store_open(c->loop, profiles, settings->profile_storage,
                               (unsigned)settings->max_user_storage, &c->profile_store, error)
                ?: slice_store_open(c->loop, settings->state_dir, &settings->continuous_storage, &c->slice_store, error)
                ?: history_open(c->loop, settings->state_dir, limits, &c->history, error);
    if (r < 0)
        return r;

    c->history_feed = history_feed_new(c->history, c->registry, c->watches);
    return intervals_new((struct intervals_parts){ c->loop, settings, c->registry, c->watches,
                                                   c->history_feed, &c->progress, on_interval, current_health,
                                                   c },
                         &c->intervals, error);
}

static int start_profiling(struct collector *c, struct launcher *launcher, struct error *error)
{
    int r = sampler_new(c->loop, c->settings->ring_size, &c->budget, &c->health, &c->sampler, error);
    if (r < 0)
        return r;

    sampler_use_languages(c->sampler, c->languages);
    c->budget.limit -= MIN(c->budget.limit, c->languages->fd >= 0 ? LANGUAGE_PROGRAM_DESCRIPTORS : 0);
    c->sampling = sampling_new((struct sampling_parts){ c->settings, &c->machine.cpus, &c->budget,
                                                        c->user_limits, c->registry, c->sampler, &c->health },
                               c->watches);
    c->readers = readers_new(
        (struct readers_parts){ c->loop, c->watches, c->sampler, c->sampling, sample_rules_of(c), launcher });
    return recordings_new((struct recordings_parts){ c->sampler, c->sampling, c->profile_store,
                                                     c->slice_store, &c->budget, c->user_limits,
                                                     sample_rules_of(c), c->languages },
                          c->loop, launcher, c->watches, &c->recordings, error)
               ?: cpu_changes_new(c->loop, c->watches, c->sampler, &c->machine.cpus, &c->cpu_changes, error);
}

static struct server_options server_options_of(const struct collector *c)
{
    return (struct server_options){
        .path = c->settings->socket,
        .connections_max = c->budget.connections,
        .user_connections_max = c->settings->max_user_connections,
        .user_requests_max = c->settings->max_user_requests,
        .limits = c->settings->sizes,
        .reader_group = c->settings->reader_group,
    };
}

static int start_server(struct collector *c, struct error *error)
{
    struct server_options options = server_options_of(c);
    options.activated_fd = inherited_take(INHERITED_SOCKET);
    options.activated_root_fd = inherited_take(INHERITED_ROOT_SOCKET);
    return server_start(c->loop, &options, &c->server, error);
}

static void give_up(const struct error *reason, void *userdata)
{
    struct collector *c = userdata;
    if (c->winding_down)
        return;
    c->fault = *reason;
    service_stopping();
    collector_wind_down(c);
}

static int start_self_check(struct collector *c, struct launcher *launcher, struct error *error)
{
    return self_check_start(c->loop,
                            (struct self_check_parts){ c->settings, c->server, launcher, c->writer,
                                                       c->history, c->fdstore, give_up, c },
                            &c->self_check, error);
}

static void route_requests(struct collector *c)
{
    c->for_registration = (struct registration_parts){ { c->settings, c->registry, c->watches, c->events,
                                                         &c->health, &c->waiting },
                                                       c->history_feed,
                                                       c->command_key };
    c->for_list = (struct list_parts){ c->registry, c->watches };
    c->for_history = (struct history_parts){ c->loop, c->watches, c->history_feed, &c->health.outages };
    c->for_profile = (struct profile_parts){ c->loop,        c->watches,         c->history_feed,
                                             c->sampling,    c->recordings,      c->profile_store,
                                             c->slice_store, sample_rules_of(c), &c->health.outages };
    c->for_status =
        (struct status_parts){ c->settings, &c->health, &c->budget, c->watches, c->writer, c->self_check };
    c->for_events = (struct events_parts){ c->settings, &c->machine };

    const struct request_type types[] = {
        { "register", request_register, REACH_OWN, &c->for_registration },
        { "finish", request_finish, REACH_OWN, &c->for_registration },
        { "add", request_add, REACH_OWN, &c->for_registration },
        { "remove", request_remove, REACH_OWN, &c->for_registration },
        { "list", request_list, REACH_READABLE, &c->for_list },
        { "stat", request_stat, REACH_READABLE, &c->for_history },
        { "window", request_window, REACH_READABLE, &c->for_history },
        { "runs", request_runs, REACH_READABLE, &c->for_history },
        { "metrics", request_metrics, REACH_READABLE, c->writer },
        { "samples", readers_add, REACH_READABLE, c->readers },
        { "profile", request_profile, REACH_READABLE, &c->for_profile },
        { "status", request_status, REACH_READABLE, &c->for_status },
        { "events", request_events, REACH_READABLE, &c->for_events },
    };
    server_route(c->server, types, ARRAY_SIZE(types));
}

/* Once the socket shows that no other collector runs. */
static int start_accounts(struct collector *c, struct engine_choice *engine, struct error *error)
{
    if (!c->accounts)
        return 0;
    const struct program *program = accounts_program(c->accounts);
    int r = accounts_follow_moves(c->accounts, c->loop, error);
    if (r == 0 && engine->is_shared && engine->earlier.layout)
        migration_copy_label(&engine->earlier, program);
    if (r == 0 && engine->is_shared)
        r = shared_engine_start(program, &c->machine, event_choice_defaults(c->events), &c->machine.shared,
                                error);
    if (r == 0 && engine->earlier.layout)
        migration_copy_accounts(&engine->earlier, c->accounts, &c->machine.cpus);
    return r;
}

static int restore_and_start_writing(struct collector *c, struct error *error)
{
    registry_set_catching_up(c->registry, true);
    uint64_t last_alive = state_folder_last_alive(c->state_folder);
    restore_totals(c->state_folder, c->boot_id, c->registry, &c->earlier);
    c->health = c->earlier;
    c->health.started = clock_wall();
    c->health.processor = processor_kind_read();
    if (last_alive)
        outages_add(&c->health.outages, last_alive, c->health.started);
    c->health.has_pmu = c->machine.has_pmu;
    c->health.has_shared_engine = c->machine.shared;

    struct snapshot *saved = intervals_snapshot(c->intervals);
    saved->health.cpu_time = c->earlier.cpu_time; /* this start's is not saved yet */
    restore_runs(&(struct restore_parts){ c->registry, c->watches, c->events, c->cpu_changes, c->fdstore_save,
                                          c->accounts, c->machine.shared, &c->health });
    registry_set_catching_up(c->registry, false);
    return writer_start(c->settings->textfile, c->state_folder, saved, &c->writer, error)
               ?: intervals_start(c->intervals, c->writer, error);
}

#define FREE_PART(part, release)                                                                             \
    do {                                                                                                     \
        if (part)                                                                                            \
            release(part);                                                                                   \
    } while (0)

/* Gives false if something is lost. The state goes first, as all of them may need the reserve. */
static bool close_storage(struct collector *c)
{
    bool is_whole = true;
    if (!c->writer)
        FREE_PART(c->state_folder, state_folder_free);
    else if (writer_stop(c->writer, clock_monotonic() + LAST_WRITE_TIMEOUT) == 0)
        c->progress.saved = c->progress.made;
    else
        is_whole = false;
    if (c->history)
        is_whole &= history_close(c->history, clock_monotonic() + LAST_WRITE_TIMEOUT) == 0;
    if (c->profile_store)
        is_whole &= profile_store_close(c->profile_store, clock_monotonic() + LAST_WRITE_TIMEOUT) == 0;
    if (c->slice_store)
        is_whole &= slice_store_close(c->slice_store, clock_monotonic() + LAST_WRITE_TIMEOUT) == 0;
    return is_whole;
}

/* Those that use a part go before it. Gives false if a last write has failed. */
static bool collector_free(struct collector *c)
{
    FREE_PART(c->self_check, self_check_free);
    FREE_PART(c->server, server_free);
    FREE_PART(c->readers, readers_free);
    FREE_PART(c->recordings, recordings_free);
    FREE_PART(c->cpu_changes, cpu_changes_free);
    FREE_PART(c->sampling, sampling_free);
    FREE_PART(c->sampler, sampler_free);
    FREE_PART(c->intervals, intervals_free);
    FREE_PART(c->history_feed, history_feed_free);
    bool is_whole = close_storage(c);
    if (c->fdstore_save)
        fdstore_flush(c->fdstore);
    FREE_PART(c->fdstore_save, fdstore_save_free);
    FREE_PART(c->fdstore, fdstore_free);
    FREE_PART(c->watches, watches_free);
    FREE_PART(c->registry, registry_free);
    FREE_PART(c->hotplug, hotplug_free);
    FREE_PART(c->user_limits, user_limits_free);
    FREE_PART(c->events, event_choice_free);
    FREE_PART(c->machine.shared, shared_engine_free);
    FREE_PART(c->accounts, accounts_free);
    warm_tracepoints_release(&c->tracepoints);
    machine_release(&c->machine);
    sd_event_source_disable_unref(c->winding_down);
    free(c->boot_id);
    free(c);
    return is_whole;
}

DEFINE_AUTO(collector, collector_free)

static void announce(const struct collector *c)
{
    const struct settings *settings = c->settings;
    log_info("version " OCIPERF_VERSION " listens at %s, counts with the %s engine and writes %s%s",
             settings->socket, engine_names[c->machine.shared ? ENGINE_SHARED : ENGINE_CGROUP],
             settings->textfile, c->machine.has_pmu ? "" : "; this machine has no hardware counters");
    if (!text_equal(strrchr(settings->textfile, '.') ?: "", ".prom"))
        log_warning("node_exporter reads only files that end in .prom, and %s does not", settings->textfile);
}

int collector_start(struct settings *settings, sd_event *loop, struct launcher *launcher,
                    struct engine_choice *engine, const struct language_program *languages,
                    struct collector **ret, struct error *error)
{
    AUTO(collector) *c = NEW(struct collector);
    c->settings = settings;
    c->loop = loop;
    c->languages = languages;

    int r = start_host(c, &engine->program, error);
    r = r ?: start_runs(c, error);
    r = r ?: start_storage(c, error);
    r = r ?: start_profiling(c, launcher, error);
    r = r ?: start_server(c, error);
    r = r ?: start_accounts(c, engine, error);
    if (r == 0 && c->fdstore)
        engine_store_program(c->fdstore, c->accounts ? accounts_program(c->accounts) : &engine->program,
                             &engine->earlier);
    program_release(&engine->earlier);
    r = r ?: restore_and_start_writing(c, error);
    r = r ?: start_self_check(c, launcher, error);
    if (r < 0)
        return r;
    waiting_list_init(&c->waiting, launcher, &c->budget, c->watches);
    route_requests(c);
    announce(c);
    *ret = MOVE(c);
    return 0;
}

void collector_reload(struct collector *c)
{
    const struct settings *settings = c->settings;
    struct server_options options = server_options_of(c);
    server_set_limits(c->server, &options);
    registry_set_linger(c->registry, settings->linger, settings->image_linger);
    registry_limit_users(c->registry, settings->max_user_runs, settings->max_user_images);
    history_set_limits(c->history, (struct history_limits){ settings->history_size, settings->history_age });
    profile_store_set_limits(c->profile_store, settings->profile_storage,
                             (unsigned)settings->max_user_storage);
    intervals_restart(c->intervals);
    waiting_list_retry(&c->waiting);
}

static int on_winding_down(sd_event_source *source, UNUSED uint64_t due, void *userdata)
{
    struct collector *c = userdata;
    if (c->health.sample_readers + recordings_count(c->recordings) == 0 ||
        clock_monotonic() >= c->wind_down_deadline)
        return sd_event_exit(c->loop, 0);
    sd_event_source_set_time_relative(source, WIND_DOWN_PAUSE / MICROSECOND);
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

void collector_wind_down(struct collector *c)
{
    if (c->winding_down)
        return;
    profile_store_wind_down(c->profile_store);
    sampling_stop(c->sampling);
    readers_finish(c->readers);
    recordings_finish(c->recordings);
    c->wind_down_deadline = clock_monotonic() + WIND_DOWN_TIMEOUT;
    if (sd_event_add_time(c->loop, &c->winding_down, CLOCK_MONOTONIC, 0, 1, on_winding_down, c) < 0)
        sd_event_exit(c->loop, 0);
    else
        sd_event_source_set_priority(c->winding_down, PRIORITY_SIGNAL);
}

int collector_stop(struct collector *c, struct error *error)
{
    recordings_give_up(c->recordings);
    intervals_finish(c->intervals);
    *error = c->fault;
    bool is_whole = collector_free(c);
    if (*error->text) {
        error_prefix(error, "it ends, so that it can be restarted");
        return -ECANCELED;
    }
    if (!is_whole)
        return FAIL(error, -EIO,
                    "not everything was saved: make room in the state folder, or repair its disk");
    return 0;
}
