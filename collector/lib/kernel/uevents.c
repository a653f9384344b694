#include "lib/kernel/uevents.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"

#include <linux/netlink.h>
#include <sys/socket.h>

#define KERNEL_GROUP 1
#define CPU_DEVICE "@/devices/system/cpu/cpu"

int uevents_open(void)
{
    const struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_GROUP };
    AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT);
    if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof address) < 0)
        return -errno;
    return MOVE_FD(fd);
}

bool uevents_read(int fd, struct cpu_uevent *ret)
{
    char header[64] = ""; /* ACTION@DEVICE; the rest is dropped */
    struct sockaddr_nl sender = { 0 };
    socklen_t size = sizeof sender;

    *ret = (struct cpu_uevent){ .online_cpu = -1 };
    if (recvfrom(fd, header, sizeof header - 1, 0, (struct sockaddr *)&sender, &size) < 0) {
        ret->may_concern_cpus = errno == ENOBUFS;
        return ret->may_concern_cpus;
    }
    if (sender.nl_pid != 0) /* not the kernel */
        return true;

    const char *number = text_after(header, "online" CPU_DEVICE);
    if (number)
        ret->online_cpu = (int)strtol(number, NULL, 10);
    ret->may_concern_cpus = number || text_after(header, "offline" CPU_DEVICE);
    return true;
}
