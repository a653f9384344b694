#include "worker/symbolizer/spans.h"

#include "lib/base/memory.h"

#include <stdlib.h>

/* That a lookup steps back over, to find one around them. */
#define NESTED_MAX 8

void spans_add(struct spans *spans, uint64_t start, uint64_t end, uint64_t value)
{
    struct span_of_code *last = spans->count > 0 ? &spans->items[spans->count - 1] : NULL;
    if (start >= end)
        return;
    if (last && last->end == start && last->value == value)
        last->end = end;
    else if (spans->count < SPANS_MAX)
        *ARRAY_APPEND(spans->items, spans->count) = (struct span_of_code){ start, end, value };
}

static int compare_starts(const void *left, const void *right)
{
    const struct span_of_code *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

void spans_sort(struct spans *spans)
{
    if (spans->count > 0)
        qsort(spans->items, spans->count, sizeof *spans->items, compare_starts);
}

bool spans_find(const struct spans *spans, uint64_t address, uint64_t *ret)
{
    size_t after = 0;
    for (size_t end = spans->count; after < end;) {
        size_t middle = after + (end - after) / 2;
        if (spans->items[middle].start <= address)
            after = middle + 1;
        else
            end = middle;
    }
    for (size_t back = 1; back <= MIN(after, NESTED_MAX); back++) {
        if (address < spans->items[after - back].end) {
            *ret = spans->items[after - back].value;
            return true;
        }
    }
    return false;
}
