/*
 * Holds, so that a test can write its JIT map. Then spends MILLISECONDS in code at CODE_ADDRESS. After that,
 * "again MILLISECONDS" does the same in a new mapping there, and "stay" holds without an exec.
 */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "compute.h"
#include "workload.h"

/* Far from the heap, which starts anywhere in the GiB after the program, and from the other mappings. */
#define CODE_ADDRESS ((void *)0x1000000000)

/* Counts its argument down to 0. */
#ifdef __aarch64__
static const uint32_t code[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#else
static const uint8_t code[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
#endif

static void hold(void)
{
    char byte;
    puts("held");
    fflush(stdout);
    if (read(STDIN_FILENO, &byte, 1) < 0)
        err(1, "read");
}

static void run_new_code(long milliseconds)
{
    char *memory = mmap(CODE_ADDRESS, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    if (memory == MAP_FAILED)
        err(1, "mmap");
    memcpy(memory, code, sizeof code);
    __builtin___clear_cache(memory, memory + sizeof code);
    hold();

    long long end = thread_nanoseconds() + milliseconds * 1000000LL;
    while (thread_nanoseconds() < end)
        ((void (*)(long))memory)(1000000);
}

int main(int argc, char **argv)
{
    (void)argc;
    run_new_code(workload_amount(argv, "MILLISECONDS"));
    for (argv += 2; *argv && strcmp(*argv, "again") == 0; argv += 2) {
        munmap(CODE_ADDRESS, sizeof code);
        run_new_code(workload_amount(argv, "MILLISECONDS"));
    }
    if (*argv && strcmp(*argv, "stay") == 0) {
        hold();
        argv++;
    }
    return workload_continue(argv);
}
