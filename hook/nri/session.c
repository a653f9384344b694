/*
 * A runtime goes on without a plugin that hangs or disconnects, but an answer with an error fails the
 * container. So no answer has one, whatever the request was.
 */
#include "nri/session.h"

#include "container/pod_annotations.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/protocol/protocol.h"
#include "lib/text/json_output.h"
#include "nri.pb-c.h"

#include <strings.h>

#define RUNTIME_SERVICE "nri.pkg.api.v1alpha1.Runtime"

/* Plugins are called in the order of their indexes. The last one sees what all others have set. */
#define PLUGIN_NAME "ociperf"
#define PLUGIN_INDEX "99"

/* Twice what Kubernetes allows a pod, and half of what the runtime can queue of an answer. */
#define POD_ANNOTATIONS_MAX (512 * KIB)

enum event {
    EVENT_CREATE_CONTAINER = 4,
    EVENT_POST_CREATE_CONTAINER = 5,
    EVENT_REMOVE_CONTAINER = 11
};
#define EVENT_BIT(event) (1 << ((event)-1))

static void free_message(void *pointer)
{
    protobuf_c_message_free_unpacked(*(void **)pointer, NULL);
}
#define AUTO_MESSAGE __attribute__((cleanup(free_message)))

static ProtobufCBinaryData bytes_of(const struct buffer *buffer)
{
    return (ProtobufCBinaryData){ buffer->length, (uint8_t *)buffer->data };
}

static void *unpack(const ProtobufCMessageDescriptor *type, ProtobufCBinaryData bytes)
{
    return protobuf_c_message_unpack(type, NULL, bytes.len, bytes.data);
}

static void pack(const ProtobufCMessage *message, struct buffer *out)
{
    char *room = buffer_reserve(out, protobuf_c_message_get_packed_size(message));
    buffer_commit(out, protobuf_c_message_pack(message, (uint8_t *)room));
}

static void send_message(struct session *session, struct ttrpc_message header, const ProtobufCMessage *body)
{
    pack(body, &header.body);
    ttrpc_write(&header, &session->output);
    buffer_release(&header.body);
}

void session_begin(struct session *session)
{
    AUTO_BUFFER struct buffer payload = { 0 };
    Nri__Registration registration = NRI__REGISTRATION__INIT;
    registration.name = (char *)PLUGIN_NAME;
    registration.index = (char *)PLUGIN_INDEX;
    pack(&registration.base, &payload);

    Nri__Request request = NRI__REQUEST__INIT;
    request.service = (char *)RUNTIME_SERVICE;
    request.method = (char *)"RegisterPlugin";
    request.payload = bytes_of(&payload);
    send_message(session, (struct ttrpc_message){ TTRPC_RUNTIME, .stream = 1, TTRPC_REQUEST }, &request.base);
    json_open_object(&session->pods, NULL);
}

void session_release(struct session *session)
{
    ttrpc_reader_release(&session->reader);
    buffer_release(&session->output);
    buffer_release(&session->pods);
    verdicts_release(&session->verdicts);
    free(session->runtime);
}

static void configure(struct session *session, ProtobufCBinaryData payload, struct buffer *answer)
{
    AUTO_MESSAGE Nri__ConfigureRequest *request = unpack(&nri__configure_request__descriptor, payload);
    if (request && !session->runtime)
        session->runtime = must_format("%.64s %.64s", request->runtime, request->version);

    Nri__ConfigureResponse response = NRI__CONFIGURE_RESPONSE__INIT;
    response.events = EVENT_BIT(EVENT_CREATE_CONTAINER) | EVENT_BIT(EVENT_POST_CREATE_CONTAINER) |
                      EVENT_BIT(EVENT_REMOVE_CONTAINER);
    pack(&response.base, answer);
}

/* The runtime fails a container for an answer whose text is not UTF-8. */
static bool is_utf8(const char *bytes, size_t length)
{
    uint32_t character;
    for (size_t at = 0, step; at < length; at += step)
        if ((step = text_decode(bytes + at, length - at, &character)) == 0)
            return false;
    return true;
}

