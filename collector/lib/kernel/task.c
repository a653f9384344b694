#include "lib/kernel/task.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"

#include <sys/stat.h>

/* The list of groups alone can take 700 KiB. */
#define STATUS_MAX MIB

#define STAT_SIZE_MAX (4 * KIB)

/* The kernel's PF_EXITING, PF_FORKNOEXEC and PF_RANDOMIZE. */
#define FLAG_EXITING 0x4U
#define FLAG_FORKNOEXEC 0x40U
#define FLAG_RANDOMIZE 0x400000U

/* As proc(5) numbers them. */
enum {
    FIELD_STATE = 3,
    FIELD_PARENT = 4,
    FIELD_FLAGS = 9,
    FIELD_THREADS = 20,
    FIELD_START = 22,
    FIELD_START_CODE = 26,
    FIELD_END_CODE = 27,
    FIELD_START_STACK = 28
};

const char *const namespace_kinds[NAMESPACE_KINDS] = { "net", "uts", "ipc", "pid", "user", "mnt", "cgroup" };

static int read_file(pid_t tid, const char *name, struct buffer *contents)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", tid, name);
    return file_read_at(AT_FDCWD, path, STATUS_MAX, contents);
}

static pid_t last_number(const char *status, const char *line_start)
{
    const char *line = strstr(status, line_start);
    const char *tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;
    return tab ? (pid_t)strtol(tab, NULL, 10) : 0;
}

int task_read_status(pid_t tid, struct task_status *ret)
{
    AUTO_BUFFER struct buffer status = { 0 };
    int r = read_file(tid, "status", &status);
    if (r < 0)
        return r;

    pid_t pid = last_number(buffer_text(&status), "\nTgid:");
    if (pid <= 0)
        return -ESRCH;
    *ret = (struct task_status){ pid, last_number(buffer_text(&status), "\nNStgid:") ?: pid };
    return 0;
}

int task_read_name(pid_t tid, char ret[TASK_NAME_SIZE])
{
    AUTO_BUFFER struct buffer name = { 0 };
    int r = read_file(tid, "comm", &name);
    if (r < 0)
        return r;
    if (name.length == 0)
        return -ESRCH;
    snprintf(ret, TASK_NAME_SIZE, "%.*s", (int)name.length - 1, name.data);
    return 0;
}

int task_read_namespaces(pid_t tid, struct task_namespaces *ret)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/ns", tid);
    AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return -errno;

    struct task_namespaces namespaces = { 0 };
    struct stat status;
    for (size_t i = 0; i < NAMESPACE_KINDS; i++) {
        if (fstatat(folder, namespace_kinds[i], &status, 0) < 0)
            continue;
        namespaces.pairs[i].device = status.st_dev;
        namespaces.pairs[i].inode = status.st_ino;
    }

    /* Every kernel has this kind. If it is still there, those that were missing are configured out. */
    if (fstatat(folder, "mnt", &status, 0) < 0)
        return -errno;
    *ret = namespaces;
    return 0;
}

int task_parse_stat(const char *text, size_t length, struct task_stat *ret)
{
    /* The name may hold anything, parentheses and spaces too. */
    AUTO_FREE char *copy = must_strndup(text, length);
    char *name = strchr(copy, '(');
    char *rest = strrchr(copy, ')');
    if (!name || !rest || rest < name || rest[1] != ' ')
        return -EBADMSG;
    *rest = '\0';
    rest += 2;

    const char *fields[FIELD_START_STACK + 1];
    for (int i = FIELD_STATE; i <= FIELD_START_STACK; i++) {
        if (!rest && i <= FIELD_START)
            return -EBADMSG;
        fields[i] = strsep(&rest, " ") ?: "";
    }

    char state = fields[FIELD_STATE][0];
    unsigned long flags = strtoul(fields[FIELD_FLAGS], NULL, 10);
    bool leader_ended = state == 'Z' || state == 'X' || (flags & FLAG_EXITING);
    *ret = (struct task_stat){
        .pid = (pid_t)strtol(copy, NULL, 10),
        .parent = (pid_t)strtol(fields[FIELD_PARENT], NULL, 10),
        .ended = leader_ended && strtoul(fields[FIELD_THREADS], NULL, 10) <= 1,
        .is_ready = state == 'R',
        .is_only_forked = flags & FLAG_FORKNOEXEC,
        .is_randomized = flags & FLAG_RANDOMIZE,
        .start_ticks = strtoull(fields[FIELD_START], NULL, 10),
        .start_code = strtoull(fields[FIELD_START_CODE], NULL, 10),
        .end_code = strtoull(fields[FIELD_END_CODE], NULL, 10),
        .start_stack = strtoull(fields[FIELD_START_STACK], NULL, 10),
    };
    snprintf(ret->name, sizeof ret->name, "%s", name + 1);
    return 0;
}

int task_read_stat(int directory_fd, const char *path, struct task_stat *ret)
{
    AUTO_BUFFER struct buffer text = { 0 };
    return file_read_at(directory_fd, path, STAT_SIZE_MAX, &text)
               ?: task_parse_stat(buffer_text(&text), text.length, ret);
}

uint64_t task_start_since_boot(uint64_t start_ticks)
{
    return start_ticks * (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

uint64_t task_start_time(uint64_t start_ticks)
{
    return clock_wall() - clock_read(CLOCK_BOOTTIME) + task_start_since_boot(start_ticks);
}

int task_read_schedule(int directory_fd, const char *path, struct task_schedule *ret)
{
    AUTO_BUFFER struct buffer text = { 0 };
    int r = file_read_at(directory_fd, path, KIB, &text);
    if (r < 0)
        return r;
    char *rest = (char *)buffer_text(&text);
    ret->runtime = strtoull(rest, &rest, 10);
    ret->run_delay = strtoull(rest, &rest, 10);
    ret->turns = strtoull(rest, &rest, 10);
    return 0;
}
