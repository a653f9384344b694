/* What holds for all that the hook learns of a container, from whichever file. */
#pragma once

#include "container/annotations.h"
#include "engines/engine.h"
#include "fuzz.h"
#include "lib/protocol/protocol.h"
#include "lib/text/json_output.h"

#define IDENTITY_TEXT_MAX (2 * PROTOCOL_IMAGE_MAX)

static inline void check_identity(const struct identity *identity)
{
    const char *texts[] = { identity->name,          identity->image,         identity->pod_name,
                            identity->pod_namespace, identity->pod_container, identity->sandbox_id };
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        CHECK(!texts[i] || (*texts[i] && is_text(texts[i], IDENTITY_TEXT_MAX)));
    CHECK(!identity->image_id || (text_after(identity->image_id, "sha256:") &&
                                  strlen(identity->image_id) == strlen("sha256:") + 64));
}

/* Only ociperf's own leave the hook, within their limit, and unchanged where they are valid text. */
static inline void check_passed_annotations(json_object *annotations)
{
    AUTO_BUFFER struct buffer text = { 0 };
    struct warnings warnings = { 0 };
    json_open_object(&text, NULL);
    annotations_put_json(annotations, &text, &warnings);
    json_close_object(&text);
    check_warnings(&warnings);
    warnings_release(&warnings);

    AUTO_JSON json_object *request = checked_json(&text);
    json_object *passed = json_member(request, "annotations", json_type_object);
    if (!passed)
        return;
    size_t size = 0;
    json_object_object_foreach(passed, key, value) {
        CHECK(strncasecmp(key, PROTOCOL_ANNOTATION_PREFIX, strlen(PROTOCOL_ANNOTATION_PREFIX)) == 0 &&
              json_object_is_type(value, json_type_string));
        size += strlen(key) + (size_t)json_object_get_string_len(value);

        json_object *given = json_member(annotations, key, json_type_string);
        const char *original = json_object_get_string(given);
        if (given && !strstr(key, "\xef\xbf\xbd") && is_text(original, SIZE_MAX) &&
            strlen(original) == (size_t)json_object_get_string_len(given))
            CHECK(text_equal(original, json_object_get_string(value)));
    }
    CHECK(size <= PROTOCOL_ANNOTATIONS_MAX);
}

static inline void check_state(const struct state *state)
{
    /* Not podman_identify, which would open whatever path the input names. */
    static engine *const engines[] = { containerd_identify, crio_identify };

    CHECK(state->pid >= 0);
    check_passed_annotations(state->annotations);
    for (size_t i = 0; i < ARRAY_SIZE(engines); i++) {
        struct identity identity = { 0 };
        struct warnings warnings = { 0 };
        if (!engines[i](state, UINT64_MAX, &identity, &warnings))
            CHECK(!identity.name && !identity.image && !identity.pod_name);
        check_identity(&identity);
        identity_release(&identity);
        warnings_release(&warnings);
    }
}
