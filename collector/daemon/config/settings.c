#include "daemon/config/settings.h"

#include "events/event_list.h"
#include "lib/accounting/program.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/model/container.h"
#include "lib/protocol/protocol.h"
#include "lib/text/parse.h"

#include <grp.h>
#include <stddef.h>

#define FIELD(name) offsetof(struct settings, name)

const struct setting all_settings[] = {
    { "socket", "PATH", "where hooks connect (default: $OCIPERF_SOCKET, else " PROTOCOL_DEFAULT_SOCKET ")",
      SETTING_PATH, FIELD(socket), NULL, 0, 0 },
    { "state-dir", "DIR", "the collector's own folder", SETTING_PATH, FIELD(state_dir), "/var/lib/ociperf", 0,
      0 },
    { "textfile", "FILE",
      "the metrics (default: ociperf.prom in node_exporter's folder, else in the state folder)", SETTING_PATH,
      FIELD(textfile), NULL, 0, 0 },
    { "textfile-mode", "MODE", "who may read the metrics, which show every user's containers", SETTING_MODE,
      FIELD(textfile_mode), "0640", 0, 0 },
    { "textfile-group", "GROUP", "the group of that file, in place of node_exporter's accounts",
      SETTING_GROUP, FIELD(textfile_group), NULL, 0, 0 },
    { "interval", "DURATION", "how often the counters are read and the textfile is written", SETTING_DURATION,
      FIELD(interval), "5s", 10 * MILLISECOND, DAY },
    { "linger", "DURATION", "how long an ended container stays", SETTING_DURATION, FIELD(linger), "2m", 0,
      30 * DAY },
    { "image-linger", "DURATION", "how long an image's totals stay after its last run", SETTING_DURATION,
      FIELD(image_linger), "1d", 0, 365 * DAY },
    { "history-size", "SIZE", "room for ended runs' numbers; the oldest of whoever keeps most go first",
      SETTING_SIZE, FIELD(history_size), "256MiB", 256 * KIB, MIB *MIB },
    { "history-age", "DURATION", "how long ended runs' numbers are kept", SETTING_DURATION,
      FIELD(history_age), "90d", SECOND, 3650 * DAY },
    { "events", "LIST", "what to count, in place of the default events", SETTING_EVENTS, FIELD(events), NULL,
      0, 0 },
    { "allowed-events", "PATTERNS", "which events an annotation may ask for: @KIND and shell patterns",
      SETTING_EVENT_PATTERNS, FIELD(allowed_events), "@default", 0, 0 },
    { "max-events", "NUMBER", "how many events an annotation may ask for", SETTING_NUMBER, FIELD(max_events),
      "32", 0, EVENTS_MAX },
    { "runtime-root", "DIR",
      "a runtime's state folder to adopt from, in place of the usual ones; may be repeated", SETTING_PATHS,
      FIELD(runtime_roots), NULL, 0, 0 },
    { "user-runtime-dir", "DIR",
      "users' containers are adopted from DIR/UID (default: /run/user, unless runtime-root is set)",
      SETTING_PATH, FIELD(user_runtime_dir), NULL, 0, 0 },
    { "runtime", "FILE",
      "what ociperf-runtime runs, in place of runc or crun; it reads this in the file only", SETTING_PATH,
      FIELD(runtime), NULL, 0, 0 },
    { "only-annotated", NULL, "count only containers with io.ociperf.enable=true", SETTING_BOOLEAN,
      FIELD(only_annotated), NULL, 0, 0 },
    { "pause-containers", NULL, "count the pause containers of Kubernetes pods too", SETTING_BOOLEAN,
      FIELD(pause_containers), NULL, 0, 0 },
    { "reader-group", "GROUP", "its members may read and profile every user's containers", SETTING_GROUP,
      FIELD(reader_group), NULL, 0, 0 },
    { "engine", "NAME", "how to count: auto, cgroup, or shared for many containers and CPUs", SETTING_ENGINE,
      FIELD(engine), "auto", 0, 0 },
    { "max-containers", "NUMBER", "how many containers are counted at once", SETTING_NUMBER,
      FIELD(max_containers), "2000", 1, 100000 },
    { "max-frequency", "HZ", "the most samples a second that a reader or a profile gets on a CPU",
      SETTING_NUMBER, FIELD(max_frequency), "10000", 1, 100000 },
    { "max-readers", "NUMBER", "how many clients may sample at once", SETTING_NUMBER, FIELD(max_readers),
      "16", 0, 1000 },
    { "ring-size", "SIZE",
      "each CPU's ring for samples (default: 4MiB, 2MiB above 16 CPUs, and 1MiB above 32)", SETTING_SIZE,
      FIELD(ring_size), NULL, 64 * KIB, 1024 * MIB },
    { "max-profiles", "NUMBER", "how many profiles are recorded at once", SETTING_NUMBER, FIELD(max_profiles),
      "64", 0, 1000 },
    { "stack-size", "SIZE", "how much of a thread's stack each sample of a profile copies", SETTING_SIZE,
      FIELD(stack_size), "32KiB", KIB, STACK_SIZE_MAX },
    { "profile-storage", "SIZE", "room for ended runs' profiles; the oldest go first", SETTING_SIZE,
      FIELD(profile_storage), "256MiB", 0, MIB *MIB },
    { "continuous-frequency", "HZ", "profile every container all the time, at this rate; 0 for off",
      SETTING_NUMBER, FIELD(continuous_frequency), "0", 0, 1000 },
    { "continuous-slice", "DURATION", "the shortest time that a query of profiles can tell apart",
      SETTING_DURATION, FIELD(continuous_slice), "1m", SECOND, 10 * MINUTE },
    { "continuous-storage", "SIZE", "room for the slices of profiles; older ones are merged", SETTING_SIZE,
      FIELD(continuous_storage), "1GiB", MIB, MIB *MIB },
    { "debuginfod-urls", "URLS", "debuginfod servers to ask for the debug files of profiled programs",
      SETTING_URLS, FIELD(debuginfod_urls), NULL, 0, 0 },
    { "syscall-filter", "MODE", "what a forbidden system call meets: enforce, log or off",
      SETTING_FILTER_MODE, FIELD(syscall_filter), "enforce", 0, 0 },
    { "max-user-containers", "NUMBER", "how many containers of one user are counted at once", SETTING_NUMBER,
      FIELD(max_user_containers), "200", 0, 100000 },
    { "max-user-descriptors", "PERCENT", "one user's part of the descriptor budget", SETTING_NUMBER,
      FIELD(max_user_descriptors), "20", 1, 50 },
    { "max-user-connections", "NUMBER", "how many connections one user may have open", SETTING_NUMBER,
      FIELD(max_user_connections), "32", 0, 1000 },
    { "max-user-requests", "NUMBER", "how many requests a second one user may send", SETTING_NUMBER,
      FIELD(max_user_requests), "100", 1, 1000000 },
    { "max-user-readers", "NUMBER", "how many clients of one user may sample at once", SETTING_NUMBER,
      FIELD(max_user_readers), "8", 0, 1000 },
    { "max-user-profiles", "NUMBER", "how many profiles are recorded for one user at once", SETTING_NUMBER,
      FIELD(max_user_profiles), "16", 0, 1000 },
    { "max-user-frequency", "HZ", "the most samples a second that a user gets on a CPU", SETTING_NUMBER,
      FIELD(max_user_frequency), "1000", 1, 100000 },
    { "max-user-runs", "NUMBER", "how many ended or refused runs of one user linger", SETTING_NUMBER,
      FIELD(max_user_runs), "1000", 1, 10000 },
    { "max-user-images", "NUMBER", "how many images of one user stay without a running container",
      SETTING_NUMBER, FIELD(max_user_images), "200", 1, 2000 },
    { "max-user-storage", "PERCENT", "one user's part of profile-storage", SETTING_NUMBER,
      FIELD(max_user_storage), "25", 0, 50 },
    { "max-series", "NUMBER", "how many series of containers and images the textfile has", SETTING_NUMBER,
      FIELD(max_series), "1000000", 0, 100000000 },
    { "max-request-size", "SIZE", "the size of one request", SETTING_SIZE, FIELD(sizes.request), "256KiB",
      4 * KIB, PROTOCOL_REQUEST_MAX },
    { "max-name-size", "SIZE", "longer names are cut; an image may have twice as much", SETTING_SIZE,
      FIELD(sizes.name), "256", 16, PROTOCOL_NAME_MAX },
    { "max-labels", "NUMBER", "how many labels a container may have", SETTING_NUMBER, FIELD(sizes.labels),
      "32", 1, LABELS_MAX },
    { "max-label-size", "SIZE", "longer values of labels are cut", SETTING_SIZE, FIELD(sizes.label_value),
      "256", 16, LABEL_VALUE_MAX },
    { 0 },
};

