#include "lib/bpf/loading.h"

#include <fcntl.h>

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"

int loading_prepare(size_t object_size, struct error *error)
{
    if (object_size == 0)
        return FAIL(error, -ENOTSUP,
                    "this ociperfd was built without clang: install clang, and build it again");
    if (access(KERNEL_TYPES, R_OK) < 0)
        return FAIL(error, -errno,
                    "cannot read " KERNEL_TYPES " (%m): the kernel needs CONFIG_DEBUG_INFO_BTF");

    if (!getenv("OCIPERF_BPF_LOG"))
        libbpf_set_print(NULL);
    libbpf_set_strict_mode(LIBBPF_STRICT_ALL);
    return 0;
}

int loading_explain(int code, const char *version, struct error *error)
{
    if (code == -EPERM)
        return FAIL(error, code,
                    "the collector may not load BPF programs: run it as root, or give it CAP_BPF");
    if (code == -ENOSYS)
        return FAIL(error, code, "this kernel has no BPF: it needs CONFIG_BPF_SYSCALL");
    return FAIL(error, code,
                "the kernel refused its BPF program (%m): it needs Linux %s with CONFIG_BPF_EVENTS; set "
                "OCIPERF_BPF_LOG=1 for the details",
                version);
}

int loading_keep(int fd)
{
    int copy = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return copy < 0 ? MIN(fd, 0) ?: -errno : copy;
}
