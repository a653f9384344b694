#include "worker/names/running_kernel.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"

#include <lzma.h>

/* Each load makes a folder with a new inode number, even for the same module at the same place. */
static uint64_t checksum_of_modules(int folder)
{
    _Alignas(struct dirent64) char entries[16 * KIB];
    uint64_t checksum = 0;
    ssize_t size = lseek(folder, 0, SEEK_SET);
    while (size >= 0 && (size = getdents64(folder, entries, sizeof entries)) > 0) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            checksum = lzma_crc64((const uint8_t *)&entry->d_ino, sizeof entry->d_ino, checksum);
            at += entry->d_reclen;
        }
    }
    return size < 0 ? 0 : checksum;
}

void running_kernel_begin(struct running_kernel *kernel)
{
    kernel->modules = checksum_of_modules(kernel->modules_fd);
    kernel->same_from = kernel->same_until = clock_monotonic();
}

void running_kernel_release(struct running_kernel *kernel)
{
    if (kernel->symbols)
        kernel_symbols_free(MOVE(kernel->symbols));
    kernel->is_read = false;
}

static bool had_same_modules(struct running_kernel *kernel, uint64_t time)
{
    if (time > kernel->same_until) {
        uint64_t now = clock_monotonic();
        if (checksum_of_modules(kernel->modules_fd) == kernel->modules) {
            kernel->same_until = now;
        } else {
            running_kernel_release(kernel);
            running_kernel_begin(kernel);
        }
    }
    return kernel->modules != 0 && time > kernel->same_from;
}

bool running_kernel_find(struct running_kernel *kernel, uint64_t address, uint64_t time, struct symbol *ret)
{
    if (!kernel->is_read)
        kernel->symbols = kernel_symbols_load(kernel->kallsyms_fd);
    kernel->is_read = true;
    return kernel->symbols &&
           (kernel_symbols_are_fixed_at(kernel->symbols, address) || had_same_modules(kernel, time)) &&
           kernel->symbols && kernel_symbols_find(kernel->symbols, address, ret);
}