_Static_assert(ARRAY_SIZE(all_settings) <= SETTINGS_MAX, "raise SETTINGS_MAX");

static void *field_of(struct settings *settings, const struct setting *setting)
{
    return (char *)settings + setting->offset;
}

static int set_path(char **field, const char *value, struct error *error)
{
    if (!*value)
        return FAIL(error, -EINVAL, "it is empty: give a path, or leave the setting out");
    if (strlen(value) >= PATH_MAX)
        return FAIL(error, -ENAMETOOLONG, "a path has at most %d bytes", PATH_MAX - 1);
    if (*value == '~' || *value == '$')
        return FAIL(error, -EINVAL, "the %c of '%.80s' is not expanded: write the whole path", *value, value);
    free(*field);
    *field = file_absolute_path(value);
    return 0;
}

static int add_path(struct path_list *list, const char *value, struct error *error)
{
    if (list->count == RUNTIME_ROOTS_MAX)
        return FAIL(error, -E2BIG, "it can be given at most %d times", RUNTIME_ROOTS_MAX);
    int r = set_path(&list->paths[list->count], value, error);
    if (r == 0)
        list->count++;
    return r;
}

static int set_urls(char **field, const char *value, struct error *error)
{
    const char *url = value + strspn(value, " ");
    do {
        if (!text_after(url, "http://") && !text_after(url, "https://"))
            return FAIL(error, -EINVAL,
                        "'%.80s' does not start with http:// or https://: give servers with spaces between "
                        "them, or leave the setting out",
                        url);
        url += strcspn(url, " ");
        url += strspn(url, " ");
    } while (*url);
    free(*field);
    *field = must_strdup(value);
    return 0;
}

