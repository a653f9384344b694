/* docker has no annotations. It describes each container in DATA_ROOT/containers/ID/config.v2.json. */
#include "engines/engine.h"
#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

#include <fcntl.h>

/* Past this, the container has no name or image. */
#define FILE_SIZE_MAX (16 * MIB)
#define ID_DIGITS 64
#define STORE_NAME "/containers/"

/* docker mounts these from a container's folder. It is another's under --network container:NAME. */
static const char *const mounted_files[] = { "/hostname", "/hosts", "/resolv.conf" };

static const char *after_id(const char *text)
{
    return strspn(text, "0123456789abcdef") == ID_DIGITS ? text + ID_DIGITS : NULL;
}

/* DATA_ROOT/containers, if `source` is one of the mounted files. */
static char *store_of_mount(const char *source)
{
    for (const char *at = source; (at = strstr(at, STORE_NAME)); at++) {
        const char *id = at + strlen(STORE_NAME);
        const char *file = after_id(id);
        for (size_t i = 0; file && i < ARRAY_SIZE(mounted_files); i++)
            if (text_equal(file, mounted_files[i]))
                return must_strndup(source, (size_t)(id - 1 - source));
    }
    return NULL;
}

static char *find_store(const char *bundle)
{
    AUTO_FREE char *path = must_format("%s/config.json", bundle);
    AUTO_JSON json_object *config = NULL;
    struct error error;
    if (json_parse_file(AT_FDCWD, path, FILE_SIZE_MAX, json_type_object, &config, &error) < 0)
        return NULL;

    json_object *mounts = json_member(config, "mounts", json_type_array);
    char *store = NULL;
    for (size_t i = 0; !store && i < json_length(mounts); i++) {
        json_object *mount = json_object_array_get_idx(mounts, i);
        if (text_after(json_string(mount, "destination") ?: "", "/etc/"))
            store = store_of_mount(json_string(mount, "source") ?: "");
    }
    return store;
}

static int read_config(const char *folder, json_object **ret, struct error *error)
{
    AUTO_FREE char *path = must_format("%s/config.v2.json", folder);
    return json_parse_file(AT_FDCWD, path, FILE_SIZE_MAX, json_type_object, ret, error);
}

static char *name_of(json_object *container)
{
    const char *name = json_string(container, "Name") ?: "";
    return identity_text(text_after(name, "/") ?: name);
}

static void list_names(const char *folder, name_visitor *visit, void *userdata)
{
    struct error error;
    AUTO_JSON json_object *container = NULL;
    read_config(folder, &container, &error);
    AUTO_FREE char *name = name_of(container);
    if (name)
        visit(json_string(container, "ID") ?: "", name, userdata);
}

/* 1 if found, 0 if it is not docker's. */
static int read_description(const char *bundle, const char *id, struct identity *identity,
                            struct error *error)
{
    AUTO_FREE char *store = find_store(bundle);
    if (!store)
        return 0;

    AUTO_FREE char *folder = must_format("%s/%s", store, id);
    AUTO_JSON json_object *container = NULL;
    int r = read_config(folder, &container, error);
    if (r < 0)
        return r;
    if (!text_equal(json_string(container, "ID") ?: "", id))
        return FAIL(error, -EBADMSG, "%s/config.v2.json describes another container", folder);

    json_object *config = json_member(container, "Config", json_type_object);
    identity->name = name_of(container);
    identity->image = identity_text(json_string(config, "Image"));
    identity->image_id = identity_image_id(json_string(container, "Image"));
    identity->names_folder = MOVE(folder);
    identity->list_names = list_names;
    return 1;
}

bool docker_identify(const struct state *state, uint64_t deadline, struct identity *identity,
                     struct warnings *warnings)
{
    const char *rest = after_id(state->id);
    if (!rest || *rest || !state->bundle)
        return false;

    struct error error;
    int r = engine_read_files(read_description, state->bundle, state->id, deadline, identity, &error);
    if (r < 0)
        warnings_add(warnings, "its name and image are unknown: %s",
                     r == -ETIME ? "looking for docker's files took too long" : error.text);
    return r > 0;
}
