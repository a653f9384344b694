#include "daemon/config/reload.h"

#include "daemon/config/arguments.h"
#include "lib/base/buffer.h"
#include "lib/base/log.h"

#include <getopt.h>

#define FIELD(name) offsetof(struct settings, name)

/* They decide what the collector opens, loads and keeps of its rights, or the launcher has a copy of them. */
static const size_t read_at_start[] = {
    FIELD(socket),    FIELD(state_dir),      FIELD(textfile),        FIELD(textfile_group),
    FIELD(events),    FIELD(engine),         FIELD(runtime_roots),   FIELD(user_runtime_dir),
    FIELD(ring_size), FIELD(syscall_filter), FIELD(debuginfod_urls), FIELD(continuous_frequency),
};

static bool needs_restart(const struct setting *setting, const struct settings *now,
                          const struct settings *fresh, uint64_t containers_max)
{
    for (size_t i = 0; i < ARRAY_SIZE(read_at_start); i++)
        if (setting->offset == read_at_start[i])
            return true;
    if (setting->offset == FIELD(stack_size)) /* the host's events are opened once */
        return now->continuous_frequency > 0;
    /* It sets the size of the BPF maps, and what `auto` chooses. */
    return setting->offset == FIELD(max_containers) && fresh->max_containers > containers_max;
}

/* The collector chose these itself. */
static bool is_not_from_file(const struct setting *setting, const struct settings *now,
                             const struct settings *fresh)
{
    return (setting->offset == FIELD(socket) && now->socket_is_activated) ||
           (setting->offset == FIELD(textfile) && now->textfile_is_default && fresh->textfile_is_default);
}

bool settings_reload(struct settings *settings, int argc, char **argv, uint64_t containers_max)
{
    __attribute__((cleanup(settings_release))) struct settings fresh;
    settings_init(&fresh);
    optind = 0;
    if (arguments_read(argc, argv, &fresh) != KEEP_GOING) {
        log_error("the settings stay as they were: correct the file, and reload again");
        return false;
    }

    AUTO_BUFFER struct buffer changed = { 0 }, left = { 0 };
    for (const struct setting *setting = all_settings; setting->name; setting++) {
        if (settings_agree(settings, &fresh, setting) || is_not_from_file(setting, settings, &fresh))
            continue;
        struct buffer *names = needs_restart(setting, settings, &fresh, containers_max) ? &left : &changed;
        buffer_add_format(names, "%s%s", names->length > 0 ? ", " : "", setting->name);
        if (names == &changed)
            settings_swap(settings, &fresh, setting);
    }
    if (left.length > 0)
        log_warning("restart the collector to change %s", left.data);
    log_info("reloaded the settings, and changed %s", changed.length > 0 ? changed.data : "none");
    return true;
}
