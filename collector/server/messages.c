#include "server/messages.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/kernel/cgroup.h"
#include "lib/kernel/pidfd.h"
#include "lib/kernel/steady_clock.h"
#include "lib/model/naming.h"
#include "server/annotations.h"
#include "server/delegation.h"

#define SHA256_DIGITS 64

static const struct {
    const char *key;
    json_type type;
} optional_members[] = {
    { "pid", json_type_int },
    { "name", json_type_string },
    { "image", json_type_string },
    { "image_id", json_type_string },
    { "pod", json_type_object },
    { "cgroup_path", json_type_string },
    { "namespaces", json_type_object },
    { "annotations", json_type_object },
    { "warnings", json_type_array },
    { "problem", json_type_string },
    { "awaits_exec", json_type_boolean },
    { "restored", json_type_boolean },
    { "sandboxed", json_type_boolean },
    { "recheck", json_type_boolean },
};

static int check_types(json_object *body, struct error *error)
{
    for (size_t i = 0; i < ARRAY_SIZE(optional_members); i++) {
        json_object *member = json_object_object_get(body, optional_members[i].key);
        if (member && !json_object_is_type(member, optional_members[i].type))
            return FAIL(error, -EBADMSG, "the request's '%s' must be of the type %s", optional_members[i].key,
                        json_type_to_name(optional_members[i].type));
    }
    return 0;
}

/* NULL if it is absent or empty. */
static char *optional_text(json_object *object, const char *key, size_t limit, const char *setting,
                           struct run *run)
{
    json_object *member = json_member(object, key, json_type_string);
    return json_object_get_string_len(member) > 0 ? limited_text(member, limit, key, setting, &run->warnings)
                                                  : NULL;
}

static int read_namespaces(json_object *namespaces, struct container *container, struct error *error)
{
    if (!namespaces)
        return 0;
    if (json_object_object_length(namespaces) > PROTOCOL_NAMESPACES_MAX)
        return FAIL(error, -EBADMSG, "a container has at most %d namespaces", PROTOCOL_NAMESPACES_MAX);

    json_object_object_foreach(namespaces, kind, value) {
        struct namespace_pair pair = { 0 };
        size_t length = strspn(kind, "abcdefghijklmnopqrstuvwxyz_");
        if (length == 0 || length > NAMESPACE_KIND_MAX || kind[length] ||
            !json_unsigned(value, "dev", &pair.device) || !json_unsigned(value, "inode", &pair.inode))
            return FAIL(error, -EBADMSG,
                        "the namespace '%.32s' needs a name such as net, a 'dev' and an 'inode'", kind);
        memcpy(pair.kind, kind, length);
        *ARRAY_APPEND(container->namespaces, container->namespace_count) = pair;
    }
    return 0;
}

static int check_cgroup(struct registration *registration, struct error *error)
{
    struct container *container = registration->run->container;
    int r = container->uid == 0 ? 0 : delegation_check(registration, error);
    if (r < 0)
        return r;
    if (cgroup_version(registration->cgroup_fd) < 0)
        return FAIL(error, -ENOTDIR, "its descriptor is not a cgroup's directory");
    r = cgroup_id(registration->cgroup_fd, &container->cgroup_id);
    if (r < 0)
        return FAIL(error, r, "its cgroup's id cannot be read: %m");
    if (cgroup_id_is_root(container->cgroup_id) && registration->run->origin == ORIGIN_ADD)
        return FAIL(error, -EINVAL, "the root cgroup holds the whole machine: name a cgroup below it");
    if (cgroup_id_is_root(container->cgroup_id))
        return FAIL(error, -EINVAL,
                    "it has no cgroup of its own: the root cgroup holds the whole machine. Run it with "
                    "cgroups enabled");
    return 0;
}

static int read_cgroup(struct request *request, struct registration *registration, struct error *error)
{
    int fd = registration->cgroup_fd = request_take_descriptor(request, "cgroup");
    if (fd < 0 && registration->problem)
        return 0;
    if (fd < 0)
        return FAIL(error, -EBADMSG, "the request carries no descriptor named 'cgroup'");

    struct error problem;
    if (check_cgroup(registration, &problem) < 0 && !registration->problem)
        registration->problem = text_valid_copy(problem.text, strlen(problem.text), WARNING_LENGTH_MAX);
    return 0;
}

static int read_common(struct request *request, const char *id_key, struct registration *registration,
                       struct error *error)
{
    json_object *body = request->body;
    struct run *run = registration->run = NEW(struct run);
    struct container *container = run->container = NEW(struct container);

    int r = check_types(body, error) ?: request_text(request, id_key, PROTOCOL_ID_MAX, &container->id, error);
    if (r < 0)
        return r;

    if (text_after(container->id, OWNER_PREFIX))
        return FAIL(error, -EBADMSG, "an id cannot start with '" OWNER_PREFIX "', which selects an owner");

