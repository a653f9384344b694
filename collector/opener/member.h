/* The processes of the opener's container, in /proc. Failures are negative errno values. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/*
 * The folder of a live thread of the process: once its first thread has ended, the process's own shows no
 * memory and no root. -ESRCH if the process is not in the cgroup, nor below it.
 */
int member_open(int cgroup_fd, pid_t pid);

/* An O_PATH descriptor of its root folder. */
int member_open_root(int member);

/* Opens "root" in the same way, or a namespace such as "ns/mnt", of any process of the container. */
int member_open_any(int cgroup_fd, const char *link);
