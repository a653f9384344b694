/* Spends its time in two levels of inlined functions. The tests find the lines by their comments. */
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void inner(long rounds)
{
    while (rounds-- > 0)
        sink = sink * 31 + 7; /* inner */
}

static inline __attribute__((always_inline)) void middle(void)
{
    inner(300000); /* middle */
    sink++;
}

__attribute__((noinline)) void outer(void)
{
    middle(); /* outer */
    sink++;
}

int main(int argc, char **argv)
{
    long milliseconds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
        outer(); /* main */
    return 0;
}