    json_object *pod = json_member(body, "pod", json_type_object);
    size_t name_max = request->limits.name ?: PROTOCOL_NAME_MAX;
    registration->limits = request->limits;
    run->started = clock_wall();
    run->steady_started = steady_clock_stamp();
    container->uid = request->caller.uid;
    container->name = optional_text(body, "name", name_max, NAME_SETTING, run) ?: must_strdup(container->id);
    container->image = optional_text(body, "image", 2 * name_max, NAME_SETTING, run) ?: must_strdup("");
    container->image_id = optional_text(body, "image_id", PROTOCOL_IMAGE_MAX, NULL, run);
    container->pod_name = optional_text(pod, "name", name_max, NAME_SETTING, run);
    container->pod_namespace = optional_text(pod, "namespace", name_max, NAME_SETTING, run);
    container->pod_container = optional_text(pod, "container", name_max, NAME_SETTING, run);
    container->cgroup_path =
        optional_text(body, "cgroup_path", PROTOCOL_PATH_MAX, NULL, run) ?: must_strdup("");
    registration->problem = optional_text(body, "problem", WARNING_LENGTH_MAX, NULL, run);

    json_object *warnings = json_member(body, "warnings", json_type_array);
    for (size_t i = 0; i < MIN(json_length(warnings), WARNINGS_MAX); i++)
        warnings_add(&run->warnings, "%s",
                     json_object_get_string(json_object_array_get_idx(warnings, i)) ?: "");
    annotations_apply(json_member(body, "annotations", json_type_object), registration);
    return 0;
}

/* For a container that is already running. */
static void read_start(json_object *body, struct run *run)
{
    uint64_t age = 0, since_boot;
    double started;
    if (json_number(body, "started", &started) && started >= 1 && started < clock_seconds(run->started)) {
        age = run->started - (uint64_t)(started * (double)SECOND);
        run->started -= age;
    }
    if (json_unsigned(body, "start_since_boot", &since_boot) && since_boot <= clock_read(CLOCK_BOOTTIME))
        run->steady_started = steady_clock_anchor().boot + since_boot;
    else
        run->steady_started -= MIN(run->steady_started, age);
}

static int read_command(json_object *body, struct registration *registration, struct error *error)
{
    json_object *command = json_object_object_get(body, "command");
    if (!command)
        return 0;
    const char *program = json_string(command, "program"), *hash = json_string(command, "sha256") ?: "";
    if (!program || strlen(hash) != SHA256_DIGITS)
        return FAIL(error, -EBADMSG, "the request's 'command' needs a 'program', and a 'sha256' of %d digits",
                    SHA256_DIGITS);
    registration->run->command.program = text_valid_copy(program, strlen(program), COMMAND_PROGRAM_MAX);
    registration->command_hash = must_strdup(hash);
    return 0;
}

int message_read_register(struct request *request, struct registration *registration, struct error *error)
{
    json_object *body = request->body;
    int r = read_common(request, "id", registration, error);
    if (r < 0)
        return r;

    struct run *run = registration->run;
    const char *origin = json_string(body, "origin") ?: "";
    run->origin = text_equal(origin, run_origin_names[ORIGIN_ADOPT]) ? ORIGIN_ADOPT : ORIGIN_PRESTART;
    if (!text_equal(origin, run_origin_names[run->origin]))
        return FAIL(error, -EBADMSG, "the request's 'origin' must be prestart or adopt");

    uint64_t pid = 0;
    if (json_member(body, "pid", json_type_int) && (!json_unsigned(body, "pid", &pid) || pid > INT_MAX))
        return FAIL(error, -EBADMSG, "the request's 'pid' is not a process's id");
    run->container->pid = (pid_t)pid;

    registration->awaits_exec = run->origin == ORIGIN_PRESTART && json_boolean(body, "awaits_exec");
    registration->is_recheck = run->origin == ORIGIN_ADOPT && json_boolean(body, "recheck");
    if (json_boolean(body, "restored"))
        run_mark(run, QUALITY_LATE_START);
    if (json_boolean(body, "sandboxed"))
        run_mark(run, QUALITY_SANDBOXED);

    read_start(body, run);

    registration->root_fd = request_take_descriptor(request, "root");
    if (registration->root_fd >= 0 && !file_is_folder(registration->root_fd))
        return FAIL(error, -EBADMSG, "the descriptor named 'root' is not a folder");
    registration->pidfd = request_take_descriptor(request, "pidfd");
    if (registration->pidfd >= 0 && !pidfd_is_valid(registration->pidfd))
        return FAIL(error, -EBADMSG, "the descriptor named 'pidfd' is not a pidfd");
    return read_namespaces(json_member(body, "namespaces", json_type_object), run->container, error)
               ?: read_command(body, registration, error) ?: read_cgroup(request, registration, error);
}

int message_read_add(struct request *request, struct registration *registration, struct error *error)
{
    int r = read_common(request, "name", registration, error);
    if (r == 0)
        registration->run->origin = ORIGIN_ADD;
    return r ?: read_cgroup(request, registration, error);
}
