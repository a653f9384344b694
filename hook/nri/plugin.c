#include "nri/plugin.h"

#include "container/pod_annotations.h"
#include "lib/base/atomic_file.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "nri/probes.h"
#include "nri/session.h"

#include <poll.h>

#define RETRY_PAUSE (250 * MILLISECOND)

/* The runtime lists all its containers for each attempt, and creates none meanwhile. */
#define PAUSE_AFTER_REFUSAL (5 * SECOND)

/* Longer than the runtime waits for an answer. */
#define SEND_TIMEOUT (5 * SECOND)

#define RECEIVE_SIZE (64 * KIB)

struct plugin {
    struct plugin_settings *settings;
    struct session *session; /* NULL between connections */
    pid_t runtime_pid;
    struct error logged;
};

static bool is_news(struct plugin *plugin, const char *text)
{
    if (text_equal(plugin->logged.text, text))
        return false;
    error_format(&plugin->logged, "%s", text);
    return true;
}

static void report_problem(struct plugin *plugin, const struct error *error)
{
    if (is_news(plugin, error->text))
        log_error("not ready, so new containers start without the hooks: %s", error->text);
}

/* Whether a container would get the hooks now. */
static bool check_ready(struct plugin *plugin)
{
    struct session *session = plugin->session;
    if (!session || !session->is_registered)
        return false;

    struct error error;
    int r = verdicts_reject_hooks(&session->verdicts)
                ? FAIL(&error, -EPERM,
                       "the runtime failed every container that got them. If its NRI validator rejects OCI "
                       "hooks, allow them and restart it; else restart this plugin")
                : hook_file_prepare(&plugin->settings->hook, plugin->runtime_pid, &error);
    session->has_hook = r == 0;
    if (r < 0)
        report_problem(plugin, &error);
    else if (is_news(plugin, ""))
        log_info("ready: %s gives each new container the hook %s", session->runtime ?: "the runtime",
                 session->hook.program);
    return r == 0;
}

/* Answers probes meanwhile. Gives -ETIMEDOUT, or -ECANCELED when the plugin is to end. `fd` may be -1. */
static int wait_for(struct plugin *plugin, int fd, short events, uint64_t deadline)
{
    struct pollfd fds[] = { { fd, .events = events },
                            { plugin->settings->stop, .events = POLLIN },
                            { plugin->settings->probes, .events = POLLIN } };
    while (clock_until(deadline) > 0) {
        struct timespec left = clock_timespec(clock_until(deadline));
        if (ppoll(fds, ARRAY_SIZE(fds), deadline == NO_DEADLINE ? NULL : &left, NULL) <= 0)
            continue;
        if (fds[0].revents)
            return 0;
        if (fds[1].revents)
            return -ECANCELED;
        probes_answer(plugin->settings->probes, check_ready(plugin));
    }
    return -ETIMEDOUT;
}

/* In one call if it fits: a plugin that dies in the middle of a frame fails the container. */
static int send_output(struct plugin *plugin, int fd, struct buffer *output)
{
    uint64_t deadline = clock_monotonic() + SEND_TIMEOUT;
    int r = 0;
    while (r == 0 && output->length > 0) {
        ssize_t sent = send(fd, output->data, output->length, MSG_NOSIGNAL);
        if (sent >= 0)
            buffer_drop(output, (size_t)sent);
        else
            r = errno == EAGAIN ? wait_for(plugin, fd, POLLOUT, deadline) : -errno;
    }
    return r;
}

static int receive_input(struct plugin *plugin, int fd, struct buffer *input)
{
    int r = wait_for(plugin, fd, POLLIN, NO_DEADLINE);
    if (r < 0)
        return r;
    ssize_t size = recv(fd, buffer_reserve(input, RECEIVE_SIZE), RECEIVE_SIZE, 0);
    if (size <= 0)
        return size < 0 ? -errno : -ECONNRESET;
    buffer_commit(input, (size_t)size);
    return 0;
}

static void save_pods(const char *socket, const struct buffer *pods)
{
    AUTO_FREE char *path = must_format("%s" POD_ANNOTATIONS_FILE_SUFFIX, socket);
    struct atomic_file file;
    file_make_parent(path, 0755);
    atomic_file_begin(&file, path, 0600);
    buffer_add(&file.pending, pods->data, pods->length);
    int r = atomic_file_commit(&file, false);
    if (r < 0)
        log_warning("running containers are adopted without their pods' annotations: cannot write %s: %s",
                    path, strerror(-r));
}

/* Gives why it ended. */
static int converse(struct plugin *plugin, int fd, struct error *error)
{
    struct session *session = plugin->session;
    session_begin(session);
    for (bool has_saved = false;;) {
        int r = send_output(plugin, fd, &session->output);
        if (r == 0 && session->is_registered && !has_saved) {
            save_pods(plugin->settings->socket, &session->pods);
            check_ready(plugin);
            has_saved = true;
        }
        if (r == 0)
            r = receive_input(plugin, fd, &session->reader.input);
        if (r < 0)
            return FAIL(error, r, "the connection to the runtime has ended: %m");

        check_ready(plugin);
        r = session_answer(session, error);
        if (r < 0) {
            error_prefix(error, "%s", plugin->settings->runtime.sun_path);
            return r;
        }
    }
}

/* Gives the pause before the next attempt. */
static uint64_t attempt(struct plugin *plugin)
{
    const struct plugin_settings *settings = plugin->settings;
    struct error error;
    struct ucred peer;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || connect(fd, (const struct sockaddr *)&settings->runtime, sizeof settings->runtime) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof peer }) < 0) {
        error_format(&error,
                     "cannot connect to %s: %m. Is the runtime up, with NRI on? containerd 1.7 needs "
                     "`disable = false` under [plugins.\"io.containerd.nri.v1.nri\"]",
                     settings->runtime.sun_path);
        report_problem(plugin, &error);
        return RETRY_PAUSE;
    }

    AUTO_SESSION struct session session = { .hook = { settings->hook.path, settings->socket },
                                            .hook_timeout = settings->hook_timeout };
    plugin->session = &session;
    plugin->runtime_pid = peer.pid;
    if (converse(plugin, fd, &error) != -ECANCELED)
        report_problem(plugin, &error);
    plugin->session = NULL;
    return session.runtime && !session.is_registered ? PAUSE_AFTER_REFUSAL : RETRY_PAUSE;
}

void plugin_run(struct plugin_settings *settings)
{
    struct plugin plugin = { settings, .logged = { "nothing yet" } };
    for (int r = 0; r != -ECANCELED;) {
        uint64_t pause = attempt(&plugin);
        r = wait_for(&plugin, -1, 0, clock_monotonic() + pause);
    }
}
