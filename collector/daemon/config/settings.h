/* The collector's settings. Each is both a flag and a key of the configuration file. */
#pragma once

#include "lib/base/error.h"
#include "lib/protocol/size_limits.h"
#include "lib/sandbox/syscall_filter.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#define RUNTIME_ROOTS_MAX 32
#define GROUP_UNSET ((gid_t)-1)

struct path_list {
    char *paths[RUNTIME_ROOTS_MAX];
    size_t count;
};

enum engine {
    ENGINE_AUTO,
    ENGINE_CGROUP,
    ENGINE_SHARED,
    ENGINE_COUNT
};

extern const char *const engine_names[ENGINE_COUNT];

/* All may change at a reload but those that reload.c lists. collector_reload tells the parts that copy one.
 */
struct settings {
    char *socket;
    char *state_dir;
    char *textfile;
    char *events; /* NULL for the machine's default ones */
    char *allowed_events;
    uint64_t max_events;
    struct path_list runtime_roots;
    char *runtime; /* only the wrapper acts on it */
    uint64_t interval;
    uint64_t linger;
    uint64_t image_linger;
    uint64_t history_size;
    uint64_t history_age;
    uint64_t max_containers;
    uint64_t max_frequency;
    uint64_t max_readers;
    uint64_t ring_size;
    uint64_t max_profiles;
    uint64_t stack_size;
    uint64_t profile_storage;
    uint64_t continuous_frequency;
    uint64_t continuous_slice;
    uint64_t continuous_storage;
    char *debuginfod_urls; /* NULL if no server is asked */
    uint64_t max_user_containers;
    uint64_t max_user_descriptors; /* this and max_user_storage are percentages */
    uint64_t max_user_connections;
    uint64_t max_user_requests;
    uint64_t max_user_readers;
    uint64_t max_user_profiles;
    uint64_t max_user_frequency;
    uint64_t max_user_runs;
    uint64_t max_user_images;
    uint64_t max_user_storage;
    struct size_limits sizes;
    uint64_t max_series;
    mode_t textfile_mode;
    char *user_runtime_dir; /* NULL if no user's containers are adopted */
    enum engine engine;
    enum filter_mode syscall_filter;
    bool only_annotated;
    bool pause_containers;
    gid_t reader_group; /* this and the next may be GROUP_UNSET */
    gid_t textfile_group;
    bool socket_is_activated;
    bool textfile_is_default;
};

enum setting_kind {
    SETTING_BOOLEAN,
    SETTING_NUMBER,
    SETTING_DURATION,
    SETTING_SIZE,
    SETTING_GROUP,
    SETTING_MODE,
    SETTING_PATH,
    SETTING_PATHS, /* it may be given several times */
    SETTING_URLS,
    SETTING_EVENT_PATTERNS,
    SETTING_ENGINE,
    SETTING_FILTER_MODE,
    SETTING_EVENTS
};

struct setting {
    const char *name;
    const char *argument;
    const char *help;
    enum setting_kind kind;
    size_t offset;
    const char *fallback; /* the default, where it is the same on every machine */
    uint64_t least;
    uint64_t most;
};

#define SETTINGS_MAX 64

/* The last has no name. */
extern const struct setting all_settings[];

void settings_init(struct settings *settings);
void settings_release(struct settings *settings);

int settings_set(struct settings *settings, const struct setting *setting, const char *value,
                 struct error *error);

bool settings_agree(struct settings *a, struct settings *b, const struct setting *setting);
void settings_swap(struct settings *a, struct settings *b, const struct setting *setting);

/* As of this moment. */
char *settings_default_textfile(const struct settings *settings);

/* Fills in the defaults that depend on the machine or on other settings. */
void settings_complete(struct settings *settings);