static int set_group(gid_t *field, const char *value, struct error *error)
{
    const struct group *group = getgrnam(value);
    uint64_t number = group ? group->gr_gid : 0;
    if (!group && parse_number(value, 0, GROUP_UNSET - 1, &number, error) < 0)
        return FAIL(error, -ENOENT, "there is no group '%.80s': make it with groupadd, or give a number",
                    value);
    *field = (gid_t)number;
    return 0;
}

static int set_mode(mode_t *field, const char *value, struct error *error)
{
    char *end;
    unsigned long mode = strtoul(value, &end, 8);
    if (*end || (mode & ~0644UL) != 0 || !(mode & 0400))
        return FAIL(error, -EINVAL, "'%.32s' is not a mode for it: write 0644, 0640 or 0600", value);
    *field = (mode_t)mode;
    return 0;
}

const char *const engine_names[ENGINE_COUNT] = { "auto", "cgroup", "shared" };

static int set_engine(enum engine *field, const char *value, struct error *error)
{
    for (enum engine engine = 0; engine < ENGINE_COUNT; engine++) {
        if (strcasecmp(value, engine_names[engine]) == 0) {
            *field = engine;
            return 0;
        }
    }
    return FAIL(error, -EINVAL, "'%.80s' is not an engine: write auto, cgroup or shared", value);
}

static int set_events(char **field, const char *value, struct error *error)
{
    AUTO_EVENT_LIST struct event_list list = { 0 };
    struct warnings warnings = { 0 };
    event_list_parse(value, &list, &warnings);
    error_format(error, "it names no event that can be used: %s",
                 warnings.count > 0 ? warnings.texts[0] : "write a list such as page-faults,cycles");
    warnings_release(&warnings);
    if (list.count == 0)
        return -EINVAL;

    free(*field);
    *field = must_strdup(value);
    return 0;
}

static int set_event_patterns(char **field, const char *value, struct error *error)
{
    int r = event_patterns_check(value, error);
    if (r == 0) {
        free(*field);
        *field = must_strdup(value);
    }
    return r;
}

int settings_set(struct settings *settings, const struct setting *setting, const char *value,
                 struct error *error)
{
    void *field = field_of(settings, setting);

    switch (setting->kind) {
    case SETTING_BOOLEAN:
        return parse_boolean(value, field, error);
    case SETTING_NUMBER:
        return parse_number(value, setting->least, setting->most, field, error);
    case SETTING_DURATION:
        return parse_duration(value, setting->least, setting->most, field, error);
    case SETTING_SIZE:
        return parse_size(value, setting->least, setting->most, field, error);
    case SETTING_MODE:
        return set_mode(field, value, error);
    case SETTING_GROUP:
        return set_group(field, value, error);
    case SETTING_PATH:
        return set_path(field, value, error);
    case SETTING_PATHS:
        return add_path(field, value, error);
    case SETTING_URLS:
        return set_urls(field, value, error);
    case SETTING_EVENT_PATTERNS:
        return set_event_patterns(field, value, error);
    case SETTING_ENGINE:
        return set_engine(field, value, error);
    case SETTING_FILTER_MODE:
        return filter_mode_parse(value, field, error);
    case SETTING_EVENTS:
        return set_events(field, value, error);
    }
    abort();
}

