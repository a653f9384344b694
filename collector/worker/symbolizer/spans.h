/* Ranges of addresses with a number each. A zeroed struct is empty. Add to it, sort it once, then look up. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SPANS_MAX ((size_t)8 << 20)

struct spans {
    struct span_of_code {
        uint64_t start, end, value;
    } * items;
    size_t count;
};

/* Leaves out what is empty, and what is past the limit. */
void spans_add(struct spans *spans, uint64_t start, uint64_t end, uint64_t value);
void spans_sort(struct spans *spans);
bool spans_find(const struct spans *spans, uint64_t address, uint64_t *ret);
