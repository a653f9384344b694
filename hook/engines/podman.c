/* podman puts no name in an annotation. It is in the list of containers of its store, near the bundle. */
#include "engines/engine.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

/* Past this, the container has no name or image, and gets a warning. */
#define STORE_SIZE_MAX (64 * MIB)
#define ENTRY_SIZE_MAX MIB

/* The first is for containers with --rm, and is the shorter. */
static const char *const store_files[] = { "volatile-containers.json", "containers.json" };

/* A container's root is STORAGE/DRIVER/..., and the lists are in STORAGE/DRIVER-containers. */
static const struct {
    const char *driver;
    const char *marker;
} drivers[] = { { "overlay", "/overlay/" }, { "vfs", "/vfs/dir/" }, { "btrfs", "/btrfs/subvolumes/" } };

/* The object that starts at `text`, whatever follows it. */
static json_object *parse_leading(const char *text, size_t length)
{
    struct json_tokener *tokener = json_tokener_new_ex(JSON_DEPTH_MAX);
    if (!tokener)
        return NULL;
    json_object *object = json_tokener_parse_ex(tokener, text, (int)MIN(length, ENTRY_SIZE_MAX));
    json_tokener_free(tokener);
    return object;
}

static bool is_entry_of(json_object *entry, const char *id)
{
    return text_equal(json_string(entry, "id") ?: "", id);
}

static int find_entry(const char *text, size_t length, const char *id, json_object **ret, struct error *error)
{
    /* Parsing the entries of a thousand other containers takes milliseconds. This cannot occur in a string.
     */
    AUTO_FREE char *opening = must_format("{\"id\":\"%s\"", id);
    const char *start = memmem(text, length, opening, strlen(opening));
    AUTO_JSON json_object *entry = start ? parse_leading(start, length - (size_t)(start - text)) : NULL;
    if (is_entry_of(entry, id)) {
        *ret = MOVE(entry);
        return 0;
    }
    if (!memmem(text, length, id, strlen(id)))
        return -ENOENT;

    /* It is there, but not laid out as podman does today. */
    AUTO_JSON json_object *entries = NULL;
    int r = json_parse(text, length, json_type_array, &entries, error);
    if (r < 0)
        return r;
    for (size_t i = 0; i < json_length(entries); i++) {
        if (is_entry_of(json_object_array_get_idx(entries, i), id)) {
            *ret = json_object_get(json_object_array_get_idx(entries, i));
            return 0;
        }
    }
    return -ENOENT;
}

static const char *name_of(json_object *entry)
{
    json_object *names = json_member(entry, "names", json_type_array);
    json_object *name = json_length(names) > 0 ? json_object_array_get_idx(names, 0) : NULL;
    return json_object_is_type(name, json_type_string) ? json_object_get_string(name) : NULL;
}

int podman_parse_store(const char *text, size_t length, const char *id, struct identity *identity,
                       struct error *error)
{
    AUTO_JSON json_object *entry = NULL;
    int r = find_entry(text, length, id, &entry, error);
    if (r < 0)
        return r;

    /* A JSON text within the JSON. `podman rename` leaves the name in it as it was. */
    const char *metadata_text = json_string(entry, "metadata") ?: "";
    AUTO_JSON json_object *metadata = parse_leading(metadata_text, strlen(metadata_text));

    identity->name = identity_text(name_of(entry) ?: json_string(metadata, "name"));
    identity->image = identity_text(json_string(metadata, "image-name"));
    identity->image_id = identity_image_id(json_string(entry, "image"));
    return 0;
}

static char *store_near_bundle(const struct state *state)
{
    AUTO_FREE char *ending = must_format("/%s/userdata", state->id);
    const char *found = state->bundle ? strstr(state->bundle, ending) : NULL;
    return found ? must_strndup(state->bundle, (size_t)(found - state->bundle)) : NULL;
}

/* crun may give / as the bundle. */
static char *store_near_rootfs(const struct state *state)
{
    for (size_t i = 0; state->rootfs && i < ARRAY_SIZE(drivers); i++) {
        const char *last = NULL;
        for (const char *at = state->rootfs; (at = strstr(at, drivers[i].marker)); at++)
            last = at;
        if (last)
            return must_format("%.*s/%s-containers", (int)(last - state->rootfs), state->rootfs,
                               drivers[i].driver);
    }
    return NULL;
}

static int look_in_file(const char *path, const char *id, struct identity *identity, struct error *error)
{
    AUTO_BUFFER struct buffer text = { 0 };

    int r = file_read_at(AT_FDCWD, path, STORE_SIZE_MAX, &text);
    if (r < 0)
        return file_explain(r, path, STORE_SIZE_MAX, error);

    r = podman_parse_store(buffer_text(&text), text.length, id, identity, error);
    if (r < 0 && r != -ENOENT)
        error_prefix(error, "%s", path);
    return r;
}

static int read_store(const char *store, const char *id, struct identity *identity, struct error *error)
{
    int result = FAIL(error, -ENOENT, "it is in no list of containers in %s", store);
    for (size_t i = 0; i < ARRAY_SIZE(store_files) && result < 0; i++) {
        AUTO_FREE char *path = must_format("%s/%s", store, store_files[i]);
        struct error failure = { "" };
        int r = look_in_file(path, id, identity, &failure);
        if (r != -ENOENT) {
            result = r;
            *error = failure;
        }
    }
    return result;
}

static void list_names(const char *store, name_visitor *visit, void *userdata)
{
    for (size_t i = 0; i < ARRAY_SIZE(store_files); i++) {
        AUTO_FREE char *path = must_format("%s/%s", store, store_files[i]);
        AUTO_JSON json_object *entries = NULL;
        struct error error;
        json_parse_file(AT_FDCWD, path, STORE_SIZE_MAX, json_type_array, &entries, &error);
        for (size_t at = 0; at < json_length(entries); at++) {
            json_object *entry = json_object_array_get_idx(entries, at);
            AUTO_FREE char *name = identity_text(name_of(entry));
            if (name)
                visit(json_string(entry, "id") ?: "", name, userdata);
        }
    }
}

bool podman_identify(const struct state *state, uint64_t deadline, struct identity *identity,
                     struct warnings *warnings)
{
    bool claimed = text_equal(json_string(state->annotations, "io.container.manager") ?: "", "libpod");

    AUTO_FREE char *store = store_near_bundle(state) ?: store_near_rootfs(state);
    if (!store) {
        if (claimed)
            warnings_add(warnings, "its name and image are unknown: podman's store is not near its bundle; "
                                   "set io.ociperf.name and io.ociperf.image");
        return false;
    }

    struct error error;
    int r = engine_read_files(read_store, store, state->id, deadline, identity, &error);
    if (r == -ETIME)
        warnings_add(warnings, "its name and image are unknown: reading podman's store in %s took too long",
                     store);
    else if (r < 0 && (claimed || r != -ENOENT))
        warnings_add(warnings, "its name and image are unknown: %s", error.text);
    if (r == 0) {
        identity->names_folder = MOVE(store);
        identity->list_names = list_names;
    }
    /* Even without a name it is podman's, and its image's annotations must not make it a pod's. */
    return r != -ENOENT || claimed;
}
