#include "worker/symbolizer/source_frames.h"

#include "worker/names/readable_name.h"

void source_frames_add(struct buffer *frames, struct source_frame frame)
{
    char name[SYMBOL_NAME_MAX];
    readable_name(frame.name, name);
    size_t size = strlen(frame.source) + 1, kept = MIN(size, SYMBOL_NAME_MAX);

    buffer_add(frames, &frame.line, sizeof frame.line);
    buffer_add(frames, name, strlen(name) + 1);
    buffer_add(frames, frame.source + size - kept, kept);
}

size_t source_frames_read(const void *bytes, size_t size, struct source_frame ret[SOURCE_FRAMES_MAX])
{
    struct cursor cursor = cursor_make(bytes, size);
    size_t count = 0;
    for (; cursor.left > 0 && count < SOURCE_FRAMES_MAX; count++) {
        ret[count].line = cursor_u32(&cursor);
        ret[count].name = cursor_string(&cursor);
        ret[count].source = cursor_string(&cursor);
    }
    return cursor.failed || cursor.left > 0 ? 0 : count;
}
