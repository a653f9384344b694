#include "requests.h"

#include "container/annotations.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/protocol/client.h"
#include "lib/text/json_output.h"

static bool is_among(const struct warnings *warnings, const char *text)
{
    for (size_t i = 0; i < warnings->count; i++)
        if (text_equal(warnings->texts[i], text))
            return true;
    return false;
}

static void log_answered_warnings(const char *id, json_object *done, const struct warnings *logged)
{
    json_object *warnings = json_member(done, "warnings", json_type_array);
    for (size_t i = 0; i < MIN(json_length(warnings), WARNINGS_MAX); i++) {
        const char *text = json_object_get_string(json_object_array_get_idx(warnings, i));
        if (text && !is_among(logged, text))
            log_warning("container %s: %s", id, text);
    }
}

static bool asks_to_retry(const char *line)
{
    struct error error;
    AUTO_JSON json_object *answer = NULL;
    json_parse(line, strlen(line), json_type_object, &answer, &error);
    return json_boolean(answer, "retry");
}

static int ask(const char *socket_path, const struct buffer *request, const int *fds, size_t fd_count,
               uint64_t deadline, json_object **ret_done, struct error *error)
{
    AUTO(client) *client = NULL;
    int r = client_ask(socket_path, request, fds, fd_count, deadline, &client, error);
    if (r < 0)
        return r;

    while ((r = client_next(client, deadline, ret_done, error)) > 0) {
        json_object_put(MOVE(*ret_done));
        if (clock_monotonic() >= deadline)
            return FAIL(error, -ETIMEDOUT, "the collector at %s did not end its answer in time", socket_path);
    }
    return r == -EREMOTEIO && asks_to_retry(client_line(client)) ? -EBUSY : r;
}

static void put_if_known(struct buffer *out, const char *key, const char *text)
{
    if (text)
        json_put_string(out, key, text);
}

static void put_identity(struct buffer *out, const struct identity *identity)
{
    put_if_known(out, "name", identity->name);
    put_if_known(out, "image", identity->image);
    put_if_known(out, "image_id", identity->image_id);
    if (!identity->pod_name)
        return;
    json_open_object(out, "pod");
    json_put_string(out, "name", identity->pod_name);
    json_put_string(out, "namespace", identity->pod_namespace ?: "");
    put_if_known(out, "container", identity->pod_container);
    json_close_object(out);
}

static void put_command(struct buffer *out, const struct container_command *command)
{
    if (!command->program)
        return;
    json_open_object(out, "command");
    json_put_string(out, "program", command->program);
    json_put_string(out, "sha256", command->sha256);
    json_close_object(out);
}

static void put_namespaces(struct buffer *out, const struct namespaces *namespaces)
{
    json_open_object(out, "namespaces");
    for (size_t i = 0; i < namespaces->count; i++) {
        json_open_object(out, namespaces->pairs[i].kind);
        json_put_unsigned(out, "dev", namespaces->device);
        json_put_unsigned(out, "inode", namespaces->pairs[i].inode);
        json_close_object(out);
    }
    json_close_object(out);
}

static size_t put_descriptors(struct buffer *out, const struct container *container, int *fds)
{
    size_t count = 0;
    json_open_array(out, "descriptors");
    if (container->cgroup_fd >= 0) {
        json_put_string(out, NULL, "cgroup");
        fds[count++] = container->cgroup_fd;
    }
    if (container->pidfd >= 0) {
        json_put_string(out, NULL, "pidfd");
        fds[count++] = container->pidfd;
    }
    if (container->root_fd >= 0) {
        json_put_string(out, NULL, "root");
        fds[count++] = container->root_fd;
    }
    json_close_array(out);
    return count;
}

int request_register(const char *socket_path, enum origin origin, const struct state *state,
                     struct container *container, uint64_t deadline, struct error *error)
{
    AUTO_BUFFER struct buffer request = { 0 };
    int fds[PROTOCOL_DESCRIPTORS_MAX];

    protocol_open_request(&request, "register");
    json_put_string(&request, "origin", origin == ORIGIN_PRESTART ? "prestart" : "adopt");
    if (origin == ORIGIN_RECHECK)
        json_put_boolean(&request, "recheck", true);
    json_put_string(&request, "id", container->id);
    if (state->pid > 0)
        json_put_unsigned(&request, "pid", (uint64_t)state->pid);
    if (origin != ORIGIN_PRESTART) {
        json_put_fixed(&request, "started", task_start_time(state->start_ticks) / MILLISECOND, 3);
        json_put_unsigned(&request, "start_since_boot", task_start_since_boot(state->start_ticks));
    }
    put_command(&request, &container->command);
    if (container->awaits_exec)
        json_put_boolean(&request, "awaits_exec", true);
    if (container->is_restored)
        json_put_boolean(&request, "restored", true);
    if (container->is_sandboxed)
        json_put_boolean(&request, "sandboxed", true);
    put_identity(&request, &container->identity);
    put_if_known(&request, "cgroup_path", container->cgroup_path);
    put_namespaces(&request, &container->namespaces);
    annotations_put_json(state->annotations, &request, &container->warnings);
    warnings_put_json(&container->warnings, &request);
    put_if_known(&request, "problem", container->problem);
    size_t fd_count = put_descriptors(&request, container, fds);
    json_close_line(&request);

    for (size_t i = 0; origin != ORIGIN_RECHECK && i < container->warnings.count; i++)
        log_warning("container %s: %s", state->id, container->warnings.texts[i]);

    AUTO_JSON json_object *done = NULL;
    int r = ask(socket_path, &request, fds, fd_count, deadline, &done, error);
    if (origin == ORIGIN_RECHECK)
        return r;
    log_answered_warnings(state->id, done, &container->warnings);

    /* The problem is to be heard of even where the collector did not repeat it. */
    bool ignored = text_equal(json_string(done, "result") ?: "", "ignored");
    if (container->problem && r != -EREMOTEIO && !ignored)
        log_warning("container %s: %s", state->id, container->problem);
    return r;
}

int request_finish(const char *socket_path, const char *id, uint64_t deadline, struct error *error)
{
    AUTO_BUFFER struct buffer request = { 0 };
    protocol_open_request(&request, "finish");
    json_put_string(&request, "id", id);
    json_close_line(&request);

    AUTO_JSON json_object *done = NULL;
    int r = ask(socket_path, &request, NULL, 0, deadline, &done, error);
    log_answered_warnings(id, done, &(struct warnings){ 0 });
    return r;
}
