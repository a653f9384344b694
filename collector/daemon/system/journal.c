#include "daemon/system/journal.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#define WINDOW (10 * SECOND)

/* Each has its own share of a window, so that a user's flood hides nobody else's messages. */
enum {
    OWN_LINES = 200,
    ROOT_LINES = 200,
    USER_LINES = 20,
    USERS_IN_WINDOW = 32
};

enum {
    FIELD_MAX = 2048
};

/* Not on the heap, since running out of memory is logged too. It has room for four long fields and the rest.
 */
struct entry {
    char text[5 * FIELD_MAX];
    size_t length;
};

struct window {
    uint64_t start;
    unsigned own_lines;
    unsigned root_lines;
    struct {
        uid_t uid;
        unsigned lines;
    } users[USERS_IN_WINDOW];
};

static struct {
    pthread_mutex_t lock;
    int journal_fd;
    struct window window;
    unsigned dropped;
} state = { .lock = PTHREAD_MUTEX_INITIALIZER, .journal_fd = -1 };

static bool stderr_is_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    char own[48];

    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return false;
    snprintf(own, sizeof own, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return text_equal(stream, own);
}

/* Made printable, a value has no newline with which to start another field. */
static void add_field(struct entry *entry, const char *name, const char *value)
{
    char printable[FIELD_MAX];
    if (value)
        entry->length +=
            (size_t)snprintf(entry->text + entry->length, sizeof entry->text - entry->length, "%s=%s\n", name,
                             text_printable(printable, sizeof printable, value));
}

/* The journal's native protocol. sd_journal_send would wait while journald is stalled. */
static int send_entry(int priority, const struct log_subject *subject, const char *line)
{
    static const struct sockaddr_un address = { AF_UNIX, "/run/systemd/journal/socket" };
    struct entry entry;
    entry.length = (size_t)snprintf(entry.text, sizeof entry.text,
                                    "PRIORITY=%d\nSYSLOG_IDENTIFIER=ociperfd\n", priority);
    add_field(&entry, "MESSAGE", line);
    if (subject) {
        char uid[16];
        snprintf(uid, sizeof uid, "%u", subject->uid);
        add_field(&entry, "OCIPERF_UID", uid);
        add_field(&entry, "OCIPERF_CONTAINER", subject->id);
        add_field(&entry, "OCIPERF_NAME", subject->name);
        add_field(&entry, "OCIPERF_IMAGE", subject->image);
    }
    ssize_t sent = sendto(state.journal_fd, entry.text, entry.length, MSG_DONTWAIT | MSG_NOSIGNAL,
                          (const struct sockaddr *)&address, sizeof address);
    return sent < 0 ? -errno : 0;
}

static bool write_line(int priority, const struct log_subject *subject, const char *line)
{
    if (state.journal_fd >= 0) {
        int r = send_entry(priority, subject, line);
        if (r == 0 || r == -EAGAIN)
            return r == 0;
    }
    if (file_wait(STDERR_FILENO, POLLOUT, 0) < 0)
        return false;
    log_to_stderr(priority, line);
    return true;
}

static void renew_window(void)
{
    uint64_t now = clock_monotonic();
    if (now - state.window.start < WINDOW)
        return;
    char note[64];
    snprintf(note, sizeof note, "%u messages were left out of the log", state.dropped);
    if (state.dropped > 0 && write_line(LOG_WARNING, NULL, note))
        state.dropped = 0;
    state.window = (struct window){ .start = now };
}

static bool take_line(unsigned *lines, unsigned limit)
{
    if (*lines == limit)
        return false;
    ++*lines;
    return true;
}

static bool take_share(struct window *window, const struct log_subject *subject)
{
    if (!subject)
        return take_line(&window->own_lines, OWN_LINES);
    if (subject->uid == 0)
        return take_line(&window->root_lines, ROOT_LINES);
    for (size_t i = 0; i < USERS_IN_WINDOW; i++) {
        if (window->users[i].lines == 0)
            window->users[i].uid = subject->uid;
        if (window->users[i].uid == subject->uid)
            return take_line(&window->users[i].lines, USER_LINES);
    }
    return false;
}

static void log_within_limit(int priority, const char *line)
{
    const struct log_subject *subject = log_current_subject();
    pthread_mutex_lock(&state.lock);
    renew_window();
    if (!take_share(&state.window, subject) || !write_line(priority, subject, line))
        state.dropped++;
    pthread_mutex_unlock(&state.lock);
}

void journal_report_left_out(void)
{
    pthread_mutex_lock(&state.lock);
    if (state.dropped > 0)
        renew_window();
    pthread_mutex_unlock(&state.lock);
}

void journal_take_over_log(void)
{
    if (stderr_is_journal())
        state.journal_fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    log_set_sink(log_within_limit);
}

void journal_leave(void)
{
    close_fd(&state.journal_fd);
}
