/* The units of .debug_info, in DWARF 2 to 5, and their entries. All bytes are untrusted. */
#pragma once

#include "worker/symbolizer/sections.h"

#define UNITS_MAX ((size_t)1 << 20)

/* The attributes that are of use. */
enum attribute {
    ATTRIBUTE_OTHER,
    ATTRIBUTE_NAME,
    ATTRIBUTE_LINKAGE_NAME,
    ATTRIBUTE_ORIGIN, /* or its specification */
    ATTRIBUTE_LOW_PC,
    ATTRIBUTE_HIGH_PC,
    ATTRIBUTE_RANGES,
    ATTRIBUTE_CALL_FILE,
    ATTRIBUTE_CALL_LINE,
    ATTRIBUTE_LINES,
    ATTRIBUTE_FOLDER,
    ATTRIBUTE_SPLIT_NAME,
    ATTRIBUTE_SPLIT_ID,
    ATTRIBUTE_STRINGS_BASE,
    ATTRIBUTE_ADDRESSES_BASE,
    ATTRIBUTE_RNGLISTS_BASE,
    ATTRIBUTE_SPLIT_RANGES_BASE,
    ATTRIBUTE_COUNT
};

struct entry {
    uint64_t offset; /* in .debug_info */
    uint64_t tag;    /* 0 at the end of a list of children */
    bool has_children;
    uint16_t forms[ATTRIBUTE_COUNT]; /* 0 for one that it lacks, whose value is unset */
    uint64_t values[ATTRIBUTE_COUNT];
};

struct unit {
    const struct units *file;
    uint64_t start, root, end; /* offsets in .debug_info */
    uint16_t version;
    uint8_t offset_size, address_size;
    uint64_t split_id;
    uint64_t base_address, strings_base, addresses_base, rnglists_base, ranges_base;

    struct abbreviation *abbreviations; /* those that were read so far */
    size_t abbreviation_count;
    uint64_t abbreviations_start, abbreviations_unread;
};

/* Of one file. Set the first two, and zero the rest. It must not move once it is read. */
struct units {
    struct sections sections;
    const struct units *shared; /* what dwz moved to another file; may be NULL */
    struct unit *items;
    size_t count;
};

void units_read(struct units *units);
void units_release(struct units *units);

/* Reads the entry at `*offset`, and moves that past it. False at the unit's end, or if it is malformed. */
bool unit_read_entry(struct unit *unit, uint64_t *offset, struct entry *ret);

/* The same for its first entry. It frees the abbreviations again, as most units are never looked at twice. */
bool unit_read_root(struct unit *unit, struct entry *ret);

/* The entry that this one completes, and its unit; NULL if there is none. */
struct unit *unit_read_origin(struct unit *unit, const struct entry *entry, struct entry *ret);

/* Reads a value of any form. That of a block is 0. */
uint64_t unit_read_value(const struct unit *unit, struct cursor *cursor, uint64_t form);

/* "" if it is none. */
const char *unit_string(const struct unit *unit, uint64_t form, uint64_t value);

/* 0 if it is none. */
uint64_t unit_address(const struct unit *unit, uint64_t form, uint64_t value);

static inline uint64_t entry_number(const struct entry *entry, enum attribute attribute)
{
    return entry->forms[attribute] ? entry->values[attribute] : 0;
}

static inline const char *entry_string(const struct unit *unit, const struct entry *entry,
                                       enum attribute attribute)
{
    return unit_string(unit, entry->forms[attribute], entry_number(entry, attribute));
}

/* Reads the length that starts a unit or a table, and ends the cursor there. Gives the size of offsets. */
uint8_t unit_read_length(struct cursor *cursor);
