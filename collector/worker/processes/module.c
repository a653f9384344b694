#include "worker/processes/module.h"

#include "lib/base/buffer.h"
#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

#include <stdlib.h>

#define DELETED " (deleted)"

static struct buffer key_of(const char *path, const struct file_identity *file)
{
    struct buffer key = { 0 };
    buffer_add(&key, path, strlen(path) + 1);
    buffer_add(&key, file->build_id, file->build_id_size);
    return key;
}

bool path_is_anonymous(const char *path)
{
    return path[0] != '/' || path[1] == '/' || text_after(path, "/dev/zero") ||
           text_after(path, "/anon_hugepage") || text_after(path, "/SYSV");
}

struct module *modules_take(struct modules *modules, const char *path, const struct file_identity *file)
{
    bool is_vdso = text_equal(path, "[vdso]");
    if (!is_vdso && path_is_anonymous(path))
        return NULL;

    AUTO_BUFFER struct buffer key = { 0 };
    size_t length = strlen(path);
    if (length > strlen(DELETED) && text_equal(path + length - strlen(DELETED), DELETED))
        length -= strlen(DELETED);
    char *plain_path = must_strndup(path, length);

    /* An inode may have other contents each time that it is mapped, so only build ids make files the same. */
    bool is_shared = is_vdso || file->build_id_size > 0;
    if (is_shared)
        key = key_of(plain_path, file);
    struct module *module = is_shared ? table_get(&modules->shared, key.data, key.length) : NULL;
    if (module) {
        free(plain_path);
        module->users++;
        return module;
    }

    module = NEW(struct module);
    *module = (struct module){ .users = 1,
                               .serial = ++modules->last_serial,
                               .path = plain_path,
                               .file = *file,
                               .state = is_vdso ? MODULE_SETTLED : MODULE_UNOPENED,
                               .is_vdso = is_vdso,
                               .is_shared = is_shared };
    if (is_shared)
        table_put(&modules->shared, key.data, key.length, module);
    return module;
}

struct module *modules_take_copy(struct modules *modules, const struct module *original)
{
    if (!original || original->is_vdso)
        return NULL;
    struct module *module = NEW(struct module);
    *module = (struct module){ .users = 1,
                               .serial = ++modules->last_serial,
                               .path = must_strdup(original->path),
                               .file = original->file,
                               .is_program = original->is_program,
                               .is_copy = true };
    return module;
}

void modules_unshare(struct modules *modules, struct module *module)
{
    if (!module->is_shared)
        return;
    AUTO_BUFFER struct buffer key = key_of(module->path, &module->file);
    table_remove(&modules->shared, key.data, key.length);
    module->is_shared = false;
}

void modules_reopen(struct modules *modules, struct module *module)
{
    if (module->cached) {
        module->cached->searched_by = 0;
        binary_cache_unref(modules->cache, MOVE(module->cached));
    }
    module->serial = ++modules->last_serial;
    module->state = MODULE_UNOPENED;
    module->debug_paths_tried = module->debug_source = 0;
}

void modules_unref(struct modules *modules, struct module *module)
{
    if (!module || --module->users > 0)
        return;
    modules_unshare(modules, module);
    if (module->cached)
        binary_cache_unref(modules->cache, module->cached);
    free(module->path);
    free(module);
}
