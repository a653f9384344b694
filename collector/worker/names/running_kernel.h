/* The kernel's functions as of a sample. A module may take the addresses of one that was unloaded. */
#pragma once

#include "worker/names/kernel_symbols.h"

/* Set the descriptors, zero the rest, and call running_kernel_begin. */
struct running_kernel {
    int kallsyms_fd;
    int modules_fd; /* /sys/module */

    bool is_read;
    struct kernel_symbols *symbols; /* NULL if kallsyms hides them */
    uint64_t modules;               /* a checksum of which are loaded; 0 if that is unknown */
    uint64_t same_from, same_until; /* on the monotonic clock */
};

void running_kernel_begin(struct running_kernel *kernel);
void running_kernel_release(struct running_kernel *kernel);

/* Outside the kernel's own text there is no name unless the same modules were loaded before and after `time`.
 */
bool running_kernel_find(struct running_kernel *kernel, uint64_t address, uint64_t time, struct symbol *ret);
