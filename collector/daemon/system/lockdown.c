#include "daemon/system/lockdown.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/sandbox/privileges.h"
#include "lib/sandbox/syscall_filter.h"

#include <libgen.h>

/* Above this, the kernels of Debian and others let only CAP_SYS_ADMIN open an event. */
#define PARANOID_FOR_PERFMON 2

#define CHANGE_IDS (CAPABILITY(SETUID) | CAPABILITY(SETGID))
#define LOOK_ANYWHERE (CAPABILITY(DAC_READ_SEARCH) | CAPABILITY(SYS_PTRACE))

static uint64_t for_perf_events(void)
{
    AUTO_BUFFER struct buffer text = { 0 };
    file_read_at(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", 32, &text);
    long paranoid = strtol(buffer_text(&text), NULL, 10);
    uint64_t held = privileges_held();

    if (!(held & CAPABILITY(SYS_ADMIN)))
        return CAPABILITY(PERFMON);
    if (paranoid > PARANOID_FOR_PERFMON)
        log_info("keeps CAP_SYS_ADMIN, since kernel.perf_event_paranoid is %ld; at %d it does without",
                 paranoid, PARANOID_FOR_PERFMON);
    else if (!(held & CAPABILITY(PERFMON)))
        log_info("keeps CAP_SYS_ADMIN, since %s", CAP_IS_SUPPORTED(CAP_PERFMON)
                                                      ? "it was not given CAP_PERFMON"
                                                      : "this kernel has no CAP_PERFMON (Linux 5.8)");
    else
        return CAPABILITY(PERFMON);
    return CAPABILITY(PERFMON) | CAPABILITY(SYS_ADMIN);
}

static uint64_t for_writing(const struct settings *settings)
{
    AUTO_FREE char *textfile = must_strdup(settings->textfile);
    AUTO_FREE char *socket = must_strdup(settings->socket);
    const char *folders[] = { dirname(textfile), dirname(socket), settings->state_dir };

    for (size_t i = 0; i < ARRAY_SIZE(folders) && privileges_held() & CAPABILITY(DAC_OVERRIDE); i++) {
        if (privileges_need_override(folders[i], W_OK | X_OK)) {
            log_info("keeps CAP_DAC_OVERRIDE, since its user may not write to %s", folders[i]);
            return CAPABILITY(DAC_OVERRIDE);
        }
    }
    return 0;
}

int lockdown_collector(const struct settings *settings, bool uses_bpf, pid_t launcher, struct error *error)
{
    /* A member needs no capability to give its files to the group. */
    gid_t group = settings->textfile_group;
    int r = group == GROUP_UNSET ? 0 : privileges_add_group(group);
    if (r < 0)
        return FAIL(error, r, "cannot join the textfile-group, %u: %m; make the collector's user a member",
                    group);

    uint64_t wanted = for_perf_events() | for_writing(settings) | LOOK_ANYWHERE | CAPABILITY(IPC_LOCK);
    if (uses_bpf) /* before Linux 5.19, even for maps that it has; the filter lets it load nothing */
        wanted |= CAPABILITY(BPF);
    r = privileges_keep(wanted);
    if (r < 0)
        return FAIL(error, r, "cannot give up capabilities: %m");
    if (settings->syscall_filter != FILTER_ENFORCE)
        log_warning("forbidden system calls succeed, since syscall-filter is %s",
                    filter_mode_names[settings->syscall_filter]);
    return syscall_filter_enter(FILTER_COLLECTOR, settings->syscall_filter, launcher, error);
}

int lockdown_launcher(const struct settings *settings, struct error *error)
{
    uint64_t wanted = CHANGE_IDS | LOOK_ANYWHERE | CAPABILITY(KILL) | CAPABILITY(SYSLOG) |
                      CAPABILITY_OR_ADMIN(CHECKPOINT_RESTORE);

    /* Root, running what another user built with a strict umask. */
    if (privileges_need_override("/proc/self/exe", X_OK))
        wanted |= CAPABILITY(DAC_OVERRIDE);

    int r = privileges_keep(wanted);
    if (r < 0)
        return FAIL(error, r, "the launcher cannot give up capabilities: %m");
    return syscall_filter_enter(FILTER_LAUNCHER, settings->syscall_filter, 0, error);
}

int lockdown_before_adoption(uid_t owner)
{
    /* The hook's uid becomes the runs' owner. A collector that cannot change ids adopts as itself. */
    int r = (privileges_held() & CHANGE_IDS) == CHANGE_IDS ? privileges_become(owner) : 0;
    return r ?: privileges_pass_on(owner == 0 ? LOOK_ANYWHERE | CAPABILITY(DAC_OVERRIDE) : 0);
}

int lockdown_before_worker(void)
{
    /* It changes its own ids, once its program and libraries are loaded. */
    return privileges_pass_on(CHANGE_IDS | CAPABILITY(DAC_READ_SEARCH) | CAPABILITY(DAC_OVERRIDE));
}
