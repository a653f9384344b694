#include "sampling/backlog.h"

#include "lib/base/memory.h"

#include <stdlib.h>
#include <string.h>

struct waiting_record {
    struct record record; /* first, so that freeing it frees all */
    STAILQ_ENTRY(waiting_record) link;
    size_t size;
    uint64_t payload[];
};

static struct record *queue_pop(struct cpu_queue *queue)
{
    struct waiting_record *first = STAILQ_FIRST(&queue->records);
    STAILQ_REMOVE_HEAD(&queue->records, link);
    queue->bytes -= first->size;
    return &first->record;
}

void backlog_release(struct backlog *backlog)
{
    for (size_t i = 0; i < backlog->count; i++) {
        while (!STAILQ_EMPTY(&backlog->queues[i]->records))
            free(queue_pop(backlog->queues[i]));
        free(backlog->queues[i]);
    }
    free(backlog->queues);
    table_release(&backlog->changes, free);
    *backlog = (struct backlog){ 0 };
}

struct cpu_queue *backlog_add_queue(struct backlog *backlog)
{
    struct cpu_queue *queue = NEW(struct cpu_queue);
    STAILQ_INIT(&queue->records);
    *ARRAY_APPEND(backlog->queues, backlog->count) = queue;
    return queue;
}

static uint64_t change_key(pid_t tid, enum record_type type)
{
    return (uint64_t)type << 32 | (uint32_t)tid;
}

static void count_change(struct backlog *backlog, const struct record *record, int step)
{
    if (record->type != RECORD_FORK && record->type != RECORD_COMM && record->type != RECORD_NAMESPACES &&
        record->type != RECORD_EXIT)
        return;

    uint64_t key = change_key(record->tid, record->type);
    int *count = table_get_number(&backlog->changes, key);
    if (!count)
        table_put_number(&backlog->changes, key, count = NEW(int));
    *count += step;
    if (*count == 0)
        free(table_remove_number(&backlog->changes, key));
}

void backlog_push(struct backlog *backlog, struct cpu_queue *queue, const struct record *record)
{
    size_t size = sizeof(struct waiting_record) + record_payload_size(record);
    struct waiting_record *copy = must_realloc(NULL, 1, size);

    record_copy(&copy->record, copy->payload, record);
    copy->size = size;
    STAILQ_INSERT_TAIL(&queue->records, copy, link);
    queue->bytes += size;
    queue->last_time = record->time;
    count_change(backlog, record, 1);
}

static uint64_t next_time(const struct cpu_queue *queue)
{
    const struct waiting_record *first = STAILQ_FIRST(&queue->records);
    return first ? first->record.time : MAX(queue->complete_until, queue->last_time);
}

/* The queue that has the next record, or that the others wait for. */
static struct cpu_queue *earliest_queue(const struct backlog *backlog)
{
    struct cpu_queue *earliest = NULL;
    for (size_t i = 0; i < backlog->count; i++) {
        struct cpu_queue *queue = backlog->queues[i];
        if (!earliest || next_time(queue) < next_time(earliest) ||
            (next_time(queue) == next_time(earliest) && queue->bytes > 0))
            earliest = queue;
    }
    return earliest;
}

uint64_t backlog_progress(const struct backlog *backlog)
{
    const struct cpu_queue *queue = earliest_queue(backlog);
    return queue ? next_time(queue) : UINT64_MAX;
}

struct record *backlog_take(struct backlog *backlog)
{
    struct cpu_queue *queue = earliest_queue(backlog);
    if (!queue || queue->bytes == 0)
        return NULL;
    struct record *record = queue_pop(queue);
    count_change(backlog, record, -1);
    return record;
}

bool backlog_has(const struct backlog *backlog, enum record_type type, pid_t tid)
{
    return table_get_number(&backlog->changes, change_key(tid, type));
}
