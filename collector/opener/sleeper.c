#include "opener/sleeper.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/kernel/task.h"
#include "lib/protocol/size_limits.h"

#include <fcntl.h>
#include <sys/mman.h>

/* The line ends in the two registers, or is "running". */
static int read_registers(int thread, struct sleeper_copy *copy)
{
    AUTO_BUFFER struct buffer line = { 0 };
    int r = file_read_at(thread, "syscall", KIB, &line);
    for (const char *word = buffer_text(&line); (word = strchr(word, ' ')); word++) {
        copy->stack_pointer = copy->instruction;
        copy->instruction = strtoull(word, NULL, 16);
    }
    return r < 0 ? r : copy->instruction ? 0 : -ESTALE;
}

int sleeper_copy(int member, const struct opener_request *request)
{
    AUTO_FREE char *path = must_format("task/%d", request->tid);
    AUTO_CLOSE int thread = member < 0 ? -1 : openat(member, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int memory = thread < 0 ? -1 : openat(thread, "mem", O_RDONLY | O_CLOEXEC);
    AUTO_FREE struct sleeper_copy *copy = must_calloc(1, sizeof *copy + STACK_SIZE_MAX);
    int r = memory < 0 ? -ESRCH : read_registers(thread, copy);
    if (r < 0)
        return r;

    AUTO_BUFFER struct buffer channel = { 0 };
    if (file_read_at(thread, "wchan", KIB, &channel) == 0 && *buffer_text(&channel) != '0')
        snprintf(copy->wait_channel, sizeof copy->wait_channel, "%s", buffer_text(&channel));
    ssize_t size = pread(memory, copy + 1, STACK_SIZE_MAX, (off_t)copy->stack_pointer);
    struct task_schedule schedule;
    if (task_read_schedule(thread, "schedstat", &schedule) < 0 || schedule.turns != request->offset)
        return -ESTALE;

    AUTO_CLOSE int fd = memfd_create("ociperf-copy", MFD_CLOEXEC);
    r = fd < 0 ? -errno : file_write_all(fd, copy, sizeof *copy + (size_t)MAX(size, 0));
    return r < 0 ? r : MOVE_FD(fd);
}
