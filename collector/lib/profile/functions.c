#include "lib/profile/functions.h"

#include "lib/base/memory.h"
#include "lib/base/table.h"
#include "lib/base/text.h"

#include <inttypes.h>

const char *file_short_name(const char *file)
{
    const char *slash = strrchr(file, '/');
    return slash && slash[1] ? slash + 1 : file;
}

bool file_is_program(const char *file)
{
    const char *suffix = strstr(file_short_name(file), ".so");
    return file[0] == '/' && !(suffix && (suffix[3] == '\0' || suffix[3] == '.'));
}

static bool shows_source(const struct profile_frame *frame)
{
    return frame->source && languages[language_of_frame_file(frame->file)].shows_source;
}

static char *name_of(const struct profile_frame *frame, bool lines)
{
    bool has_line = lines && frame->line > 0;
    if (!has_line && !shows_source(frame))
        return text_printable_copy(frame->name);

    /* Node's own modules are known by all of their names. */
    const char *source = text_after(frame->source, "node:") ? frame->source : file_short_name(frame->source);
    AUTO_FREE char *name = has_line ? must_format("%s (%s:%" PRIu32 ")", frame->name, source, frame->line)
                                    : must_format("%s (%s)", frame->name, source);
    return text_printable_copy(name);
}

static uint32_t number_function(struct functions *functions, struct table *index,
                                const struct profile_frame *frame, bool folds, bool lines)
{
    AUTO_FREE char *file = text_printable_copy(frame->file);
    AUTO_FREE char *name = frame->name ? name_of(frame, lines)
                           : folds     ? must_strdup(FOLDED_NAME)
                                       : must_format("%s+0x%" PRIx64, file_short_name(file), frame->offset);
    AUTO_FREE char *key = must_format("%s\n%s\n%s", name, file, shows_source(frame) ? frame->source : "");

    uintptr_t count = (uintptr_t)table_get(index, key, strlen(key));
    if (count == 0) {
        *ARRAY_APPEND(functions->items, functions->count) =
            (struct function){ .name = MOVE(name), .file = MOVE(file), .is_named = frame->name != NULL };
        count = functions->count;
        table_put(index, key, strlen(key), (void *)count);
    }
    return (uint32_t)count - 1;
}

static void weigh(struct functions *functions, const struct profile *profile)
{
    AUTO_FREE const struct profile_entry **last_in =
        NEW_ARRAY(const struct profile_entry *, functions->count);

    for (size_t i = 0; i < profile_entry_count(profile); i++) {
        const struct profile_entry *entry = profile_entry_at(profile, i);
        struct function *innermost = &functions->items[functions->of_frame[entry->stack.frames[0]]];
        innermost->self += entry->weight;
        innermost->self_samples += entry->samples;
        for (size_t j = 0; j < entry->stack.depth; j++) {
            uint32_t number = functions->of_frame[entry->stack.frames[j]];
            if (last_in[number] != entry)
                functions->items[number].total += entry->weight;
            last_in[number] = entry;
        }
    }
}

static struct functions *gather(const struct profile *profile, bool folds, bool lines)
{
    struct functions *functions = NEW(struct functions);
    struct table index = { 0 };

    functions->of_frame = NEW_ARRAY(uint32_t, profile_frame_count(profile));
    for (size_t i = 0; i < profile_frame_count(profile); i++)
        functions->of_frame[i] =
            number_function(functions, &index, profile_frame_at(profile, i), folds, lines);
    table_release(&index, NULL);
    if (functions->count > 0)
        weigh(functions, profile);
    return functions;
}

struct functions *functions_new(const struct profile *profile, bool lines)
{
    return gather(profile, false, lines);
}

struct functions *functions_new_folded(const struct profile *profile, bool lines)
{
    return gather(profile, true, lines);
}

void functions_free(struct functions *functions)
{
    for (size_t i = 0; i < functions->count; i++) {
        free(functions->items[i].name);
        free(functions->items[i].file);
    }
    free(functions->items);
    free(functions->of_frame);
    free(functions);
}
