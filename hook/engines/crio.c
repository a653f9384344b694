/* CRI-O names its containers in annotations. */
#include "engines/engine.h"
#include "lib/base/text.h"

bool crio_is_proven(const struct state *state)
{
    const char *id = json_string(state->annotations, "io.kubernetes.cri-o.ContainerID");
    return id && text_equal(id, state->id);
}

bool crio_identify(const struct state *state, UNUSED uint64_t deadline, struct identity *identity,
                   UNUSED struct warnings *warnings)
{
    json_object *annotations = state->annotations;
    const char *name = json_string(annotations, "io.kubernetes.container.name");
    const char *image = json_string(annotations, "io.kubernetes.cri-o.ImageName");
    const char *pod = json_string(annotations, "io.kubernetes.pod.name");
    const char *type = json_string(annotations, "io.kubernetes.cri-o.ContainerType") ?: "";
    if (!name && !image && !pod)
        return false;

    identity->pod_name = identity_text(pod);
    identity->pod_namespace = identity_text(json_string(annotations, "io.kubernetes.pod.namespace"));
    identity->sandbox_id = identity_text(json_string(annotations, "io.kubernetes.cri-o.SandboxID"));
    identity->name = identity_text(name);
    identity->pod_container = identity_text(name);
    if (text_equal(type, "sandbox"))
        identity_name_sandbox(identity);
    identity->image = identity_text(image);
    /* Which of the two holds the id depends on its version. NAME@sha256:... is a manifest's digest instead.
     */
    identity->image_id = identity_image_id(json_string(annotations, "io.kubernetes.cri-o.ImageRef"))
                             ?: identity_image_id(json_string(annotations, "io.kubernetes.cri-o.Image"));
    return true;
}
