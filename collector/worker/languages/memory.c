#include "worker/languages/memory.h"

#include <string.h>
#include <unistd.h>

bool memory_read(int memory, uint64_t address, void *to, size_t size)
{
    return pread(memory, to, size, (off_t)address) == (ssize_t)size;
}

uint64_t memory_number(int memory, uint64_t address, size_t size)
{
    uint64_t number = 0;
    return memory_read(memory, address, &number, size) ? number : 0;
}

const char *memory_text(int memory, uint64_t address, char *to, size_t size)
{
    ssize_t length = pread(memory, to, size, (off_t)address);
    if (length <= 0 || !memchr(to, '\0', (size_t)length))
        *to = '\0';
    return to;
}
