#include "common/state.h"

#include "common/deadline.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/protocol/protocol.h"

#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

/* A usual state fits in the first read, without growing the heap. */
#define READ_SIZE_MIN (4 * KIB)
#define READ_SIZE_MAX (64 * KIB)

void state_release(struct state *state)
{
    free(state->id);
    free(state->bundle);
    free(state->rootfs);
    free(state->cgroup);
    json_object_put(state->annotations);
    *state = (struct state){ 0 };
}

int state_set_id(struct state *state, const char *id, size_t length, struct error *error)
{
    if (!id || length == 0)
        return FAIL(error, -EBADMSG, "it has no \"id\" string");
    if (length > PROTOCOL_ID_MAX)
        return FAIL(error, -EBADMSG, "its id is longer than the limit of %d bytes", PROTOCOL_ID_MAX);
    if (memchr(id, '\0', length))
        return FAIL(error, -EBADMSG, "its id has a NUL in it");
    state->id = must_strndup(id, length);
    return 0;
}

pid_t state_member_pid(json_object *object, const char *key)
{
    uint64_t pid;
    return json_unsigned(object, key, &pid) && pid <= INT_MAX ? (pid_t)pid : 0;
}

char *state_member_copy(json_object *object, const char *key)
{
    const char *text = json_string(object, key);
    return text && *text ? must_strdup(text) : NULL;
}

int state_parse(const char *text, size_t length, struct state *ret, struct error *error)
{
    if (length > STATE_SIZE_MAX)
        return FAIL(error, -EFBIG, "it is larger than the limit of %zu bytes", STATE_SIZE_MAX);
    AUTO_JSON json_object *object = NULL;
    int r = json_parse(text, length, json_type_object, &object, error);
    if (r < 0)
        return r;

    struct state state = { 0 };
    json_object *id = json_member(object, "id", json_type_string);
    r = state_set_id(&state, json_object_get_string(id), (size_t)json_object_get_string_len(id), error);
    if (r < 0)
        return r;
    state.pid = state_member_pid(object, "pid");
    state.bundle = state_member_copy(object, "bundle");
    state.rootfs = state_member_copy(object, "root"); /* crun's addition */
    state.annotations = json_object_get(json_member(object, "annotations", json_type_object));
    *ret = state;
    return 0;
}

/* Keeps one byte more than the limit, so that the parser sees that it was passed. */
static int read_to_end(int fd, uint64_t deadline, struct buffer *text)
{
    do {
        int r = file_wait(fd, POLLIN, deadline);
        if (r < 0)
            return r;
        size_t room = MIN(MAX(text->length, READ_SIZE_MIN), READ_SIZE_MAX);
        ssize_t size = read(fd, buffer_reserve(text, room), room);
        if (size == 0)
            return 0;
        if (size < 0 && errno != EINTR && errno != EAGAIN)
            return -errno;
        buffer_commit(text, MIN((size_t)MAX(size, 0), STATE_SIZE_MAX + 1 - text->length));
    } while (clock_monotonic() < deadline);
    return -ETIMEDOUT;
}

int state_read(int fd, uint64_t deadline, struct state *ret, struct error *error)
{
    AUTO_BUFFER struct buffer text = { 0 };

    /* A whole state on an input that stays open is still of use, while there is time left to send it. */
    int r = read_to_end(fd, deadline_halfway(deadline), &text);
    if (r == -ETIMEDOUT && state_parse(buffer_text(&text), text.length, ret, error) == 0)
        return 0;
    if (r == -ETIMEDOUT)
        r = read_to_end(fd, deadline, &text);

    if (r == -ETIMEDOUT && text.length <= STATE_SIZE_MAX)
        return FAIL(error, r, "it did not arrive in time");
    if (r < 0 && r != -ETIMEDOUT)
        return FAIL(error, r, "it cannot be read: %m");
    return state_parse(buffer_text(&text), text.length, ret, error);
}
