#include "opener/evidence.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

#define PIECE (4 * KIB)
#define PIECES_MAX 256

/* Most pieces must agree, not all: a debugger or a probe changes a few. Zeros are padding. */
int evidence_of_copy(int member, int file, const struct record_mmap *mapping)
{
    static const char zeros[PIECE];
    AUTO_CLOSE int memory = member < 0 ? -1 : openat(member, "mem", O_RDONLY | O_CLOEXEC);
    if (memory < 0)
        return member < 0 || errno == ESRCH || errno == ENOENT ? -ESRCH : -errno;

    int lead = 0;
    for (uint64_t at = 0; at < mapping->length; at += (mapping->length / PIECES_MAX / PIECE + 1) * PIECE) {
        char copy[PIECE], original[PIECE];
        ssize_t size = pread(file, original, PIECE, (off_t)(mapping->offset + at));
        if (size <= 0)
            break;
        ssize_t copied = pread(memory, copy, (size_t)size, (off_t)(mapping->start + at));
        if (copied == 0)
            return -ESRCH;
        if (copied == size && memcmp(copy, zeros, (size_t)size) != 0)
            lead += memcmp(copy, original, (size_t)size) == 0 ? 1 : -1;
    }
    return lead > 0 ? 0 : -ESTALE;
}

/* An exec ends all threads but the first. */
static bool has_older_thread(int member, const struct opener_request *request)
{
    uint64_t sampled = request->time + (clock_wall() - clock_monotonic());
    AUTO_CLOSEDIR DIR *listing = file_open_listing(member, "task");
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        AUTO_FREE char *path = must_format("%s/stat", entry->d_name);
        struct task_stat thread;
        if (entry->d_name[0] != '.' && task_read_stat(dirfd(listing), path, &thread) == 0 &&
            thread.pid != request->pid &&
            (thread.pid == request->tid || task_start_time(thread.start_ticks + 1) <= sampled))
            return true;
    }
    return false;
}

/* An exec puts the stack at another random address. */
static bool has_same_stack(int member, const struct opener_request *request)
{
    struct task_stat task;
    AUTO_FCLOSE FILE *maps = file_open_stream(member, "maps");
    AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; maps && getline(&line, &capacity, maps) > 0;) {
        struct record area = record_of_maps_line(line, 0);
        if (text_equal(area.text, "[stack]\n"))
            return request->stack_pointer - area.mmap.start < area.mmap.length &&
                   task_read_stat(member, "stat", &task) == 0 && task.is_randomized;
    }
    return false;
}

bool evidence_of_same_program(int member, const struct opener_request *request)
{
    return has_older_thread(member, request) || has_same_stack(member, request);
}
