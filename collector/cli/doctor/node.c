/* A Kubernetes node, from itself or from a pod that sees its processes. */
#include "cli/doctor/checks.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/kernel/task.h"

#define SOCKETS_SIZE_MAX (64 * MIB)

/* The columns Type and St of /proc/net/unix, for a stream. */
#define LISTENING " 0001 01 "
#define CONNECTED " 0001 03 "

/* 0 if there is none. */
static pid_t find_process(const char *wanted)
{
    AUTO_CLOSEDIR DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        char name[TASK_NAME_SIZE];
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && task_read_name(pid, name) == 0 && text_equal(name, wanted))
            return pid;
    }
    return 0;
}

/* Some distributions build the kubelet into another program, but it has the same cgroups. */
bool host_is_node(void)
{
    return access("/sys/fs/cgroup/kubepods.slice", F_OK) == 0 ||
           access("/sys/fs/cgroup/kubepods", F_OK) == 0 || find_process("kubelet") > 0;
}

/*
 * In the process's network namespace, which has the runtime's end of each connection that the process made.
 * This needs no mount of the socket, and does not disturb the runtime. Gives 1, 0 or an error.
 */
static int has_nri_socket(pid_t pid, const char *state)
{
    AUTO_FREE char *path = must_format("/proc/%d/net/unix", pid);
    AUTO_BUFFER struct buffer sockets = { 0 };
    int r = file_read_at(AT_FDCWD, path, SOCKETS_SIZE_MAX, &sockets);
    for (char *rest = sockets.data, *line; r == 0 && (line = strsep(&rest, "\n"));)
        r = strstr(line, state) && text_equal(strrchr(line, '/') ?: "", "/nri.sock");
    return r;
}

/* The wrapper, or CRI-O's hook files, may do the plugin's work. */
static void report_absence(struct checkup *checkup, const char *text, const char *fix)
{
    if (checkup->latest_pod_had_hook)
        checkup_add(checkup, VERDICT_NOTE, fix, "%s, but the latest pod's container called the hook", text);
    else
        checkup_add(checkup, VERDICT_FAILED, fix, "%s, so pods are counted late and short ones missed", text);
}

void check_nri(struct checkup *checkup)
{
    int listens = has_nri_socket(1, LISTENING);
    if (listens < 0) {
        checkup_add(checkup, VERDICT_SKIPPED, "run this as root", "cannot list this node's sockets: %s",
                    strerror(-listens));
        return;
    }
    if (!listens) {
        report_absence(checkup, "NRI is off on this Kubernetes node",
                       "set disable = false under [plugins.\"io.containerd.nri.v1.nri\"] for containerd, or "
                       "enable_nri = true under [crio.nri] for CRI-O, and restart it");
        return;
    }

    checkup_add(checkup, VERDICT_OK, NULL, "NRI is on on this Kubernetes node");
    pid_t plugin = find_process("ociperf-nri");
    if (plugin == 0)
        report_absence(checkup, "ociperf-nri does not run",
                       "apply ociperf's DaemonSet, or see `kubectl describe` of its pod on this node");
    else if (has_nri_socket(plugin, CONNECTED) > 0)
        checkup_add(checkup, VERDICT_OK, NULL, "ociperf-nri is connected to the runtime");
    else
        checkup_add(checkup, VERDICT_FAILED, "see `kubectl logs --all-containers` of its pod on this node",
                    "ociperf-nri runs, but is not connected to the runtime");
}
