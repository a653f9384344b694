#include "daemon/system/inherited.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/protocol/worker_protocol.h"

#include <fcntl.h>
#include <systemd/sd-daemon.h>

struct passed {
    char *name;
    int fd;
};

/* Sorted by name, and then in the order in which they were passed. */
static struct passed *all;
static size_t count;
static size_t next;

static int compare_passed(const void *left, const void *right)
{
    const struct passed *a = left, *b = right;
    return strcmp(a->name, b->name) ?: a->fd - b->fd;
}

void inherited_collect(void)
{
    AUTO_FREE char **names = NULL;
    int passed = sd_listen_fds_with_names(true, &names);
    if (passed <= 0)
        return;

    count = (size_t)passed;
    all = NEW_ARRAY(struct passed, count);
    for (int i = 0; i < passed; i++)
        all[i] = (struct passed){ names[i], SD_LISTEN_FDS_START + i };
    qsort(all, count, sizeof *all, compare_passed);
}

static struct passed *find(const char *name)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(all[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < count && text_equal(all[low].name, name); low++)
        if (all[low].fd >= 0)
            return &all[low];
    return NULL;
}

int inherited_find(const char *name)
{
    const struct passed *passed = find(name);
    return passed ? passed->fd : -1;
}

int inherited_take(const char *name)
{
    struct passed *passed = find(name);
    return passed ? MOVE_FD(passed->fd) : -1;
}

int inherited_take_next(const char **name)
{
    for (; next < count; next++) {
        if (all[next].fd >= 0 && !text_equal(all[next].name, INHERITED_SOCKET) &&
            !text_equal(all[next].name, INHERITED_ROOT_SOCKET)) {
            *name = all[next].name;
            return MOVE_FD(all[next].fd);
        }
    }
    return -1;
}

int inherited_take_kallsyms(void)
{
    char target[32] = "";
    if (readlink("/proc/self/fd/0", target, sizeof target - 1) < 0 || !text_equal(target, "/proc/kallsyms"))
        return -1;

    /* Above the numbers at which the worker gets its descriptors. */
    AUTO_CLOSE int fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, WORKER_KALLSYMS_FD + 1);
    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (dup2(nothing, STDIN_FILENO) < 0)
        close(STDIN_FILENO);
    return MOVE_FD(fd);
}

void inherited_release(void)
{
    for (size_t i = 0; i < count; i++) {
        close_fd(&all[i].fd);
        free(all[i].name);
    }
    free(MOVE(all));
    count = next = 0;
}

void inherited_renounce(void)
{
    inherited_release();
    unsetenv("NOTIFY_SOCKET");
    unsetenv("WATCHDOG_USEC");
    unsetenv("WATCHDOG_PID");
}
