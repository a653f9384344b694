#include "cli/common/call.h"
#include "cli/doctor/checks.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/client/run_object.h"
#include "lib/protocol/protocol.h"
#include "lib/terminal/figure.h"
#include "lib/text/json_output.h"

#include <sys/stat.h>

#define REFUSALS_SHOWN 5
#define STALE_INTERVALS 3
#define STALE_GRACE_SECONDS 10

static const char *fix_for_socket(int code, bool is_node)
{
    if (is_node && code != -EACCES && code != -EPERM)
        return "apply ociperf's DaemonSet, or see `kubectl logs --all-containers` of its pod on this node";
    if (code == -ENOENT || code == -ECONNREFUSED)
        return "systemctl enable --now ociperf.socket ociperf.service, or run ociperfd as root";
    if (code == -EACCES || code == -EPERM)
        return "let this user enter the socket's folders, or run this as root";
    return "see the collector's log (journalctl -u ociperf), and restart it";
}

void check_socket(struct checkup *checkup)
{
    AUTO_BUFFER struct buffer request = { 0 };
    AUTO_JSON json_object *found = json_object_new_array();
    const char *socket = checkup->invocation->socket;
    struct error error;

    protocol_open_request(&request, "status");
    int r = call_collect(checkup->invocation, &request, "status", found, NULL, &error);
    checkup->collector_answers = r == 0 || r == -EREMOTEIO;
    if (!checkup->collector_answers) {
        checkup_add(checkup, VERDICT_FAILED, fix_for_socket(r, checkup->is_node), "%s", error.text);
        return;
    }
    if (json_length(found) == 0) {
        checkup_add(
            checkup, VERDICT_FAILED, "if ociperf was upgraded, restart the collector; else see its log",
            "the collector at %s gave no status: %s", socket, r < 0 ? error.text : "its reply is empty");
        return;
    }

    checkup->status = json_object_get(json_object_array_get_idx(found, 0));
    checkup_add(checkup, VERDICT_OK, NULL, "ociperfd %s answers at %s", run_text(checkup->status, "version"),
                socket);
    if (!text_equal(run_text(checkup->status, "version"), OCIPERF_VERSION))
        checkup_add(checkup, VERDICT_NOTE, "restart the collector after an upgrade",
                    "this is ociperf " OCIPERF_VERSION);
    if (json_boolean(checkup->status, "only_annotated"))
        checkup_add(checkup, VERDICT_NOTE, NULL,
                    "only-annotated is set: a container needs io.ociperf.enable=true to be counted");
}

static bool has_status(struct checkup *checkup)
{
    if (!checkup->status)
        checkup_add(checkup, VERDICT_SKIPPED, NULL, "this needs the collector");
    return checkup->status;
}

void check_parts(struct checkup *checkup)
{
    if (!has_status(checkup))
        return;
    json_object *faults = json_member(checkup->status, "faults", json_type_array);
    for (size_t i = 0; i < json_length(faults); i++) {
        json_object *fault = json_object_array_get_idx(faults, i);
        checkup_add(checkup, VERDICT_FAILED, run_text(fault, "fix"), "%s", run_text(fault, "text"));
    }
    if (!faults)
        checkup_add(checkup, VERDICT_SKIPPED, "restart the collector", "this collector is too old to tell");
    else if (json_length(faults) == 0)
        checkup_add(checkup, VERDICT_OK, NULL, "the collector has its sockets, its helpers and its history");
}

static void check_limit(struct checkup *checkup, const char *what, uint64_t each, const char *fix)
{
    json_object *limit = json_member(checkup->status, what, json_type_object);
    uint64_t used, most;

    if (!json_unsigned(limit, "used", &used) || !json_unsigned(limit, "limit", &most))
        checkup_add(checkup, VERDICT_SKIPPED, NULL, "only root and the reader-group see the %s in use", what);
    else if (used + each > most)
        checkup_add(checkup, VERDICT_FAILED, fix, "%s of %s %s are in use, so the next container is refused",
                    figure_count(used).text, figure_count(most).text, what);
    else
        checkup_add(checkup, used > most - most / 10 ? VERDICT_NOTE : VERDICT_OK, NULL,
                    "%s of %s %s are in use", figure_count(used).text, figure_count(most).text, what);
}

