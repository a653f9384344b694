/* From the bytes of one perf record to a struct record. */
#pragma once

#include "lib/samples/record.h"

#include <linux/perf_event.h>

/* What every event on a ring asks for, with sample_id_all, so that any record can be read by itself. */
#define SAMPLE_TYPE                                                                                          \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |        \
     PERF_SAMPLE_PERIOD | PERF_SAMPLE_CGROUP)

/*
 * What an event with stacks asks for besides. The size of a sample tells which kind it is. The BPF program's
 * two kinds have a period of 0: a piece of a chain, with PERF_SAMPLE_RAW, and a trimmed sample.
 */
#define STACKS_SAMPLE_TYPE (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)
#define TRIMMED_SAMPLE_TYPE (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER)

/*
 * Decodes the record at the start of `bytes`, and gives its size. The result points into `bytes`. -EBADMSG
 * if it is cut short or malformed, and -ENOMSG if it is of another type than those of enum record_type.
 */
int record_decode(const void *bytes, size_t length, bool has_build_ids, struct record *ret);
