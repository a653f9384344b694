/* Names a frame by the texts that the walker copied. Only its line needs the process. */
#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/languages/python.h"
#include "worker/languages/characters.h"
#include "worker/languages/python/lines.h"
#include "worker/languages/python/python.h"

#define LINES_BYTES_MAX (4 * MIB)

/* The object may have been freed since the sample, so it must still look as it did then. */
static uint32_t find_line(const struct python_layout *layout, int memory, const struct python_frame *frame)
{
    size_t start = layout->bytes_data, size = frame->lines_size;
    if (!frame->lines || size > LINES_BYTES_MAX || MAX(layout->object_type, layout->bytes_size) + 8UL > start)
        return 0;
    if (size <= PYTHON_LINES_START)
        return python_line_of(layout->minor, frame->lines_start, size, frame->first_line, frame->instruction);

    AUTO_FREE char *object = must_realloc(NULL, start + size, 1);
    if (!memory_read(memory, frame->lines, object, start + size) ||
        memcmp(object + layout->object_type, &frame->lines_type, sizeof frame->lines_type) != 0 ||
        memcmp(object + layout->bytes_size, &frame->lines_size, sizeof frame->lines_size) != 0 ||
        memcmp(object + start, frame->lines_start, PYTHON_LINES_START) != 0)
        return 0;
    return python_line_of(layout->minor, object + start, size, frame->first_line, frame->instruction);
}

void python_name(const struct interpreter *interpreter, struct naming *naming, struct span key)
{
    struct python_layout layout;
    struct python_frame frame = { 0 };
    memcpy(&layout, interpreter->layout.details, sizeof layout);
    memcpy(&frame, key.bytes, MIN(key.size, sizeof frame));
    size_t name_size = MIN(frame.name_size, PYTHON_TEXT_MAX),
           file_size = MIN(frame.file_size, PYTHON_TEXT_MAX);

    AUTO_BUFFER struct buffer name = { 0 }, file = { 0 };
    characters_add(&name, frame.texts, name_size, frame.name_width);
    characters_add(&file, frame.texts + name_size, file_size, frame.file_width);
    if (name_size == PYTHON_TEXT_MAX)
        buffer_add_text(&name, "…");

    /* From 3.13 a constructor runs under a frame that only checks its result. */
    if (text_equal(buffer_text(&name), "__init__") && text_equal(buffer_text(&file), "__init__"))
        return;
    naming_add(naming, (struct named_frame){
                           name.data, file.data, find_line(&layout, naming->memory, &frame),
                           text_after(buffer_text(&file), "<frozen ") ? ROLE_RUNTIME : ROLE_PLAIN, false });
}
