/* containerd's CRI plugin and nerdctl name their containers in annotations. */
#include "engines/engine.h"
#include "lib/base/text.h"

#define CRI "io.kubernetes.cri."

bool containerd_identify(const struct state *state, UNUSED uint64_t deadline, struct identity *identity,
                         UNUSED struct warnings *warnings)
{
    json_object *annotations = state->annotations;
    const char *name =
        json_string(annotations, CRI "container-name") ?: json_string(annotations, "nerdctl/name");
    const char *image = json_string(annotations, CRI "image-name");
    const char *pod = json_string(annotations, CRI "sandbox-name");
    const char *type = json_string(annotations, CRI "container-type") ?: "";
    if (!name && !image && !pod)
        return false;

    identity->pod_name = identity_text(pod);
    identity->pod_namespace = identity_text(json_string(annotations, CRI "sandbox-namespace"));
    identity->sandbox_id = identity_text(json_string(annotations, CRI "sandbox-id"));
    identity->name = identity_text(name);
    identity->pod_container = identity_text(name);
    if (text_equal(type, "sandbox"))
        identity_name_sandbox(identity);
    identity->image = identity_text(image);
    /* It gives no id, except in place of the name of an image that has none. */
    identity->image_id = identity_image_id(image);
    return true;
}
