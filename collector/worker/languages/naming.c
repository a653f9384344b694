#include "worker/languages/naming.h"

#include "lib/base/memory.h"
#include "lib/profile/profile.h"
#include "lib/protocol/inspector_protocol.h"

/* About what the table and the allocator add to a value. */
#define VALUE_OVERHEAD 96

struct value {
    size_t size;
    char bytes[];
};

static void add_text(struct buffer *answer, const char *text)
{
    buffer_add(answer, text, text ? strnlen(text, PROFILE_NAME_MAX) : 0);
    buffer_add_char(answer, '\0');
}

void naming_add(struct naming *naming, struct named_frame frame)
{
    struct named_item item = { 0, frame.line, ITEM_FRAME, (uint8_t)frame.role, frame.is_inlined };
    buffer_add(naming->answer, &item, sizeof item);
    add_text(naming->answer, frame.name);
    add_text(naming->answer, frame.source);
}

static struct buffer whole_key(const struct naming *naming, uint32_t kind, struct span key)
{
    struct buffer whole = { 0 };
    buffer_reserve(&whole, sizeof naming->process + sizeof kind + key.size);
    buffer_add(&whole, &naming->process, sizeof naming->process);
    buffer_add(&whole, &kind, sizeof kind);
    buffer_add(&whole, key.bytes, key.size);
    return whole;
}

struct span naming_recall(const struct naming *naming, uint32_t kind, struct span key)
{
    AUTO_BUFFER struct buffer whole = whole_key(naming, kind, key);
    const struct value *value = table_get(&naming->memo->values, whole.data, whole.length);
    return value ? (struct span){ value->bytes, value->size } : (struct span){ 0 };
}

struct span naming_remember(struct naming *naming, uint32_t kind, struct span key, struct span value)
{
    AUTO_BUFFER struct buffer whole = whole_key(naming, kind, key);
    struct value *copy = table_get(&naming->memo->values, whole.data, whole.length);
    if (!copy) {
        copy = must_calloc(1, sizeof *copy + value.size + 1);
        copy->size = value.size;
        memcpy(copy->bytes, value.bytes ?: "", value.size);
        table_put(&naming->memo->values, whole.data, whole.length, copy);
        naming->memo->bytes += whole.length + value.size + VALUE_OVERHEAD;
    }
    return (struct span){ copy->bytes, copy->size };
}

void memo_release(struct memo *memo)
{
    table_release(&memo->values, free);
    memo->bytes = 0;
}
