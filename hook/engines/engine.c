#include "engines/engine.h"

#include "common/deadline.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/protocol/protocol.h"

#include <stdlib.h>

/* Past each of the collector's limits, so that it does the cutting and says so, yet small in a request. */
#define TEXT_MAX (PROTOCOL_IMAGE_MAX + 8)

#define SHA256_DIGITS 64

/* podman comes first: its store is its own word, while an image can bring any annotation along. */
static engine *const engines[] = { podman_identify, containerd_identify, crio_identify, docker_identify };

void engine_identify(const struct state *state, uint64_t deadline, struct identity *identity,
                     struct warnings *warnings)
{
    /* CRI-O passes on all of a pod's annotations, which may pose as another engine's. */
    if (crio_is_proven(state) && crio_identify(state, deadline, identity, warnings))
        return;
    for (size_t i = 0; i < ARRAY_SIZE(engines); i++)
        if (engines[i](state, deadline, identity, warnings))
            return;
}

/* With copies of all that it needs, as its thread may outlive the state. */
struct reading {
    engine_reader *reader;
    char *folder;
    char *id;
    struct identity identity;
    struct error error;
    int result;
};

static void *run_reader(void *data)
{
    struct reading *reading = data;
    reading->result = reading->reader(reading->folder, reading->id, &reading->identity, &reading->error);
    return NULL;
}

int engine_read_files(engine_reader *reader, const char *folder, const char *id, uint64_t deadline,
                      struct identity *identity, struct error *error)
{
    struct reading *reading = NEW(struct reading);
    *reading = (struct reading){ .reader = reader, .folder = must_strdup(folder), .id = must_strdup(id) };
    if (!deadline_call(run_reader, reading, deadline_halfway(deadline)))
        return -ETIME;

    int r = reading->result;
    *identity = reading->identity;
    *error = reading->error;
    free(reading->folder);
    free(reading->id);
    free(reading);
    return r;
}

void identity_release(struct identity *identity)
{
    free(identity->name);
    free(identity->image);
    free(identity->image_id);
    free(identity->pod_name);
    free(identity->pod_namespace);
    free(identity->pod_container);
    free(identity->sandbox_id);
    free(identity->names_folder);
    *identity = (struct identity){ 0 };
}

char *identity_text(const char *text)
{
    return text && *text ? text_valid_copy(text, strlen(text), TEXT_MAX) : NULL;
}

char *identity_image_id(const char *text)
{
    if (!text)
        return NULL;
    const char *digits = text_after(text, "sha256:") ?: text;
    if (strspn(digits, "0123456789abcdef") != SHA256_DIGITS || digits[SHA256_DIGITS])
        return NULL;
    return must_format("sha256:%s", digits);
}

void identity_name_sandbox(struct identity *identity)
{
    if (!identity->pod_name)
        return;
    free(identity->name);
    free(identity->pod_container);
    /* Not the pod's bare name, which one of its containers often has. */
    identity->name = must_format("%s-sandbox", identity->pod_name);
    identity->pod_container = must_strdup(PROTOCOL_POD_SANDBOX);
}