static size_t size_of(enum setting_kind kind)
{
    switch (kind) {
    case SETTING_BOOLEAN:
        return sizeof(bool);
    case SETTING_NUMBER:
    case SETTING_DURATION:
    case SETTING_SIZE:
        return sizeof(uint64_t);
    case SETTING_MODE:
        return sizeof(mode_t);
    case SETTING_GROUP:
        return sizeof(gid_t);
    case SETTING_PATH:
    case SETTING_URLS:
    case SETTING_EVENT_PATTERNS:
    case SETTING_EVENTS:
        return sizeof(char *);
    case SETTING_PATHS:
        return sizeof(struct path_list);
    case SETTING_ENGINE:
        return sizeof(enum engine);
    case SETTING_FILTER_MODE:
        return sizeof(enum filter_mode);
    }
    abort();
}

static bool texts_agree(char *const *a, char *const *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!text_equal(a[i] ?: "", b[i] ?: ""))
            return false;
    return true;
}

bool settings_agree(struct settings *a, struct settings *b, const struct setting *setting)
{
    void *left = field_of(a, setting), *right = field_of(b, setting);
    enum setting_kind kind = setting->kind;
    if (kind == SETTING_PATHS)
        return texts_agree(((struct path_list *)left)->paths, ((struct path_list *)right)->paths,
                           RUNTIME_ROOTS_MAX);
    if (kind == SETTING_PATH || kind == SETTING_URLS || kind == SETTING_EVENT_PATTERNS ||
        kind == SETTING_EVENTS)
        return texts_agree(left, right, 1);
    return memcmp(left, right, size_of(kind)) == 0;
}

void settings_swap(struct settings *a, struct settings *b, const struct setting *setting)
{
    size_t size = size_of(setting->kind);
    AUTO_FREE void *held = must_copy(field_of(a, setting), size);
    memcpy(field_of(a, setting), field_of(b, setting), size);
    memcpy(field_of(b, setting), held, size);
}

void settings_init(struct settings *settings)
{
    *settings = (struct settings){ .reader_group = GROUP_UNSET, .textfile_group = GROUP_UNSET };
    for (const struct setting *setting = all_settings; setting->name; setting++) {
        struct error error;
        if (setting->fallback && settings_set(settings, setting, setting->fallback, &error) < 0)
            abort();
    }
}

void settings_release(struct settings *settings)
{
    free(settings->debuginfod_urls);
    free(settings->socket);
    free(settings->state_dir);
    free(settings->textfile);
    free(settings->user_runtime_dir);
    free(settings->events);
    free(settings->allowed_events);
    free(settings->runtime);
    for (size_t i = 0; i < settings->runtime_roots.count; i++)
        free(settings->runtime_roots.paths[i]);
}

static const char *textfile_folder(const struct settings *settings)
{
    static const char *const exporter_folders[] = {
        "/var/lib/prometheus/node-exporter",
        "/var/lib/node_exporter/textfile_collector",
    };

    for (size_t i = 0; i < ARRAY_SIZE(exporter_folders); i++)
        if (access(exporter_folders[i], F_OK) == 0)
            return exporter_folders[i];
    return settings->state_dir;
}

char *settings_default_textfile(const struct settings *settings)
{
    return must_format("%s/ociperf.prom", textfile_folder(settings));
}

/* Rings are locked in memory, and a host with more CPUs has one free for the collector sooner. */
static uint64_t default_ring_size(void)
{
    size_t cpus = possible_cpus();
    return cpus > 32 ? MIB : cpus > 16 ? 2 * MIB : 4 * MIB;
}

void settings_complete(struct settings *settings)
{
    if (!settings->ring_size)
        settings->ring_size = default_ring_size();
    if (!settings->socket)
        settings->socket = file_absolute_path(protocol_socket_path(NULL));
    if (!settings->user_runtime_dir && settings->runtime_roots.count == 0)
        settings->user_runtime_dir = must_strdup("/run/user");
    settings->textfile_is_default = !settings->textfile;
    if (!settings->textfile)
        settings->textfile = settings_default_textfile(settings);
}
