/* Descriptors of processes. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

bool pidfd_is_valid(int fd);
bool pidfd_has_exited(int pidfd);

/* The process's id, or a negative number if it has none any more. */
pid_t pidfd_pid(int pidfd);
