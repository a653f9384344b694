#include "worker/inspector/readers.h"

#include "lib/base/cursor.h"
#include "lib/protocol/inspector_protocol.h"
#include "worker/languages/java/java.h"
#include "worker/languages/javascript/javascript.h"
#include "worker/languages/python/python.h"

#define MEMO_BYTES_MAX (24 * MIB)
#define KIND_FRAMES 0

static const struct language_reader readers[LANGUAGE_COUNT] = {
    [LANGUAGE_PYTHON] = { python_describe, python_name },
    [LANGUAGE_JAVASCRIPT] = { javascript_describe, javascript_name },
    [LANGUAGE_JAVA] = { java_describe, java_name },
};

int readers_describe(struct interpreter *interpreter, const struct exports *exports, int memory,
                     struct error *error)
{
    return readers[interpreter->layout.language].describe(interpreter, exports, memory, error);
}

static void add_frames(const struct interpreter *interpreter, struct naming *naming, struct span key)
{
    struct buffer *answer = naming->answer;
    struct span known = naming_recall(naming, KIND_FRAMES, key);
    if (known.bytes) {
        buffer_add(answer, known.bytes, known.size);
        return;
    }
    size_t start = answer->length;
    naming->is_tentative = false;
    readers[interpreter->layout.language].name(interpreter, naming, key);
    if (!naming->is_tentative)
        naming_remember(naming, KIND_FRAMES, key,
                        (struct span){ answer->data + start, answer->length - start });
}

static bool add_item(const struct interpreter *interpreter, struct naming *naming, struct cursor *items)
{
    struct chain_item item;
    cursor_copy(items, &item, sizeof item);
    struct span key = { cursor_array(items, (item.size + UINT64_C(7)) / 8, 8), item.size };
    size_t start = naming->answer->length;
    if (items->failed)
        return false;

    if (item.kind == ITEM_FRAME)
        add_frames(interpreter, naming, key);
    if (item.kind == ITEM_RESUME && key.size == sizeof(struct resume_point)) {
        buffer_add(naming->answer, &(struct named_item){ .kind = ITEM_RESUME }, sizeof(struct named_item));
        buffer_add(naming->answer, key.bytes, key.size);
    } else if (item.place) {
        struct named_item named = { item.place, .kind = item.kind == ITEM_GUESS ? ITEM_GUESS : ITEM_PLACE };
        buffer_add(naming->answer, &named, sizeof named);
    }
    bool fits = naming->answer->length <= INSPECTOR_MESSAGE_MAX;
    if (!fits)
        buffer_truncate(naming->answer, start);
    return fits;
}

void readers_name_chain(const struct interpreter *interpreter, struct naming *naming, struct span chain)
{
    struct cursor items = cursor_make(chain.bytes, chain.size);
    struct chain_header header;
    cursor_copy(&items, &header, sizeof header);
    struct named_chain named = { interpreter->layout.language, header.is_whole,
                                 interpreter->has_call_for_each, interpreter->evaluator.address,
                                 interpreter->evaluator.size };

    if (naming->memo->bytes > MEMO_BYTES_MAX)
        memo_release(naming->memo);
    buffer_add(naming->answer, &named, sizeof named);
    while (items.left > 0 && !items.failed) {
        if (!add_item(interpreter, naming, &items)) {
            named.is_whole = false;
            break;
        }
    }
    memcpy(naming->answer->data, &named, sizeof named);
}
