#include "lib/model/container.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/protocol/protocol.h"
#include "lib/text/json_input.h"
#include "lib/text/json_output.h"

#include <ctype.h>

struct container *container_new(uid_t uid, const char *id, const char *name, const char *image)
{
    struct container *container = NEW(struct container);
    container->uid = uid;
    container->id = must_strdup(id);
    container->name = must_strdup(name);
    container->image = must_strdup(image);
    return container;
}

struct container *container_renamed(struct container *container, const char *name)
{
    struct container *copy = NEW(struct container);
    *copy = *container;
    copy->references = (struct references){ 0 };
    copy->original = container_ref(container->original ?: container);
    copy->name = must_strdup(name);
    copy->saved_identity = NULL;
    copy->series_labels = NULL;
    return copy;
}

struct container *container_ref(struct container *container)
{
    references_take(&container->references);
    return container;
}

static void release_description(struct container *container)
{
    for (size_t i = 0; i < container->label_count; i++) {
        free(container->labels[i].key);
        free(container->labels[i].metric_name);
        free(container->labels[i].value);
    }
    free(container->labels);
    free(container->namespaces);
    free(container->cgroup_path);
    free(container->pod_container);
    free(container->pod_namespace);
    free(container->pod_name);
    free(container->image_id);
    free(container->image);
    free(container->id);
}

void container_unref(struct container *container)
{
    if (!container || !references_drop(&container->references))
        return;

    if (container->original)
        container_unref(container->original);
    else
        release_description(container);
    free(container->saved_identity);
    free(container->series_labels);
    free(container->name);
    free(container);
}

/* What follows "PART/" at the start of the text, or NULL. */
static const char *after_part(const char *text, const char *part)
{
    const char *rest = text && part ? text_after(text, part) : NULL;
    return rest && *rest == '/' ? rest + 1 : NULL;
}

enum name_match container_match(const struct container *container, const char *typed)
{
    const char *names[] = { typed, after_part(typed, container->pod_name),
                            after_part(after_part(typed, container->pod_namespace), container->pod_name) };
    if (text_equal(container->id, typed))
        return MATCH_ID;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (names[i] && text_equal(container->name, names[i]))
            return MATCH_NAME;
    return *typed && text_after(container->id, typed) ? MATCH_PREFIX : MATCH_NONE;
}

bool container_is_same_run(const struct container *a, const struct container *b)
{
    return a->uid == b->uid && a->cgroup_id == b->cgroup_id && a->pid == b->pid && text_equal(a->id, b->id);
}

char *label_metric_name(const char *key)
{
    char *name = must_format("label_%s", key);
    for (char *at = name; *at; at++)
        if (!isascii(*at) || !isalnum((unsigned char)*at))
            *at = '_';
    return name;
}

void pod_put_json(const struct container *container, struct buffer *out)
{
    if (!container->pod_name)
        return;
    json_open_object(out, "pod");
    json_put_string(out, "name", container->pod_name);
    json_put_string(out, "namespace", container->pod_namespace ?: "");
    if (container->pod_container)
        json_put_string(out, "container", container->pod_container);
    json_close_object(out);
}

static char *copy_name(json_object *pod, const char *key)
{
    const char *text = json_string(pod, key);
    return text && *text ? text_valid_copy(text, strlen(text), PROTOCOL_NAME_MAX) : NULL;
}

void pod_from_json(json_object *object, struct container *container)
{
    json_object *pod = json_member(object, "pod", json_type_object);
    container->pod_name = copy_name(pod, "name");
    container->pod_namespace = copy_name(pod, "namespace");
    container->pod_container = copy_name(pod, "container");
}
