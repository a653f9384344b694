/* The lists name the older and newer forms of each call, since C libraries differ in which they use. */
#include "lib/sandbox/syscall_lists.h"

#include <asm/termbits.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>

#define COLLECTOR ROLE(COLLECTOR)
#define LAUNCHER ROLE(LAUNCHER)
#define OPENER ROLE(OPENER)
#define WORKER ROLE(WORKER)
#define SERVER ROLE(SERVER)
#define CONFINED (COLLECTOR | OPENER | WORKER | SERVER)

#define ALLOW(who, calls) .roles = (who), .names = (calls)
#define ANSWER(who, calls, how) .roles = (who), .names = (calls), .verdict = VERDICT_##how
#define IF_BITS(number, bits, wanted) .argument = (number), .mask = (bits), .value = (wanted)
#define IF(number, wanted) IF_BITS(number, UINT32_MAX, wanted)
#define IF_IOCTL_TYPE(type) IF_BITS(1, _IOC_TYPEMASK << _IOC_TYPESHIFT, (type) << _IOC_TYPESHIFT)

/* PR_SET_VMA, by which newer C libraries name their mappings. */
#define NAME_A_MAPPING 0x53564d41

const struct syscall_rule syscall_rules[] = {
    /* Memory. Only the collector loads libraries: libpfm4, and the name service's. */
    { ALLOW(CONFINED, "brk munmap mremap madvise sysinfo getrandom") },
    { ALLOW(COLLECTOR, "mmap mprotect") },
    { ALLOW(OPENER | WORKER | SERVER, "mmap mprotect"), IF_BITS(2, PROT_EXEC, 0) },
    { ALLOW(CONFINED, "prctl"), IF(0, NAME_A_MAPPING) },

    /* Its own life, signals and clocks. */
    { ALLOW(CONFINED, "exit exit_group restart_syscall futex sched_yield sched_getaffinity getcpu getpid "
                      "gettid getuid geteuid getgid getegid rt_sigaction rt_sigprocmask rt_sigreturn "
                      "sigaltstack clock_gettime clock_getres gettimeofday time clock_nanosleep nanosleep") },
    { ALLOW(CONFINED, "tgkill"), IF(0, 0), .subject = SUBJECT_SELF },
    { ALLOW(CONFINED, "prlimit64"), IF(0, 0) },

    /* Descriptors that it has. Some C libraries make fstat from the calls that also take a path. */
    { ALLOW(CONFINED, "read readv pread64 write writev lseek close fstat poll ppoll recvfrom recvmsg sendto "
                      "sendmsg") },
    { ALLOW(COLLECTOR | OPENER | SERVER, "fcntl") },
    { ALLOW(WORKER, "fcntl"), IF(1, F_DUPFD_CLOEXEC) },
    { ALLOW(WORKER, "fcntl"), IF(1, F_GETFD) },
    { ALLOW(WORKER, "fcntl"), IF(1, F_GETFL) },
    { ALLOW(WORKER, "getdents64") }, /* of /sys/module */
    { ALLOW(WORKER, "newfstatat"), IF_BITS(3, AT_EMPTY_PATH, AT_EMPTY_PATH) },
    { ALLOW(WORKER, "statx"), IF_BITS(2, AT_EMPTY_PATH, AT_EMPTY_PATH) },

    /* Threads, but no processes. A filter cannot see the flags of clone3. */
    { ALLOW(COLLECTOR | OPENER | SERVER, "clone"), IF_BITS(0, CLONE_THREAD, CLONE_THREAD) },
    { ANSWER(COLLECTOR | OPENER | SERVER, "clone3", ABSENT) },
    { ALLOW(COLLECTOR | OPENER | SERVER, "set_robust_list rseq") },

    /* Finding and reading files, and copies in memory. */
    { ALLOW(COLLECTOR | OPENER,
            "open openat openat2 stat lstat newfstatat statx statfs fstatfs access "
            "faccessat faccessat2 readlink readlinkat getdents64 memfd_create shutdown") },

    /* The opener's deadlines. */
    { ALLOW(OPENER, "ioctl"), IF(1, FS_IOC_FIEMAP) },
    { ALLOW(OPENER, "setitimer timer_create timer_settime rt_sigtimedwait") },

    /* The inspector's. */
    { ALLOW(WORKER, "setitimer"), IF(0, ITIMER_REAL) },

    /* The collector's files: the textfile, the state and the profiles. */
    { ALLOW(COLLECTOR, "pwrite64 ftruncate fallocate fsync fdatasync flock chmod fchmod fchmodat fchown "
                       "fsetxattr mkdir mkdirat rename "
                       "renameat renameat2 link linkat unlink unlinkat rmdir utimensat umask getcwd dup dup2 "
                       "dup3") },

    /* Its loop. */
    { ALLOW(COLLECTOR, "epoll_create1 epoll_ctl epoll_wait epoll_pwait epoll_pwait2 timerfd_create "
                       "timerfd_settime signalfd4 eventfd2 pipe2 inotify_init1 inotify_add_watch "
                       "inotify_rm_watch") },

    /* Its sockets: clients, systemd, the name service, and the kernel's news of CPUs. */
    { ALLOW(COLLECTOR, "socket socketpair"), IF(0, AF_UNIX) },
    { ALLOW(COLLECTOR, "socket"), IF(0, AF_NETLINK) },
    { ALLOW(COLLECTOR, "bind listen accept4 connect getsockname getpeername getsockopt setsockopt") },
    { ALLOW(COLLECTOR, "setitimer") }, /* close_alarm_start */
    { ALLOW(COLLECTOR, "ioctl"), IF(1, FIONREAD) },
    { ALLOW(COLLECTOR, "ioctl"), IF(1, TIOCOUTQ) },

    /* Counting and sampling. */
    { ALLOW(COLLECTOR, "perf_event_open name_to_handle_at pidfd_open") },
    { ALLOW(COLLECTOR, "ioctl"), IF_IOCTL_TYPE('$') },
    { ALLOW(COLLECTOR, "sched_setaffinity"), IF(0, 0) }, /* trying a group on each kind of core */

    /* The BPF program's maps, and running it on a CPU. It can load no other. */
    { ALLOW(COLLECTOR, "bpf"), IF(0, BPF_MAP_LOOKUP_ELEM) },
    { ALLOW(COLLECTOR, "bpf"), IF(0, BPF_MAP_UPDATE_ELEM) },
    { ALLOW(COLLECTOR, "bpf"), IF(0, BPF_MAP_DELETE_ELEM) },
    { ALLOW(COLLECTOR, "bpf"), IF(0, BPF_MAP_GET_NEXT_KEY) },
    { ALLOW(COLLECTOR, "bpf"), IF(0, BPF_OBJ_GET_INFO_BY_FD) },
    { ALLOW(COLLECTOR, "bpf"), IF(0, BPF_PROG_TEST_RUN) },

    /* What it and its libraries ask about the process and the machine. */
    { ALLOW(COLLECTOR, "uname getppid getgroups getresuid getresgid getrusage getrlimit capget") },
    { ALLOW(COLLECTOR, "prctl"), IF(0, PR_SET_NAME) },
    { ALLOW(COLLECTOR, "prctl"), IF(0, PR_GET_NAME) },
    { ALLOW(COLLECTOR, "prctl"), IF(0, PR_CAPBSET_READ) },

    /* Ending the launcher. */
    { ALLOW(COLLECTOR, "kill"), IF(0, 0), .subject = SUBJECT_CHILD },
    { ALLOW(COLLECTOR, "wait4 waitid") },

    /* The HTTP server's clients, and its way to the collector. libmicrohttpd names its threads. */
    { ALLOW(SERVER,
            "accept4 epoll_ctl epoll_wait epoll_pwait shutdown getsockopt setsockopt getsockname connect "
            "stat lstat newfstatat statx") },
    { ALLOW(SERVER, "socket"), IF(0, AF_UNIX) },
    { ALLOW(SERVER, "prctl"), IF(0, PR_SET_NAME) },

    /* The launcher's children inherit its filter, so it names what none of them needs. */
    { ANSWER(LAUNCHER,
             "mount umount2 pivot_root chroot fsopen fsconfig fsmount fspick move_mount open_tree "
             "mount_setattr unshare mknod mknodat open_by_handle_at swapon swapoff quotactl acct",
             FORBID) },
    { ANSWER(LAUNCHER,
             "init_module finit_module delete_module kexec_load kexec_file_load reboot iopl ioperm syslog "
             "settimeofday clock_settime clock_adjtime adjtimex sethostname setdomainname",
             FORBID) },
    { ANSWER(LAUNCHER,
             "process_vm_readv process_vm_writev pidfd_getfd bpf perf_event_open userfaultfd io_uring_setup "
             "fanotify_init add_key request_key keyctl",
             FORBID) },

#if SYSCALLS_FOR_SANITIZER
    /* A sanitizer reads /proc and the program's symbols, and looks for leaks from a process that traces. */
    { ALLOW(CONFINED, "open openat stat newfstatat access readlink readlinkat getdents64 fcntl ioctl pipe2 "
                      "getdents clone ptrace prctl wait4 getppid getrlimit") },
#else
    { ANSWER(LAUNCHER, "ptrace", FORBID) },

    /* libdw looks for the files that debug data names, and the C library for its time zone. */
    { ANSWER(WORKER | SERVER, "open openat access readlink readlinkat", DENY) },

    /* stdio asks whether a device is a terminal, since glibc 2.42 in the second way. */
    { ANSWER(CONFINED, "ioctl", DENY), IF(1, TCGETS) },
    { ANSWER(CONFINED, "ioctl", DENY), IF(1, TCGETS2) },
#endif
    { 0 },
};