static bool has_key(const Nri__Container *container, const char *key)
{
    for (size_t i = 0; container && i < container->n_annotations; i++)
        if (text_equal(container->annotations[i]->key, key))
            return true;
    return false;
}

/* The pod's io.ociperf.* that `container` lacks: two plugins that set one key would fail the container. */
static Nri__Annotation **choose_annotations(const Nri__Pod *pod, const Nri__Container *container,
                                            size_t *ret_count)
{
    Nri__Annotation **chosen = NULL;
    size_t room = POD_ANNOTATIONS_MAX;
    *ret_count = 0;
    for (size_t i = 0; pod && i < pod->n_annotations; i++) {
        Nri__Annotation *each = pod->annotations[i];
        size_t size = nri__annotation__get_packed_size(each);
        if (strncasecmp(each->key, PROTOCOL_ANNOTATION_PREFIX, strlen(PROTOCOL_ANNOTATION_PREFIX)) != 0 ||
            size > room || !is_utf8(each->key, strlen(each->key)) ||
            !is_utf8((const char *)each->value.data, each->value.len) || has_key(container, each->key))
            continue;
        room -= size;
        *ARRAY_APPEND(chosen, *ret_count) = each;
    }
    return chosen;
}

static void note_pod(struct buffer *pods, const Nri__Pod *pod)
{
    size_t count, before = pods->length;
    AUTO_FREE Nri__Annotation **chosen = choose_annotations(pod, NULL, &count);
    if (!chosen)
        return;

    json_open_object(pods, pod->id);
    for (size_t i = 0; i < count; i++)
        json_put_bytes(pods, chosen[i]->key, (const char *)chosen[i]->value.data ?: "", chosen[i]->value.len);
    json_close_object(pods);
    if (pods->length + strlen("}\n") > POD_ANNOTATIONS_FILE_MAX) {
        buffer_truncate(pods, before);
        log_warning("pod %.64s is adopted without its annotations: all pods' may take %zu bytes", pod->id,
                    POD_ANNOTATIONS_FILE_MAX);
    }
}

/* A node with many pods sends them in parts. */
static void synchronize(struct session *session, ProtobufCBinaryData payload, struct buffer *answer)
{
    AUTO_MESSAGE Nri__SynchronizeRequest *request = unpack(&nri__synchronize_request__descriptor, payload);
    Nri__SynchronizeResponse response = NRI__SYNCHRONIZE_RESPONSE__INIT;
    response.more = request && request->more;
    pack(&response.base, answer);
    if (session->is_registered)
        return;

    for (size_t i = 0; request && i < request->n_pods; i++)
        note_pod(&session->pods, request->pods[i]);
    session->is_registered = !response.more;
    if (session->is_registered)
        json_close_line(&session->pods);
}

/* It has no timeout: a runtime kills the container when that passes. The hook keeps its own deadline. */
struct stage_hook {
    Nri__Hook message;
    const char *arguments[6];
};

static Nri__Hook *describe_hook(const struct session *session, const char *stage, struct stage_hook *hook)
{
    *hook = (struct stage_hook){
        NRI__HOOK__INIT,
        { HOOK_PROGRAM, stage, "--socket", session->hook.socket, "--timeout", session->hook_timeout },
    };
    hook->message.path = (char *)session->hook.program;
    hook->message.args = (char **)hook->arguments;
    hook->message.n_args = ARRAY_SIZE(hook->arguments) - (session->hook_timeout ? 0 : 2);
    return &hook->message;
}

