/* What holds for a run, whether a request or the state file brought it. */
#pragma once

#include "fuzz.h"
#include "lib/model/run_json.h"
#include "lib/protocol/protocol.h"

static inline void check_labels(const struct container *container)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

    CHECK(container->label_count <= LABELS_MAX);
    for (size_t i = 0; i < container->label_count; i++) {
        const struct label *label = &container->labels[i];
        CHECK(*label->key && is_text(label->key, SIZE_MAX) && is_text(label->value, LABEL_VALUE_MAX));
        CHECK(text_after(label->metric_name, "label_") &&
              !label->metric_name[strspn(label->metric_name, letters)]);
        for (size_t j = 0; j < i; j++)
            CHECK(!text_equal(label->metric_name, container->labels[j].metric_name));
    }
}

static inline void check_run(const struct run *run)
{
    const struct container *container = run->container;
    CHECK(*container->id && is_text(container->id, PROTOCOL_ID_MAX));
    CHECK(*container->name && is_text(container->name, PROTOCOL_NAME_MAX));
    CHECK(container->image && is_text(container->image, PROTOCOL_IMAGE_MAX));
    CHECK(is_text(container->image_id, PROTOCOL_IMAGE_MAX));
    CHECK(is_text(container->pod_name, PROTOCOL_NAME_MAX) &&
          is_text(container->pod_namespace, PROTOCOL_NAME_MAX) &&
          is_text(container->pod_container, PROTOCOL_NAME_MAX));
    CHECK(container->cgroup_path && is_text(container->cgroup_path, PROTOCOL_PATH_MAX));
    CHECK(container->pid >= 0 && container->namespace_count <= PROTOCOL_NAMESPACES_MAX);
    check_labels(container);
    check_warnings(&run->warnings);

    AUTO_BUFFER struct buffer text = { 0 };
    run_put_json(run, CALLER_ROOT, &text, NULL);
    AUTO_JSON json_object *shown = checked_json(&text);
    CHECK(text_equal(json_string(shown, "id"), container->id));
    CHECK(text_equal(json_string(shown, "name"), container->name));
    CHECK(text_equal(json_string(shown, "image"), container->image));
}
