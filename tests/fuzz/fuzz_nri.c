/* What a runtime sends to ociperf-nri. */
#include "nri/session.h"
#include "support/fuzz.h"

/* In a Response, the first field is the status. */
#define STATUS_TAG 0x0a

static int converse(const char *bytes, size_t size, size_t step, struct session *session)
{
    *session = (struct session){ .hook = { "/opt/hook", "/run/socket" }, .has_hook = true };
    session_begin(session);
    for (size_t at = 0; at < size; at += step) {
        struct error error = { "" };
        buffer_add(&session->reader.input, bytes + at, MIN(step, size - at));
        if (!succeeded(session_answer(session, &error), &error))
            return -1;
    }
    return 0;
}

bool fuzz_input(const char *bytes, size_t size)
{
    /* How the bytes arrive makes no difference. */
    AUTO_SESSION struct session whole, in_pieces;
    int r = converse(bytes, size, size, &whole);
    CHECK(converse(bytes, size, 7, &in_pieces) == r);
    CHECK(whole.output.length == in_pieces.output.length);
    CHECK(memcmp(whole.output.data, in_pieces.output.data, whole.output.length) == 0);
    if (whole.is_registered)
        json_object_put(checked_json(&whole.pods));

    /* The answers are whole, and none is an error. */
    struct ttrpc_reader reader = { 0 };
    struct ttrpc_message message;
    struct error error;
    buffer_add(&reader.input, whole.output.data, whole.output.length);
    while (ttrpc_read(&reader, &message, &error) > 0) {
        CHECK(message.type == TTRPC_REQUEST || buffer_text(&message.body)[0] != STATUS_TAG);
        buffer_release(&message.body);
    }
    CHECK(reader.input.length == 0 && reader.connections[0].length == 0);
    ttrpc_reader_release(&reader);
    return r == 0;
}
