/*
 * A file as a container's processes mapped it. It is opened when a sample first lands in it. It is closed
 * again at once, as it would keep an overlay in use.
 */
#pragma once

#include "worker/names/binary_cache.h"
#include "worker/processes/retry.h"

enum module_state {
    MODULE_UNOPENED,
    MODULE_SEEKING_DEBUG_FILE,
    MODULE_SETTLED
};

struct module {
    size_t users;
    uint64_t serial;
    char *path;
    struct file_identity file;
    enum module_state state;
    struct cached_binary *cached; /* NULL if it could not be read */
    struct retry retry;           /* each try may leave an opener that hangs */
    size_t debug_paths_tried;
    size_t debug_source; /* its number with the session's symbolizer, from 1; 0 if it has none */
    bool is_program;     /* the first that an exec mapped */
    bool is_copy;        /* anonymous memory in the file's place; it has `cached` if it holds the same code */
    bool is_vdso;
    bool is_shared;
    uint64_t missing_callers; /* this counts toward a warning */
};

/* NULL where no file's code is, or is still to be found. */
static inline struct module *module_unless_generated(struct module *module)
{
    return module && module->is_copy && module->state == MODULE_SETTLED && !module->cached ? NULL : module;
}

/* One session's. Set the cache, and zero the rest. */
struct modules {
    struct binary_cache *cache;
    struct table shared;
    uint64_t last_serial;
};

bool path_is_anonymous(const char *path);

/* NULL for memory that no file backs. */
struct module *modules_take(struct modules *modules, const char *path, const struct file_identity *file);

/* For anonymous memory that takes the place of `original`. NULL if that cannot be a copy of its code. */
struct module *modules_take_copy(struct modules *modules, const struct module *original);

void modules_unref(struct modules *modules, struct module *module);

/* It is read anew when the next sample lands in it. */
void modules_reopen(struct modules *modules, struct module *module);

/* Later mappings of this file get a module, and a try, of their own. */
void modules_unshare(struct modules *modules, struct module *module);
