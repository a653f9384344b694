#include "daemon/system/hotplug.h"

#include "events/event_catalog.h"
#include "lib/base/memory.h"
#include "lib/kernel/uevents.h"

#define UEVENTS_OF_A_TURN 64

struct hotplug {
    struct online_cpus *cpus;
    struct descriptor_budget *budget;
    void (*on_change)(void *userdata);
    void *userdata;
    size_t whole_limit;
    uint64_t announced; /* the last change of the list that was passed on */
    int uevents_fd;
    sd_event_source *uevents;
};

static void take_in_change(struct hotplug *hotplug)
{
    hotplug->announced = hotplug->cpus->changed;
    pmus_refresh_cpus(&event_catalog_of_host()->pmus);
    hotplug->budget->limit =
        hotplug->whole_limit - MIN(hotplug->whole_limit, SENTINEL_DESCRIPTORS * hotplug->cpus->count);
}

static void announce_any_change(struct hotplug *hotplug)
{
    if (hotplug->announced != hotplug->cpus->changed) {
        take_in_change(hotplug);
        hotplug->on_change(hotplug->userdata);
    }
}

void hotplug_check(struct hotplug *hotplug)
{
    /* It fails only for want of a descriptor or of memory, and the next interval looks again. */
    struct error error;
    if (online_cpus_update(hotplug->cpus, &error) == 0)
        announce_any_change(hotplug);
}

static int on_uevent(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events, void *userdata)
{
    struct hotplug *hotplug = userdata;
    struct cpu_uevent uevent;

    for (int i = 0; i < UEVENTS_OF_A_TURN && uevents_read(fd, &uevent); i++) {
        if (uevent.may_concern_cpus)
            hotplug_check(hotplug);
        if (uevent.online_cpu >= 0 && !online_cpus_find(hotplug->cpus, uevent.online_cpu)) {
            online_cpus_note_missed(hotplug->cpus);
            announce_any_change(hotplug);
        }
    }
    return 0;
}

struct hotplug *hotplug_new(sd_event *loop, struct online_cpus *cpus, struct descriptor_budget *budget,
                            void (*on_change)(void *userdata), void *userdata)
{
    struct hotplug *hotplug = NEW(struct hotplug);
    *hotplug = (struct hotplug){ cpus, budget, on_change, userdata, .whole_limit = budget->limit };
    take_in_change(hotplug);

    /* A sandbox may deny the socket, and it stays silent at a resume from suspend. Each interval checks too.
     */
    hotplug->uevents_fd = uevents_open();
    if (hotplug->uevents_fd >= 0 &&
        sd_event_add_io(loop, &hotplug->uevents, hotplug->uevents_fd, EPOLLIN, on_uevent, hotplug) >= 0)
        sd_event_source_set_description(hotplug->uevents, "uevents");
    return hotplug;
}

void hotplug_free(struct hotplug *hotplug)
{
    sd_event_source_disable_unref(hotplug->uevents);
    close_fd(&hotplug->uevents_fd);
    free(hotplug);
}
