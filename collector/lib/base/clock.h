/* Times and durations are nanoseconds in a uint64_t. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/time.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

#define NO_DEADLINE UINT64_MAX

static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

/* Deadlines are on this clock. */
static inline uint64_t clock_monotonic(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

static inline uint64_t clock_wall(void)
{
    return clock_read(CLOCK_REALTIME);
}

static inline struct timespec clock_timespec(uint64_t time)
{
    return (struct timespec){ .tv_sec = (time_t)(time / SECOND), .tv_nsec = (long)(time % SECOND) };
}

static inline struct timeval clock_timeval(uint64_t time)
{
    return (struct timeval){ .tv_sec = (time_t)(time / SECOND),
                             .tv_usec = (long)(time % SECOND / MICROSECOND) };
}

/* 0 once the deadline has passed. */
static inline uint64_t clock_until(uint64_t deadline)
{
    uint64_t now = clock_monotonic();
    return deadline > now ? deadline - now : 0;
}

static inline double clock_seconds(uint64_t time)
{
    return (double)time / (double)SECOND;
}

/* To the nearest microsecond, which is all that a double holds of a date. The caller checks the range. */
static inline uint64_t clock_from_seconds(double seconds)
{
    return (uint64_t)(seconds * 1e6 + 0.5) * MICROSECOND;
}

/* Keeps the wall clock's lead over the monotonic one. Only a step changes it, so times keep their order. */
static inline void clock_track_wall_offset(uint64_t *offset)
{
    uint64_t before = clock_monotonic();
    uint64_t now = clock_wall() - before;
    bool undisturbed = clock_monotonic() - before < 10 * MICROSECOND;
    if (*offset == 0 || (undisturbed && (now > *offset + MILLISECOND || now + MILLISECOND < *offset)))
        *offset = now;
}
