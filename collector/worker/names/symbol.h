#pragma once

#include <stdint.h>

#define SYMBOL_NAME_MAX 1024

/* The function that an address lies within. The name is demangled, and valid until the next lookup. */
struct symbol {
    const char *name;
    uint64_t start;
};
