/* Where a stripped file's debug file may be, and whether a file is that one. */
#pragma once

#include "worker/names/elf_file.h"

#include <limits.h>

#define DEBUG_PATHS_MAX 4

struct debug_identity {
    char build_id[BUILD_ID_TEXT_SIZE]; /* empty if there is none */
    char link[NAME_MAX + 1];           /* likewise; from .gnu_debuglink */
    uint32_t link_checksum;
};

void debug_identity_read(const struct elf_file *file, struct debug_identity *ret);

/* Of the file that .gnu_debugaltlink names. Gives its path, which lasts while `file` is open, or NULL. */
const char *debug_identity_read_shared(const struct elf_file *file, struct debug_identity *ret);

/* The first is by its build id, if it has one. */
size_t debug_file_paths(const struct debug_identity *identity, const char *path, char *ret[DEBUG_PATHS_MAX]);

int debug_file_verify(const struct debug_identity *identity, const struct elf_file *file,
                      struct error *error);