static void create_container(struct session *session, ProtobufCBinaryData payload, struct buffer *answer)
{
    AUTO_MESSAGE Nri__ContainerRequest *request = unpack(&nri__container_request__descriptor, payload);
    if (!request || !request->container) {
        log_warning("a container gets no hooks: the runtime's request is malformed");
        return;
    }

    /* A container without the hooks is adopted, and wants its annotations as well. */
    Nri__Adjustment adjustment = NRI__ADJUSTMENT__INIT;
    AUTO_FREE Nri__Annotation **annotations =
        choose_annotations(request->pod, request->container, &adjustment.n_annotations);
    adjustment.annotations = annotations;

    struct stage_hook prestart, poststop;
    Nri__Hooks hooks = NRI__HOOKS__INIT;
    if (session->has_hook && !verdicts_reject_hooks(&session->verdicts)) {
        hooks.prestart = describe_hook(session, "prestart", &prestart);
        hooks.poststop = describe_hook(session, "poststop", &poststop);
        adjustment.hooks = &hooks;
        verdicts_await(&session->verdicts, request->container->id);
    }

    Nri__CreateResponse response = NRI__CREATE_RESPONSE__INIT;
    response.adjustment = &adjustment;
    pack(&response.base, answer);
}

static void notice(struct session *session, int event, const Nri__Container *container)
{
    if (container && (event == EVENT_POST_CREATE_CONTAINER || event == EVENT_REMOVE_CONTAINER))
        verdicts_note(&session->verdicts, container->id, event == EVENT_POST_CREATE_CONTAINER);
}

/* Newer runtimes have a method for each event, and older ones StateChange for all. */
static void notice_event(struct session *session, enum event event, ProtobufCBinaryData payload)
{
    AUTO_MESSAGE Nri__ContainerRequest *request = unpack(&nri__container_request__descriptor, payload);
    if (request)
        notice(session, event, request->container);
}

static void notice_change(struct session *session, ProtobufCBinaryData payload)
{
    AUTO_MESSAGE Nri__StateChange *change = unpack(&nri__state_change__descriptor, payload);
    if (change)
        notice(session, change->event, change->container);
}

static int answer_request(struct session *session, const struct ttrpc_message *message, struct error *error)
{
    AUTO_MESSAGE Nri__Request *request = unpack(&nri__request__descriptor, bytes_of(&message->body));
    if (!request)
        return FAIL(error, -EBADMSG, "a request is malformed");

    /* To any other method, an empty answer means that the plugin changes nothing. */
    AUTO_BUFFER struct buffer answer = { 0 };
    if (text_equal(request->method, "Configure"))
        configure(session, request->payload, &answer);
    else if (text_equal(request->method, "Synchronize"))
        synchronize(session, request->payload, &answer);
    else if (text_equal(request->method, "CreateContainer"))
        create_container(session, request->payload, &answer);
    else if (text_equal(request->method, "PostCreateContainer"))
        notice_event(session, EVENT_POST_CREATE_CONTAINER, request->payload);
    else if (text_equal(request->method, "RemoveContainer"))
        notice_event(session, EVENT_REMOVE_CONTAINER, request->payload);
    else if (text_equal(request->method, "StateChange"))
        notice_change(session, request->payload);

    Nri__Response response = NRI__RESPONSE__INIT;
    response.payload = bytes_of(&answer);
    send_message(session, (struct ttrpc_message){ TTRPC_PLUGIN, .stream = message->stream, TTRPC_RESPONSE },
                 &response.base);
    return 0;
}

static int check_registration(const struct ttrpc_message *message, struct error *error)
{
    AUTO_MESSAGE Nri__Response *response = unpack(&nri__response__descriptor, bytes_of(&message->body));
    if (!response)
        return FAIL(error, -EBADMSG, "the answer to the registration is malformed");
    if (response->status && response->status->code != 0)
        return FAIL(error, -EPERM, "the registration is refused: %.256s", response->status->message);
    return 0;
}

int session_answer(struct session *session, struct error *error)
{
    struct ttrpc_message message;
    int r;
    while ((r = ttrpc_read(&session->reader, &message, error)) > 0) {
        if (message.connection == TTRPC_PLUGIN && message.type == TTRPC_REQUEST)
            r = answer_request(session, &message, error);
        else if (message.connection == TTRPC_RUNTIME && message.type == TTRPC_RESPONSE)
            r = check_registration(&message, error);
        buffer_release(&message.body);
        if (r < 0)
            break;
    }
    return r;
}
