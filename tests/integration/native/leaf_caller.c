#include <time.h>

void leaf(void);

static __attribute__((noinline)) void outer(void)
{
    leaf();
    __asm__ volatile("");
}

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 5)
        outer();
    return 0;
}
