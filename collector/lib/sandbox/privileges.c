#include "lib/sandbox/privileges.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"

#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <pwd.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>

#define NO_GROUP 65534
#define CAPABILITIES_MAX 64

static void cleanup_capabilities(cap_t *set)
{
    cap_free(*set);
}
#define AUTO_CAPABILITIES __attribute__((cleanup(cleanup_capabilities)))

static bool has(uint64_t mask, cap_value_t capability)
{
    return mask >> capability & 1;
}

uint64_t privileges_held(void)
{
    AUTO_CAPABILITIES cap_t set = cap_get_proc();
    if (!set)
        abort();
    uint64_t held = 0;
    for (cap_value_t i = 0; i < CAPABILITIES_MAX; i++) {
        cap_flag_value_t value;
        if (cap_get_flag(set, i, CAP_PERMITTED, &value) == 0 && value == CAP_SET)
            held |= UINT64_C(1) << i;
    }
    return held;
}

/* The kernel takes from the ambient set what is not both permitted and inheritable. */
static int set_capabilities(uint64_t permitted, uint64_t effective, uint64_t inheritable)
{
    AUTO_CAPABILITIES cap_t set = cap_init();
    if (!set)
        return -errno;
    for (cap_value_t i = 0; i < CAPABILITIES_MAX; i++) {
        cap_set_flag(set, CAP_PERMITTED, 1, &i, has(permitted, i) ? CAP_SET : CAP_CLEAR);
        cap_set_flag(set, CAP_EFFECTIVE, 1, &i, has(effective, i) ? CAP_SET : CAP_CLEAR);
        cap_set_flag(set, CAP_INHERITABLE, 1, &i, has(inheritable, i) ? CAP_SET : CAP_CLEAR);
    }
    return cap_set_proc(set) < 0 ? -errno : 0;
}

/* Of what is held, only `wanted` takes effect, until the next call. */
static int make_effective(uint64_t wanted)
{
    uint64_t held = privileges_held();
    return set_capabilities(held, held & wanted, 0);
}

int privileges_keep(uint64_t wanted)
{
    uint64_t held = privileges_held();

    /* Without CAP_SETPCAP the bounding set stays, and no_new_privs keeps root's programs from refilling. */
    for (cap_value_t i = 0; has(held, CAP_SETPCAP) && i < (cap_value_t)cap_max_bits(); i++)
        if (!has(wanted, i))
            cap_drop_bound(i);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -errno;
    return set_capabilities(held & wanted, held & wanted, 0);
}

int privileges_pass_on(uint64_t wanted)
{
    uint64_t kept = privileges_held() & wanted;
    int r = privileges_keep(kept);
    if (r < 0 || geteuid() == 0)
        return r;

    r = set_capabilities(kept, kept, kept);
    for (cap_value_t i = 0; i < CAPABILITIES_MAX && r == 0; i++)
        if (has(kept, i) && cap_set_ambient(i, CAP_SET) < 0)
            r = -errno;
    return r;
}

struct parent {
    pid_t pid;
    int death_signal;
};

static struct parent remember_parent(void)
{
    struct parent parent = { .pid = getppid() };
    prctl(PR_GET_PDEATHSIG, &parent.death_signal);
    return parent;
}

/* New credentials take the signal back. And their user must not get at the capabilities by ptrace. */
static int settle(struct parent parent)
{
    if (prctl(PR_SET_PDEATHSIG, parent.death_signal) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
        return -errno;
    return getppid() == parent.pid ? 0 : -ESRCH;
}

static int take_ids(uid_t user, gid_t group)
{
    if (prctl(PR_SET_KEEPCAPS, 1) < 0 || setresgid(group, group, group) < 0 ||
        setresuid(user, user, user) < 0)
        return -errno;
    return make_effective(UINT64_MAX);
}

int privileges_become(uid_t user)
{
    struct parent parent = remember_parent();

    /* A collector that somebody runs for their own containers has nothing to change, and may not. */
    if (user != 0 && getuid() == user && geteuid() == user)
        return settle(parent);

    const struct passwd *account = user == 0 ? NULL : getpwuid(user);
    gid_t group = user == 0 ? 0 : NO_GROUP;
    if (account)
        group = account->pw_gid;

    /* Some user namespaces forbid setgroups. Root loses nothing by groups that it keeps. */
    if ((account ? initgroups(account->pw_name, group) : setgroups(0, NULL)) < 0 && user != 0)
        return -errno;
    return take_ids(user, group) ?: settle(parent);
}

int privileges_become_unused_id(uid_t id)
{
    struct parent parent = remember_parent();
    if (setgroups(0, NULL) < 0)
        return -errno;
    return take_ids(id, id) ?: settle(parent);
}

int privileges_join(int user_namespace_fd)
{
    struct parent parent = remember_parent();
    return setns(user_namespace_fd, CLONE_NEWUSER) < 0 ? -errno : settle(parent);
}

int privileges_add_group(gid_t group)
{
    if (group == getegid() || group_member(group))
        return 0;
    int count = getgroups(0, NULL);
    AUTO_FREE gid_t *groups = NEW_ARRAY(gid_t, (size_t)MAX(count, 0) + 1);
    if (count < 0 || getgroups(count, groups) < 0)
        return -errno;
    groups[count] = group;
    return setgroups((size_t)count + 1, groups) < 0 ? -errno : 0;
}

bool privileges_need_override(const char *path, int mode)
{
    AUTO_FREE char *copy = must_strdup(path);
    char *nearest = copy;
    make_effective(~CAPABILITY(DAC_OVERRIDE));
    int r;
    while ((r = faccessat(AT_FDCWD, nearest, mode, AT_EACCESS)) < 0 && errno == ENOENT && strlen(nearest) > 1)
        nearest = dirname(nearest);
    bool denied = r < 0 && errno == EACCES;
    make_effective(UINT64_MAX);
    return denied;
}
