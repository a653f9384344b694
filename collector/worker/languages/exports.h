/* The symbols of an interpreter's file, by name, at their addresses in one process. A zeroed struct has none.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/base/table.h"
#include "lib/languages/known.h"
#include "lib/samples/record.h"

struct export
{
    uint64_t address, size;
};

struct exports {
    struct table by_name;
    struct export code; /* from its first instruction to its last */
};

/* `area` is where the process has some of the file's code. -ENOENT unless the file defines the language's
 * symbol. */
int exports_read(struct exports *exports, int fd, const struct record_mmap *area,
                 const struct language *language, struct error *error);

void exports_add(struct exports *exports, const char *name, struct export export);

/* Zeros if there is none. */
struct export exports_find(const struct exports *exports, const char *name);

void exports_release(struct exports *exports);
