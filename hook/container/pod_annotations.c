#include "container/pod_annotations.h"

#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"

#include <fcntl.h>

void pod_annotations_add(const char *socket_path, const struct state *state)
{
    const char *sandbox = json_string(state->annotations, "io.kubernetes.cri.sandbox-id");
    if (!sandbox)
        return;

    AUTO_FREE char *path = must_format("%s" POD_ANNOTATIONS_FILE_SUFFIX, socket_path);
    AUTO_JSON json_object *pods = NULL;
    struct error error;
    int r = json_parse_file(AT_FDCWD, path, POD_ANNOTATIONS_FILE_MAX, json_type_object, &pods, &error);
    if (r < 0 && r != -ENOENT)
        log_warning("container %s is adopted without its pod's annotations: %s", state->id, error.text);

    json_object *pod = json_member(pods, sandbox, json_type_object);
    if (!pod)
        return;
    json_object_object_foreach(pod, key, value) {
        if (!json_object_object_get_ex(state->annotations, key, NULL))
            json_object_object_add(state->annotations, key, json_object_get(value));
    }
}
