/* The sections of DWARF that lines and inlined functions need. The others are never read or inflated. */
#pragma once

#include "lib/base/cursor.h"
#include "worker/names/elf_file.h"

enum debug_section {
    SECTION_INFO,
    SECTION_ABBREV,
    SECTION_STR,
    SECTION_LINE_STR,
    SECTION_STR_OFFSETS,
    SECTION_ADDR,
    SECTION_RANGES,
    SECTION_RNGLISTS,
    SECTION_LINE,
    SECTION_CU_INDEX,
    SECTION_COUNT
};

struct sections {
    struct cursor of[SECTION_COUNT];
};

/* The most memory that the file's sections, and the tables that are made of them, may take. */
uint64_t sections_memory(const struct elf_file *file);

/* They last as long as the file is open. Fails if one cannot be inflated. */
int sections_read(const struct elf_file *file, struct sections *ret, struct error *error);

/* Narrows those of a package (.dwp) to one unit's. False if it lacks the unit. */
bool sections_narrow(struct sections *sections, uint64_t unit_id);
