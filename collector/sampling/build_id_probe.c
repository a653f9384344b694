#include "sampling/build_id_probe.h"

#include "lib/base/cleanup.h"
#include "lib/base/macros.h"
#include "lib/kernel/perf_event.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

/* They follow only this thread, and only while it maps its own program. */
static int open_listener(bool asks_for_build_id)
{
    return perf_event_open_self(&(struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
                                                           .config = PERF_COUNT_SW_DUMMY,
                                                           .disabled = true,
                                                           .mmap_data = true,
                                                           .mmap2 = true,
                                                           .build_id = asks_for_build_id });
}

static bool only_one_is_flagged(const struct perf_event_mmap_page *ring, size_t expected)
{
    size_t count = 0, flagged = 0;
    for (uint64_t at = 0; at < ring->data_head; count++) {
        const struct perf_event_header *header = (const void *)((const char *)ring + ring->data_offset + at);
        flagged += (header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0;
        at += header->size;
    }
    return count == expected && flagged == 1;
}

static bool try_build_ids(void)
{
    /* In whichever order the kernel serves them, a plain one comes after the one that asks. */
    AUTO_CLOSE int before = open_listener(false);
    AUTO_CLOSE int asking = open_listener(true);
    AUTO_CLOSE int after = open_listener(false);
    AUTO_CLOSE int program = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    const int listeners[] = { before, asking, after };
    const size_t size = 5 * (size_t)sysconf(_SC_PAGESIZE);

    struct perf_event_mmap_page *ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, before, 0);
    if (ring == MAP_FAILED)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(listeners); i++)
        if (i == 0 || ioctl(listeners[i], PERF_EVENT_IOC_SET_OUTPUT, before) == 0)
            ioctl(listeners[i], PERF_EVENT_IOC_ENABLE, 0);

    void *mapped = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, program, 0);
    bool is_harmless = only_one_is_flagged(ring, ARRAY_SIZE(listeners));
    if (mapped != MAP_FAILED)
        munmap(mapped, 1);
    munmap(ring, size);
    return is_harmless;
}

bool build_ids_are_harmless(void)
{
    static bool is_known, is_harmless;
    if (!is_known)
        is_harmless = try_build_ids();
    is_known = true;
    return is_harmless;
}
