/* Decoded records that wait for their turn: a queue for each CPU, merged in time order. */
#pragma once

#include "lib/base/macros.h"
#include "lib/base/table.h"
#include "lib/samples/record.h"

#include <stddef.h>

struct cpu_queue {
    STAILQ_HEAD(, waiting_record) records;
    size_t bytes;
    uint64_t last_time;      /* of the record that was added last */
    uint64_t complete_until; /* no earlier record will be added */
};

/* A zeroed struct is empty. */
struct backlog {
    struct cpu_queue **queues;
    size_t count;
    struct table changes; /* how many records wait, by type and thread */
};

void backlog_release(struct backlog *backlog);

/* The queue is the backlog's. Its CPU's records are added in their order. */
struct cpu_queue *backlog_add_queue(struct backlog *backlog);

/* Adds a copy, with all that the record points to. */
void backlog_push(struct backlog *backlog, struct cpu_queue *queue, const struct record *record);

/* All records before this time have been taken. */
uint64_t backlog_progress(const struct backlog *backlog);

/* The earliest record, to free, or NULL if a queue may yet get an earlier one. */
struct record *backlog_take(struct backlog *backlog);

/* Whether a FORK, COMM, NAMESPACES or EXIT record of this thread waits. */
bool backlog_has(const struct backlog *backlog, enum record_type type, pid_t tid);
