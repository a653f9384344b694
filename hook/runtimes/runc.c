/* runc keeps all in ROOT/ID/state.json. */
#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "runtimes/runtime.h"

/* "KEY=VALUE" for each annotation, and for the bundle. */
static void take_labels(json_object *labels, struct state *state)
{
    state->annotations = json_object_new_object();
    for (size_t i = 0; state->annotations && i < json_length(labels); i++) {
        json_object *label = json_object_array_get_idx(labels, i);
        const char *text = json_object_is_type(label, json_type_string) ? json_object_get_string(label) : "";
        const char *equals = strchr(text, '=');
        if (!equals)
            continue;

        AUTO_FREE char *key = must_strndup(text, (size_t)(equals - text));
        int length = json_object_get_string_len(label) - (int)(equals + 1 - text);
        if (text_equal(key, "bundle")) {
            free(state->bundle);
            state->bundle = must_strdup(equals + 1);
        } else {
            json_object_object_add(state->annotations, key, json_object_new_string_len(equals + 1, length));
        }
    }
}

int runc_parse_state(const char *text, size_t length, struct state *state, struct error *error)
{
    AUTO_JSON json_object *object = NULL;
    int r = json_parse(text, length, json_type_object, &object, error);
    if (r < 0)
        return r;
    if (!json_member(object, "init_process_pid", json_type_int) ||
        !json_unsigned(object, "init_process_start", &state->start_ticks))
        return FAIL(error, -EBADMSG, "it is not runc's: it lacks init_process_pid or init_process_start");
    state->pid = state_member_pid(object, "init_process_pid");

    /* One for each v1 controller, and one without a name for v2. */
    json_object *cgroups = json_member(object, "cgroup_paths", json_type_object);
    state->cgroup = state_member_copy(cgroups, "perf_event") ?: state_member_copy(cgroups, "");

    json_object *config = json_member(object, "config", json_type_object);
    state->rootfs = state_member_copy(config, "rootfs");
    take_labels(json_member(config, "labels", json_type_array), state);
    return 0;
}
