/* DWARF. The input has each section of worker/symbolizer/sections.h in turn, after its size in 16 bits. */
#include "lib/base/memory.h"
#include "support/fuzz.h"
#include "worker/symbolizer/debug_info.h"
#include "worker/symbolizer/source_frames.h"

#include <stdlib.h>

#define TEXT 0x1000

static const struct sections *find_split(UNUSED const char *path, void *sections)
{
    return sections;
}

bool fuzz_input(const char *bytes, size_t size)
{
    struct cursor input = cursor_make(bytes, size);
    struct sections sections = { 0 };
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        size_t length = cursor_u16(&input);
        length = input.failed ? 0 : MIN(length, input.left);
        /* Each is an allocation, so that a sanitizer sees a read past its end. */
        if (length > 0)
            sections.of[i] = cursor_make(must_copy(cursor_bytes(&input, length), length), length);
    }

    struct debug_info *info =
        debug_info_new(&(struct debug_info_sources){ sections, sections, "/a", find_split, &sections });
    bool has_inlined = false;
    for (uint64_t address = TEXT; address < TEXT + 64; address += 4) {
        AUTO_BUFFER struct buffer frames = { 0 };
        struct source_frame found[SOURCE_FRAMES_MAX];
        debug_info_find(info, address, &frames);
        size_t count = source_frames_read(frames.data, frames.length, found);
        CHECK(frames.length <= SOURCE_FRAMES_BYTES_MAX && (count > 0) == (frames.length > 0));
        has_inlined |= count > 1 && *found[0].name && *found[0].source && found[0].line > 0;
    }
    debug_info_free(info);
    sections_narrow(&(struct sections){ .of[SECTION_CU_INDEX] = cursor_make(bytes, size) }, 0);
    for (size_t i = 0; i < SECTION_COUNT; i++)
        free((void *)sections.of[i].at);
    return has_inlined;
}
