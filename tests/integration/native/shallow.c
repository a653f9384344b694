/* Between two holds, works on the first thread's stack, or with the argument "thread" on a second one's. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static void hold(void)
{
    puts("held");
    fflush(stdout);
    getchar();
}

__attribute__((noinline)) static void *work(void *unused)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    hold();
    if (argc < 2 || strcmp(argv[1], "thread") != 0)
        work(NULL);
    else if (pthread_create(&thread, NULL, work, NULL) != 0 || pthread_join(thread, NULL) != 0)
        return 1;
    hold();
    return 0;
}
