/*
 * moved copy|other MILLISECONDS: puts anonymous memory in the place of `work`, as servers do for huge pages,
 * and runs it. With `other` that holds different code.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define SIZE 65536
#define SPIN(factor)                                                                                         \
    do {                                                                                                     \
        for (volatile unsigned long i = 0, sink = 0; i < 300000; i++)                                        \
            sink = sink * (factor) + 7;                                                                      \
    } while (0)

__attribute__((section("moved"), aligned(SIZE), noipa)) static void work(void)
{
    SPIN(31);
}

__attribute__((section("spare"), aligned(SIZE), noipa)) static void other(void)
{
    SPIN(11);
}

__asm__(".pushsection moved, \"ax\"; .subsection 1; .skip 65536; .popsection");
__asm__(".pushsection spare, \"ax\"; .subsection 1; .skip 65536; .popsection");

int main(int argc, char **argv)
{
    static char saved[SIZE];
    if (argc != 3)
        return 2;
    memcpy(saved, (void *)(strcmp(argv[1], "copy") == 0 ? work : other), SIZE);
    void *place =
        mmap((void *)work, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    if (place == MAP_FAILED || mprotect(memcpy(place, saved, SIZE), SIZE, PROT_READ | PROT_EXEC) != 0)
        return 1;
    __builtin___clear_cache(place, (char *)place + SIZE);
    puts("held");
    fflush(stdout);
    for (clock_t end = clock() + strtol(argv[2], NULL, 10) * (CLOCKS_PER_SEC / 1000); clock() < end;)
        work();
    return 0;
}
