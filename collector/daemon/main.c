#include "daemon/collector.h"
#include "daemon/config/arguments.h"
#include "daemon/config/reload.h"
#include "daemon/system/engine_choice.h"
#include "daemon/system/inherited.h"
#include "daemon/system/journal.h"
#include "daemon/system/launcher.h"
#include "daemon/system/lockdown.h"
#include "daemon/system/service.h"
#include "events/vendor_events.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/kernel/cgroup_mount.h"
#include "lib/loop/priorities.h"

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

DEFINE_AUTO(launcher, launcher_free)

static const int signals[] = { SIGTERM, SIGINT, SIGHUP };

struct daemon {
    int argc;
    char **argv;
    struct settings *settings;
    uint64_t containers_max; /* as of the start */
    struct collector *collector;
};

static void block_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
        sigaddset(&set, signals[i]);
    sigaddset(&set, SIGPIPE);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

static int on_signal(UNUSED sd_event_source *source, const struct signalfd_siginfo *signal, void *userdata)
{
    struct daemon *daemon = userdata;
    if (signal->ssi_signo != SIGHUP) {
        service_stopping();
        collector_wind_down(daemon->collector);
    } else if (settings_reload(daemon->settings, daemon->argc, daemon->argv, daemon->containers_max)) {
        collector_reload(daemon->collector);
    }
    return 0;
}

static int make_loop(sd_event **loop, struct daemon *daemon, struct error *error)
{
    int r = sd_event_new(loop);
    for (size_t i = 0; i < ARRAY_SIZE(signals) && r >= 0; i++) {
        __attribute__((cleanup(sd_event_source_unrefp))) sd_event_source *source = NULL;
        r = sd_event_add_signal(*loop, &source, signals[i], on_signal, daemon);
        if (r >= 0)
            r = sd_event_source_set_priority(source, PRIORITY_SIGNAL);
        if (r >= 0)
            r = sd_event_source_set_floating(source, true);
    }
    return r < 0 ? FAIL(error, r, "cannot make the event loop: %m") : 0;
}

static void *load_languages(void *languages)
{
    language_program_load(languages);
    return NULL;
}

/* Side by side, as each takes about 0.1 s in which no container is counted. */
static int load_programs(const struct settings *settings, struct engine_choice *engine,
                         struct language_program *languages, struct error *error)
{
    pthread_t thread;
    *languages = NO_LANGUAGE_PROGRAM;
    int r = -pthread_create(&thread, NULL, load_languages, languages);
    if (r < 0)
        return FAIL(error, r, "cannot start a thread: %m");
    r = engine_choose(settings, engine, error);
    pthread_join(thread, NULL);
    return r;
}

static int run(int argc, char **argv, struct settings *settings, struct error *error)
{
    /* Unless it is set, glibc raises this, and the snapshots' large blocks then stay resident in the heap. */
    mallopt(M_MMAP_THRESHOLD, 128 * KIB);
    umask(022);
    block_signals();
    inherited_collect();
    journal_take_over_log();

    int r = cgroup_join_namespace_of_init();
    if (r < 0)
        log_warning(
            "running containers are not adopted: cannot join the host's cgroup namespace: %s. It takes "
            "CAP_SYS_ADMIN",
            strerror(-r));

    AUTO(launcher) *launcher = NULL;
    r = service_use_activated_socket(settings, error) ?: launcher_start(settings, &launcher, error);
    if (r < 0)
        return r;
    struct engine_choice engine;
    __attribute__((cleanup(language_program_release))) struct language_program languages;
    r = load_programs(settings, &engine, &languages, error)
            ?: lockdown_collector(settings, engine.program.layout || languages.fd >= 0,
                                  launcher_pid(launcher), error);
    if (r < 0)
        return r;

    __attribute__((cleanup(sd_event_unrefp))) sd_event *loop = NULL;
    struct daemon daemon = { argc, argv, settings, settings->max_containers, NULL };
    r = make_loop(&loop, &daemon, error)
            ?: collector_start(settings, loop, launcher, &engine, &languages, &daemon.collector, error);
    if (r < 0)
        return r;
    inherited_release();
    service_ready(loop);
    if (launcher_adopt(launcher, error) < 0)
        log_error("running containers are not adopted: %s", error->text);

    r = sd_event_loop(loop);
    int stopped = collector_stop(daemon.collector, error);
    return r < 0 ? FAIL(error, r, "the event loop failed: %m") : stopped;
}

int main(int argc, char **argv)
{
    struct settings settings;
    struct error error;

    vendor_events_prepare();
    settings_init(&settings);
    int status = arguments_read(argc, argv, &settings);
    if (status == KEEP_GOING) {
        status = run(argc, argv, &settings, &error) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
        if (status != EXIT_SUCCESS)
            log_error("%s", error.text);
    }
    settings_release(&settings);
    return status;
}
