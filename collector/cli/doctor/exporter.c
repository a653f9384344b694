/* Whether node_exporter can read the textfile. The kernel is asked, by a child that has its ids. */
#include "cli/doctor/checks.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

#include <grp.h>
#include <libgen.h>
#include <pwd.h>
#include <sys/wait.h>

/* Debian's package, whose folder needs no flag. */
#define DEBIAN_PROGRAM "/usr/bin/prometheus-node-exporter"
#define DEBIAN_FOLDER "/var/lib/prometheus/node-exporter"
#define DEBIAN_ACCOUNT "prometheus"

#define GROUPS_MAX 64

struct identity {
    uid_t uid;
    gid_t groups[GROUPS_MAX]; /* the first is its own */
    int group_count;
};

static void judge(struct checkup *checkup, const struct identity *who, const char *path,
                  const char *opened_as)
{
    enum {
        CANNOT_TELL = 2
    };
    pid_t pid = fork();
    if (pid == 0) {
        if (setgroups((size_t)who->group_count, who->groups) < 0 || setgid(who->groups[0]) < 0 ||
            setuid(who->uid) < 0)
            _exit(CANNOT_TELL);
        _exit(access(opened_as, R_OK) < 0);
    }

    int status;
    if (pid < 0 || waitpid(pid, &status, 0) < 0 || !WIFEXITED(status) || WEXITSTATUS(status) == CANNOT_TELL)
        checkup_add(checkup, VERDICT_SKIPPED, "run this as root",
                    "only root can tell if node_exporter may read it");
    else if (WEXITSTATUS(status) == 0)
        checkup_add(checkup, VERDICT_OK, NULL, "node_exporter, as uid %u, may read it", who->uid);
    else
        checkup_add(
            checkup, VERDICT_FAILED,
            "set textfile-mode = 0640 and textfile-group to one of its groups, and let it enter the folder",
            "node_exporter, as uid %u, may not read %s", who->uid, path);
}

static bool read_process(const char *pid, const char *name, struct buffer *contents)
{
    AUTO_FREE char *path = must_format("/proc/%s/%s", pid, name);
    return file_read_at(AT_FDCWD, path, 64 * KIB, contents) == 0;
}

/* In a container, the folder has a prefix such as /host. */
static bool is_exporter_of(const char *pid, const char *folder)
{
    AUTO_BUFFER struct buffer name = { 0 }, words = { 0 };
    return read_process(pid, "comm", &name) &&
           (text_equal(buffer_text(&name), "node_exporter\n") ||
            text_equal(buffer_text(&name), "prometheus-node\n")) &&
           read_process(pid, "cmdline", &words) &&
           (memmem(buffer_text(&words), words.length, folder, strlen(folder)) ||
            (text_equal(buffer_text(&words), DEBIAN_PROGRAM) && text_equal(folder, DEBIAN_FOLDER)));
}

static bool read_identity(const char *pid, struct identity *ret)
{
    AUTO_BUFFER struct buffer status = { 0 };
    read_process(pid, "status", &status);
    const char *uid = strstr(buffer_text(&status), "\nUid:"), *gid = strstr(buffer_text(&status), "\nGid:");
    char *groups = strstr(buffer_text(&status), "\nGroups:");
    if (!uid || !gid || !groups)
        return false;

    *ret = (struct identity){ (uid_t)strtoul(uid + strlen("\nUid:"), NULL, 10),
                              { (gid_t)strtoul(gid + strlen("\nGid:"), NULL, 10) },
                              1 };
    for (char *at = groups + strlen("\nGroups:"); ret->group_count < GROUPS_MAX; at = groups) {
        gid_t group = (gid_t)strtoul(at, &groups, 10);
        if (groups == at)
            break;
        ret->groups[ret->group_count++] = group;
    }
    return true;
}

/* It may be meant to read another folder, so only the file's own rights count. */
static void check_installed(struct checkup *checkup, const char *path)
{
    const struct passwd *account = access(DEBIAN_PROGRAM, F_OK) == 0 ? getpwnam(DEBIAN_ACCOUNT) : NULL;
    if (!account)
        return;
    struct identity who = { .uid = account->pw_uid, .group_count = GROUPS_MAX };
    getgrouplist(DEBIAN_ACCOUNT, account->pw_gid, who.groups, &who.group_count);
    who.group_count = MIN(who.group_count, GROUPS_MAX);

    AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
    AUTO_FREE char *by_descriptor = must_format("/proc/self/fd/%d", fd);
    if (fd >= 0)
        judge(checkup, &who, path, by_descriptor);
}

void check_exporter(struct checkup *checkup, const char *path)
{
    AUTO_FREE char *copy = must_strdup(path);
    const char *folder = dirname(copy);
    AUTO_CLOSEDIR DIR *processes = opendir("/proc");
    struct identity who;
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        if (is_exporter_of(entry->d_name, folder) && read_identity(entry->d_name, &who)) {
            judge(checkup, &who, path, path);
            return;
        }
    }
    check_installed(checkup, path);
}
