#include "lib/sandbox/syscall_filter.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/sandbox/syscall_lists.h"

#include <seccomp.h>
#include <signal.h>
#include <string.h>

const char *const filter_mode_names[] = { "enforce", "log", "off", NULL };

int filter_mode_parse(const char *text, enum filter_mode *ret, struct error *error)
{
    for (enum filter_mode mode = 0; filter_mode_names[mode]; mode++) {
        if (strcasecmp(text, filter_mode_names[mode]) == 0) {
            *ret = mode;
            return 0;
        }
    }
    return FAIL(error, -EINVAL, "'%.80s' is not a mode: write enforce, log or off", text);
}

static const char *const role_names[] = { "the collector", "the launcher", "an opener", "the worker",
                                          "the server" };
static const char *own_name;

/* Looked up beforehand: libseccomp allocates each name, and the forbidden call may be malloc's. */
static char call_names[512][24];

static void learn_call_names(void)
{
    if (call_names[0][0])
        return;
    for (size_t i = 0; i < ARRAY_SIZE(call_names); i++) {
        AUTO_FREE char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, (int)i);
        snprintf(call_names[i], sizeof call_names[i], "%s", name ?: "");
    }
}

static void on_forbidden_call(UNUSED int number, siginfo_t *signal, UNUSED void *context)
{
    size_t call = (size_t)signal->si_syscall;
    char line[320];
    int length = snprintf(line, sizeof line,
                          "%s: %s made the forbidden system call %s (%d) and ends. If another C library "
                          "is the cause, set syscall-filter = log.\n",
                          program_invocation_short_name, own_name,
                          call < ARRAY_SIZE(call_names) ? call_names[call] : "", signal->si_syscall);
    UNUSED ssize_t written = write(STDERR_FILENO, line, MIN((size_t)length, sizeof line - 1));
    abort();
}

static uint32_t action_of(enum verdict verdict, enum filter_mode mode)
{
    if (verdict == VERDICT_ALLOW)
        return SCMP_ACT_ALLOW;
    if (verdict == VERDICT_ABSENT)
        return SCMP_ACT_ERRNO(ENOSYS);
    if (verdict == VERDICT_DENY)
        return SCMP_ACT_ERRNO(EACCES);
    return mode == FILTER_LOG ? SCMP_ACT_LOG : SCMP_ACT_TRAP;
}

static int add_rule(scmp_filter_ctx filter, const struct syscall_rule *rule, uint32_t action, pid_t child)
{
    const uint32_t values[] = {
        [SUBJECT_VALUE] = rule->value, [SUBJECT_SELF] = (uint32_t)getpid(), [SUBJECT_CHILD] = (uint32_t)child
    };
    const struct scmp_arg_cmp condition = { rule->argument, SCMP_CMP_MASKED_EQ, rule->mask,
                                            values[rule->subject] };
    if (rule->subject == SUBJECT_CHILD && child <= 0)
        return 0;

    AUTO_FREE char *names = must_strdup(rule->names);
    int r = 0;
    for (char *rest = names; rest && r == 0;) {
        int call = seccomp_syscall_resolve_name(strsep(&rest, " "));
        if (call >= 0)
            r = seccomp_rule_add_array(filter, action, call, rule->mask != 0, &condition);
    }
    return r;
}

static int load(enum filter_role role, enum filter_mode mode, pid_t child)
{
    scmp_filter_ctx filter =
        seccomp_init(action_of(role == FILTER_LAUNCHER ? VERDICT_ALLOW : VERDICT_FORBID, mode));
    if (!filter)
        return -EOPNOTSUPP;

    /* libseccomp sets no_new_privs, and kills a thread that uses another architecture's calls. */
    int r = seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1)
                ?: seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1)
                ?: seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    for (const struct syscall_rule *rule = syscall_rules; rule->names && r == 0; rule++)
        if (rule->roles & 1U << role)
            r = add_rule(filter, rule, action_of(rule->verdict, mode), child);
    if (r == 0)
        r = seccomp_load(filter);
    seccomp_release(filter);
    return r;
}

int syscall_filter_enter(enum filter_role role, enum filter_mode mode, pid_t child, struct error *error)
{
    if (mode == FILTER_OFF)
        return 0;

    own_name = role_names[role];
    learn_call_names();
    sigaction(SIGSYS, &(struct sigaction){ .sa_sigaction = on_forbidden_call, .sa_flags = SA_SIGINFO }, NULL);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGSYS);
    sigprocmask(SIG_UNBLOCK, &set, NULL);

    int r = load(role, mode, child);
    return r < 0 ? FAIL(error, r,
                        "cannot filter the system calls of %s: %m; allow it to call seccomp, or set "
                        "syscall-filter = off",
                        own_name)
                 : 0;
}