void check_limits(struct checkup *checkup)
{
    uint64_t containers = 0, descriptors = 0;
    if (!has_status(checkup))
        return;
    json_unsigned(json_member(checkup->status, "descriptors", json_type_object), "used", &descriptors);
    json_unsigned(json_member(checkup->status, "containers", json_type_object), "used", &containers);
    check_limit(checkup, "containers", 1, "raise max-containers in ociperf.conf, and restart the collector");
    check_limit(checkup, "descriptors", containers > 0 ? descriptors / containers : 1,
                "raise the collector's LimitNOFILE or ulimit -Hn, or count fewer events");
}

void check_textfile(struct checkup *checkup)
{
    static const char fix[] = "see the collector's log: the folder must exist, be writable and have room";
    if (!has_status(checkup))
        return;

    const char *path = run_text(checkup->status, "textfile");
    double now = clock_seconds(clock_wall()), interval = 0, started = 0;
    json_number(checkup->status, "interval", &interval);
    json_number(checkup->status, "started", &started);
    double allowed = STALE_INTERVALS * interval + STALE_GRACE_SECONDS;
    bool stands_still = json_boolean(checkup->status, "state_write_failing");

    struct stat file;
    int code = stat(path, &file) < 0 ? errno : S_ISREG(file.st_mode) ? 0 : EISDIR;
    double age = code ? 0 : now - (double)file.st_mtim.tv_sec - (double)file.st_mtim.tv_nsec / 1e9;
    if (code == EACCES)
        checkup_add(checkup, VERDICT_SKIPPED, "run this as root", "this user may not look at %s", path);
    else if (code == ENOENT && now - started < allowed)
        checkup_add(checkup, VERDICT_NOTE, NULL, "%s is not there yet: the collector has just started", path);
    else if (code)
        checkup_add(checkup, VERDICT_FAILED, fix, "%s is not written: %s", path, strerror(code));
    else if (age > allowed)
        checkup_add(checkup, VERDICT_FAILED, fix,
                    "%s is stale: it was written %s ago, and the interval is %s", path, figure_span(age).text,
                    figure_span(interval).text);
    else if (!stands_still)
        checkup_add(checkup, VERDICT_OK, NULL, "%s was written %s ago", path, figure_span(MAX(age, 0)).text);
    if (!code)
        check_exporter(checkup, path);
    if (stands_still)
        checkup_add(checkup, VERDICT_FAILED,
                    "see the collector's log: the state folder must be writable and have room",
                    "the state file cannot be written, so the totals in %s stand still", path);
}

void check_refusals(struct checkup *checkup)
{
    AUTO_BUFFER struct buffer request = { 0 };
    AUTO_JSON json_object *runs = json_object_new_array();
    struct error error = { "this needs the collector" };
    size_t refused = 0;

    protocol_open_request(&request, "list");
    json_put_boolean(&request, "all", true);
    if (!checkup->collector_answers ||
        call_collect(checkup->invocation, &request, "run", runs, NULL, &error) < 0) {
        checkup_add(checkup, VERDICT_SKIPPED, NULL, "%s", error.text);
        return;
    }

    double latest = 0, started;
    for (size_t i = json_length(runs); i-- > 0;) {
        json_object *run = json_object_array_get_idx(runs, i);
        if (*run_pod_text(run, "name") && json_number(run, "started", &started) && started > latest) {
            latest = started;
            checkup->latest_pod_had_hook = text_equal(run_text(run, "origin"), "prestart");
        }
        if (text_equal(run_text(run, "state"), "refused") && refused++ < REFUSALS_SHOWN)
            checkup_add(checkup, VERDICT_FAILED, "remove that cause, and start the container again",
                        "'%s' is not counted: %s", run_full_name(run).text, run_text(run, "error"));
    }
    if (refused > REFUSALS_SHOWN)
        checkup_add(checkup, VERDICT_FAILED, "'ociperf ls --all' gives each one's reason",
                    "%zu more were refused", refused - REFUSALS_SHOWN);
    if (refused == 0)
        checkup_add(checkup, VERDICT_OK, NULL, "no container that this user sees was refused lately");
}
