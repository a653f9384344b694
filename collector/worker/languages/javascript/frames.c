/* Names a frame by the texts that the walker copied. */
#include "lib/base/cleanup.h"
#include "lib/base/cursor.h"
#include "lib/base/text.h"
#include "worker/languages/characters.h"
#include "worker/languages/javascript/javascript.h"
#include "worker/languages/javascript/lines.h"

static struct buffer take_text(struct cursor *texts, size_t size)
{
    struct buffer text = { 0 };
    const void *bytes = cursor_bytes(texts, size);
    struct cursor parts = cursor_make(bytes, bytes ? size : 0);
    while (parts.left > 0 && !parts.failed) {
        size_t length = cursor_unsigned(&parts, 1), width = cursor_unsigned(&parts, 1);
        const void *characters = cursor_array(&parts, length, MAX(width, 1U));
        if (characters)
            characters_add(&text, characters, length * width, width);
    }
    return text;
}

void javascript_name(const struct interpreter *interpreter, struct naming *naming, struct span key)
{
    struct javascript_frame frame = { 0 };
    memcpy(&frame, key.bytes, MIN(key.size, sizeof frame));
    if (!frame.is_named) {
        naming_add(naming, (struct named_frame){ .is_inlined = frame.is_inlined });
        return;
    }

    struct cursor texts = cursor_make(frame.texts, sizeof frame.texts);
    AUTO_BUFFER struct buffer file = take_text(&texts, frame.file_size),
                              name = take_text(&texts, frame.name_size);
    if (frame.is_long)
        buffer_add_text(&name, "…");

    /* A function without a script is one of V8's builtins. An ES module's name is a URL. */
    bool is_runtime = !frame.script || text_after(buffer_text(&file), "node:");
    naming_add(naming, (struct named_frame){ name.length > 0 ? name.data : "(anonymous)",
                                             text_after(buffer_text(&file), "file://") ?: file.data,
                                             javascript_line_of(interpreter, naming, &frame),
                                             is_runtime ? ROLE_RUNTIME : ROLE_PLAIN, frame.is_inlined });
}
