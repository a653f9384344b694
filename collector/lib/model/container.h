/* Who a run is. It does not change once it is registered, and all of its text is valid UTF-8. */
#pragma once

#include "lib/base/cleanup.h"
#include "lib/base/references.h"
#include "lib/model/naming.h"

#include <stdint.h>
#include <sys/types.h>

#define LABELS_MAX 32
#define LABEL_KEY_MAX 64
#define LABEL_VALUE_MAX 256
#define NAMESPACE_KIND_MAX 15

struct label {
    char *key;         /* as it was written */
    char *metric_name; /* "label_" and the key, in the letters that Prometheus allows */
    char *value;
};

struct namespace_pair {
    char kind[NAMESPACE_KIND_MAX + 1];
    uint64_t device;
    uint64_t inode;
};

struct container {
    struct references references;
    struct container *original; /* if this is a renamed one, which borrows all but its name */
    uid_t uid;                  /* the owner */
    pid_t pid;                  /* 0 if there is none */
    char *id;
    char *name;
    char *image;
    char *image_id; /* this and the pod's names may be NULL */
    char *pod_name;
    char *pod_namespace;
    char *pod_container; /* its name in the pod's spec, which io.ociperf.name does not replace */
    uint64_t cgroup_id;  /* 0 if it is unknown */
    char *cgroup_path;
    struct namespace_pair *namespaces;
    size_t namespace_count;
    struct label *labels;
    size_t label_count;
    char *saved_identity; /* its part of the state file, made before another thread first needs it */
    _Atomic(struct series_labels *) series_labels; /* its part of the textfile, in one allocation */
};

/* One with nothing but these. It copies the texts. */
struct container *container_new(uid_t uid, const char *id, const char *name, const char *image);

/* A copy with another name. */
struct container *container_renamed(struct container *container, const char *name);

/* The same address under each of its names. */
static inline const struct container *container_original(const struct container *container)
{
    return container->original ?: container;
}

struct container *container_ref(struct container *container);
void container_unref(struct container *container);
DEFINE_AUTO(container, container_unref)

static inline struct full_name container_full_name(const struct container *container)
{
    return naming_full(container->pod_namespace, container->pod_name, container->name);
}

enum name_match container_match(const struct container *container, const char *typed);

struct buffer;
struct json_object;

/* The member `pod` of a run, a neighbour, a sample or a stored profile. Nothing if it is in no pod. */
void pod_put_json(const struct container *container, struct buffer *out);
void pod_from_json(struct json_object *object, struct container *container);

/* Whether two registrations describe one start of one container. */
bool container_is_same_run(const struct container *a, const struct container *b);

char *label_metric_name(const char *key);
