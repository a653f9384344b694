/* The reader for HotSpot 11, 17, 21 and 25. */
#pragma once

#include "lib/languages/java.h"
#include "worker/languages/reader.h"

/* The interpreter's facts: what naming needs beyond the walker's layout, and named like that. */
struct java_facts {
    uint64_t interpreter_queue;          /* the address of a pointer that is set once the JVM has started */
    uint64_t archive_start, archive_end; /* of the classes that are mapped from a file, and never unloaded */
    uint16_t const_flags, const_whole_size, has_lines_flag;
    uint16_t pool_source, class_source; /* a version has one of them */
    uint16_t nmethod_state, nmethod_scopes, nmethod_pcs, nmethod_metadata, nmethod_dependencies;
    uint16_t nmethod_data, nmethod_data_size, blob_data, blob_data_size, blob_relocation_size;
    uint16_t pc_offset, pc_scope, pc_size;
};

int java_describe(struct interpreter *interpreter, const struct exports *exports, int memory,
                  struct error *error);
void java_name(const struct interpreter *interpreter, struct naming *naming, struct span key);
