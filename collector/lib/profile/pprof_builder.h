/* Builds a pprof message, giving each text, mapping and function one number. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/table.h"
#include "lib/profile/profile.h"

#include <pprof.pb-c.h>

#define PPROF_COMM_LABEL "comm"
#define PPROF_CUT_LABEL "cut"

struct pprof_builder {
    Pprof__Profile message;
    struct table strings, mappings, functions, labels;
    void **allocations;
    size_t allocation_count;
};

void pprof_builder_begin(struct pprof_builder *builder);

/* Adds the gzipped message to `out`, and releases the builder. */
void pprof_builder_finish(struct pprof_builder *builder, struct buffer *out);

int64_t pprof_string(struct pprof_builder *builder, const char *text);
Pprof__ValueType *pprof_value_type(struct pprof_builder *builder, const char *type, const char *unit);
Pprof__Label *pprof_label(struct pprof_builder *builder, const char *key, const char *text);

/* The sample types: a count, and the weight. */
void pprof_set_weight_type(struct pprof_builder *builder, const char *type, const char *unit);

/* Of one frame, or of inlined frames and then the one that holds them. Its address is the last one's offset.
 */
Pprof__Location *pprof_add_location(struct pprof_builder *builder, const struct profile_frame *frames,
                                    size_t count);

/* The caller fills in the locations and labels, for which there is room, and counts them. */
Pprof__Sample *pprof_add_sample(struct pprof_builder *builder, const struct profile_entry *entry,
                                size_t locations_max, size_t labels_max);
