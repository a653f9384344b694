/*
 * From an address to its source line and inlined functions, by DWARF. A unit is read when an address first
 * lies in it. libdw will not do: it inflates every section, opens split files by itself, and before version
 * 0.191 reads no packages.
 */
#pragma once

#include "worker/symbolizer/sections.h"

/* Gives the sections of a file with split units, which must last; NULL if there is none. */
typedef const struct sections *split_finder(const char *path, void *userdata);

struct debug_info_sources {
    struct sections own;
    struct sections shared; /* what dwz moved to another file */
    const char *path;       /* of the program or library, beside which split files may lie; it must last */
    split_finder *find_split;
    void *userdata;
};

struct debug_info;

struct debug_info *debug_info_new(const struct debug_info_sources *sources);
void debug_info_free(struct debug_info *info);

/* Adds worker/symbolizer/source_frames.h, or nothing. Gives false if a split file was missing. */
bool debug_info_find(struct debug_info *info, uint64_t address, struct buffer *frames);
