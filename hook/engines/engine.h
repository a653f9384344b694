/* What the engine that made a container calls it. No engine is asked: it holds its locks while a hook runs.
 */
#pragma once

#include "common/state.h"
#include "lib/text/warnings.h"

typedef void name_visitor(const char *id, const char *name, void *userdata);

/* Visits the containers that are described in a folder. It leaves out what it cannot read. */
typedef void engine_lister(const char *folder, name_visitor *visit, void *userdata);

/* Each is NULL where the engine gives none. A zeroed struct is empty. */
struct identity {
    char *name;
    char *image;
    char *image_id;
    char *pod_name;
    char *pod_namespace;
    char *pod_container; /* its name in the pod's spec, or PROTOCOL_POD_SANDBOX */
    char *sandbox_id;    /* of its pod */

    /* For an engine that can rename: the folder in which it then replaces a file. */
    char *names_folder;
    engine_lister *list_names;
};

void identity_release(struct identity *identity);

void engine_identify(const struct state *state, uint64_t deadline, struct identity *identity,
                     struct warnings *warnings);

/* One for each engine. False, with `identity` untouched, if the container is not that engine's. */
typedef bool engine(const struct state *state, uint64_t deadline, struct identity *identity,
                    struct warnings *warnings);
engine podman_identify, containerd_identify, crio_identify, docker_identify;

/* Whether it has the annotation of CRI-O that no image or pod can forge, as they do not know the id. */
bool crio_is_proven(const struct state *state);

/* Looks a container up in the text of podman's containers.json. -ENOENT if it is not there. */
int podman_parse_store(const char *text, size_t length, const char *id, struct identity *identity,
                       struct error *error);

/* Fills `identity` only if it succeeds. */
typedef int engine_reader(const char *folder, const char *id, struct identity *identity, struct error *error);

/* Calls `reader` on a thread, for half of the time that is left. -ETIME if that was too little. */
int engine_read_files(engine_reader *reader, const char *folder, const char *id, uint64_t deadline,
                      struct identity *identity, struct error *error);

/* For the engines. Each gives a string to free, or NULL if there is nothing usable. */
char *identity_text(const char *text);
char *identity_image_id(const char *text);

/* Names it as the sandbox of its pod, if it has one. */
void identity_name_sandbox(struct identity *identity);
