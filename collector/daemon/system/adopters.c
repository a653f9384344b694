#include "daemon/system/adopters.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/text/parse.h"

#include <poll.h>
#include <sys/inotify.h>

#define USERS_MAX 900 /* each takes one of the launcher's descriptors */

/* The pause before a restart doubles, for as long as the hook keeps ending early. */
#define PAUSE_MIN SECOND
#define PAUSE_MAX MINUTE

struct adopter {
    uid_t uid;
    int input; /* -1 while it does not run */
    bool is_listed;
    uint64_t next_start; /* at the earliest */
    uint64_t pause;
};

struct adopters {
    const struct settings *settings;
    adopter_starter *start;
    int inotify;
    struct adopter *all; /* root's is the first */
    size_t count;
};

struct adopters *adopters_new(const struct settings *settings, adopter_starter *start)
{
    struct adopters *adopters = NEW(struct adopters);
    *adopters = (struct adopters){ settings, start, .inotify = -1 };
    return adopters;
}

void adopters_free(struct adopters *adopters)
{
    for (size_t i = 0; i < adopters->count; i++)
        close_fd(&adopters->all[i].input);
    close_fd(&adopters->inotify);
    free(adopters->all);
    free(adopters);
}

static void enlist(struct adopters *adopters, uid_t uid)
{
    for (size_t i = 0; i < adopters->count; i++) {
        if (adopters->all[i].uid == uid) {
            adopters->all[i].is_listed = true;
            return;
        }
    }
    if (adopters->count > USERS_MAX)
        log_error("the containers of uid %u are not adopted: the limit is %d users", uid, USERS_MAX);
    else
        *ARRAY_APPEND(adopters->all, adopters->count) =
            (struct adopter){ .uid = uid, .input = -1, .is_listed = true };
}

/* It only lists the folder: what a user has mounted in it may hang. */
static void list_users(struct adopters *adopters)
{
    const char *folder = adopters->settings->user_runtime_dir;
    int r = adopters->inotify < 0 ? 0 : file_watch_or_await(adopters->inotify, folder);
    if (r < 0 && r != -ENOENT)
        log_error("users who come to %s later get no adoption: %s", folder, file_watch_failure(r));

    for (size_t i = 1; i < adopters->count; i++)
        adopters->all[i].is_listed = false;
    AUTO_CLOSEDIR DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        uint64_t uid;
        struct error error;
        if (parse_number(entry->d_name, 1, UINT32_MAX - 1, &uid, &error) == 0)
            enlist(adopters, (uid_t)uid);
    }
    for (size_t i = adopters->count; i-- > 1;) {
        if (!adopters->all[i].is_listed) {
            close_fd(&adopters->all[i].input);
            adopters->all[i] = adopters->all[--adopters->count];
        }
    }
}

void adopters_wake(struct adopters *adopters)
{
    for (size_t i = 0; i < adopters->count; i++)
        if (adopters->all[i].input >= 0)
            file_write_all(adopters->all[i].input, "\n", 1); /* a full pipe has said it already */
    if (adopters->count > 0)
        return;

    enlist(adopters, 0);
    if (!adopters->settings->user_runtime_dir)
        return;
    adopters->inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (adopters->inotify < 0)
        log_error("users who log in later get no adoption: %m; raise fs.inotify.max_user_instances");
    list_users(adopters);
}

static void start_one(const struct adopters *adopters, struct adopter *adopter)
{
    uint64_t now = clock_monotonic();
    bool ran_long = now > adopter->next_start + PAUSE_MAX;
    adopter->pause = ran_long ? PAUSE_MIN : MIN(MAX(2 * adopter->pause, PAUSE_MIN), PAUSE_MAX);
    adopter->next_start = now + adopter->pause;

    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0) {
        log_error("the containers of uid %u are not adopted: %m", adopter->uid);
        return;
    }
    adopter->input = ends[1];
    adopters->start(adopters->settings, adopter->uid, ends[0]);
    close(ends[0]);
}

/* Gives the time of the next start. */
static uint64_t start_due(struct adopters *adopters)
{
    uint64_t next = NO_DEADLINE;
    for (size_t i = 0; i < adopters->count; i++) {
        struct adopter *adopter = &adopters->all[i];
        if (adopter->input < 0 && adopter->next_start <= clock_monotonic())
            start_one(adopters, adopter);
        if (adopter->input < 0)
            next = MIN(next, adopter->next_start);
    }
    return next;
}

void adopters_tend_until_readable(struct adopters *adopters, int fd)
{
    for (bool is_readable = false; !is_readable;) {
        uint64_t next = start_due(adopters);
        size_t count = adopters->count;
        AUTO_FREE struct pollfd *fds = NEW_ARRAY(struct pollfd, count + 2);
        for (size_t i = 0; i < count; i++)
            fds[i].fd = adopters->all[i].input; /* a pipe without a reader gives POLLERR */
        fds[count] = (struct pollfd){ .fd = adopters->inotify, .events = POLLIN };
        fds[count + 1] = (struct pollfd){ .fd = fd, .events = POLLIN };
        struct timespec left = clock_timespec(clock_until(next));
        ppoll(fds, count + 2, next == NO_DEADLINE ? NULL : &left, NULL);

        for (size_t i = 0; i < count; i++)
            if (fds[i].revents)
                close_fd(&adopters->all[i].input);
        char events[4 * KIB];
        if (fds[count].revents && read(adopters->inotify, events, sizeof events) > 0)
            list_users(adopters);
        is_readable = fds[count + 1].revents;
    }
}
