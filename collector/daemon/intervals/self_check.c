#include "daemon/intervals/self_check.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/text/json_output.h"

#include <libgen.h>

#define PAUSE SECOND

struct self_check {
    struct self_check_parts parts;
    sd_event_source *timer;
    bool had_state_folder;
};

static int check_sockets(const struct self_check_parts *parts, struct error *error)
{
    int r = server_repair(parts->server, error);
    /* For the containers that found no socket. */
    return r > 0 ? launcher_adopt(parts->launcher, error) : r;
}

/* Elsewhere the writer makes it anew. In the unit's sandbox only systemd can. */
static int check_state_folder(const struct self_check *check, struct error *error)
{
    const char *path = check->parts.settings->state_dir;
    if (!check->had_state_folder || access(path, F_OK) == 0 || errno != ENOENT)
        return 0;
    int r = file_make_directories(path, 0755);
    return r < 0 ? FAIL(error, r, "the state folder %s is gone, and cannot be made: %m", path) : 0;
}

/* node_exporter may be installed later than the collector. */
static int follow_exporter(const struct self_check_parts *parts, struct error *error)
{
    struct settings *settings = parts->settings;
    AUTO_FREE char *path = settings->textfile_is_default ? settings_default_textfile(settings) : NULL;
    if (!path || text_equal(path, settings->textfile))
        return 0;

    AUTO_FREE char *folder = must_strdup(path);
    if (parts->has_systemd && access(dirname(folder), W_OK) < 0)
        return FAIL(error, -errno, "the textfile now belongs at %s, where only a new start may write", path);
    log_info("the textfile moves to %s", path);
    writer_move_textfile(parts->writer, path);
    free(settings->textfile);
    settings->textfile = MOVE(path);
    return 0;
}

static int on_timer(sd_event_source *source, UNUSED uint64_t due, void *userdata)
{
    struct self_check *check = userdata;
    const struct self_check_parts *parts = &check->parts;
    struct error error;
    int r = launcher_check(parts->launcher, &error);
    r = r ?: check_sockets(parts, &error);
    r = r ?: check_state_folder(check, &error);
    r = r ?: follow_exporter(parts, &error);
    if (r == 0)
        return sd_event_source_set_time_relative(source, PAUSE / MICROSECOND);
    parts->give_up(&error, parts->userdata);
    return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

int self_check_start(sd_event *loop, struct self_check_parts parts, struct self_check **ret,
                     struct error *error)
{
    struct self_check *check = *ret = NEW(struct self_check);
    check->parts = parts;
    check->had_state_folder = parts.has_systemd && access(parts.settings->state_dir, F_OK) == 0;
    int r = sd_event_add_time_relative(loop, &check->timer, CLOCK_MONOTONIC, PAUSE / MICROSECOND, 0, on_timer,
                                       check);
    if (r < 0)
        return FAIL(error, r, "cannot start the timer for its own checks: %m");
    sd_event_source_set_enabled(check->timer, SD_EVENT_ON);
    sd_event_source_set_description(check->timer, "self-check");
    return 0;
}

void self_check_free(struct self_check *check)
{
    sd_event_source_disable_unref(check->timer);
    free(check);
}

static void put_fault(struct buffer *out, const char *text, const char *fix)
{
    json_open_object(out, NULL);
    json_put_string(out, "text", text);
    json_put_string(out, "fix", fix);
    json_close_object(out);
}

static void put_missing_programs(struct buffer *out)
{
    static const char *const names[] = { "ociperf-hook", "ociperf-worker" };
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        AUTO_FREE char *path = file_sibling_program(names[i]);
        if (path && access(path, F_OK) < 0 && errno == ENOENT) {
            AUTO_FREE char *text = must_format("the collector's helper %s is missing", path);
            put_fault(out, text, "install ociperf again");
        }
    }
}

void self_check_put_faults(const struct self_check *check, struct buffer *out)
{
    const struct self_check_parts *parts = &check->parts;
    struct error error;

    json_open_array(out, "faults");
    if (launcher_check(parts->launcher, &error) < 0)
        put_fault(out, error.text, "restart the collector");
    if (server_root_fault(parts->server))
        put_fault(out, server_root_fault(parts->server),
                  "remove that cause, and the collector makes the socket");
    if (server_lost_activation(parts->server))
        put_fault(out,
                  "systemd's socket was deleted, so containers no longer wait while the collector restarts",
                  "systemctl restart ociperf.socket");
    if (history_is_failing(parts->history))
        put_fault(out, "the history cannot be written, so ended runs wait in memory",
                  "see the collector's log: the state folder must be writable and have room");
    put_missing_programs(out);
    json_close_array(out);
}
