#include "lib/kernel/steady_clock.h"

#include "lib/base/clock.h"
#include "lib/base/macros.h"

#define STEP_MIN SECOND

static struct steady_anchor anchor;

static uint64_t boot_on_wall(void)
{
    uint64_t uptime = clock_read(CLOCK_BOOTTIME), wall = clock_wall();
    return wall - MIN(wall, uptime);
}

void steady_clock_start(const struct steady_anchor *saved, bool has_booted)
{
    anchor = (struct steady_anchor){ saved->boot, boot_on_wall(), saved->latest_stamp };
    if (saved->boot == 0)
        anchor.boot = anchor.boot_on_wall;
    else if (has_booted)
        anchor.boot += anchor.boot_on_wall - MIN(anchor.boot_on_wall, saved->boot_on_wall);
    anchor.boot += anchor.latest_stamp - MIN(anchor.latest_stamp, steady_clock_now());
}

uint64_t steady_clock_now(void)
{
    return anchor.boot + clock_read(CLOCK_BOOTTIME);
}

uint64_t steady_clock_stamp(void)
{
    return anchor.latest_stamp = steady_clock_now();
}

struct steady_anchor steady_clock_anchor(void)
{
    uint64_t now = boot_on_wall();
    if (MAX(now, anchor.boot_on_wall) - MIN(now, anchor.boot_on_wall) >= STEP_MIN)
        anchor.boot_on_wall = now;
    return anchor;
}
