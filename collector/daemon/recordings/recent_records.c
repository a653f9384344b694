#include "daemon/recordings/recent_records.h"

/* Of its header and its payload, padded for the next. */
struct entry {
    size_t size;
    struct record record;
};

static bool bears_on_mappings(const struct record *record)
{
    return record->type == RECORD_MMAP || (record->type == RECORD_COMM && record->is_exec) ||
           (record->type == RECORD_FORK && record->pid != record->parent.pid) ||
           (record->type == RECORD_EXIT && record->pid == record->tid);
}

static struct entry *entry_at(const struct recent_records *recent, size_t offset)
{
    return (void *)(recent->bytes.data + offset);
}

bool recent_records_add(struct recent_records *recent, const struct record *record)
{
    if (!bears_on_mappings(record))
        return true;
    size_t size = sizeof(struct entry) + (record_payload_size(record) + 7) / 8 * 8, dropped = 0;
    if (recent->bytes.length + size > RECENT_RECORDS_BYTES_MAX)
        while (dropped < recent->bytes.length / 4)
            dropped += entry_at(recent, dropped)->size;
    if (dropped > 0)
        buffer_drop(&recent->bytes, dropped);

    struct entry *entry = (void *)buffer_reserve(&recent->bytes, size);
    entry->size = size;
    record_copy(&entry->record, entry + 1, record);
    buffer_commit(&recent->bytes, size);
    return dropped == 0;
}

void recent_records_drain(struct recent_records *recent,
                          void (*take)(const struct record *record, void *userdata), void *userdata)
{
    for (size_t at = 0; at < recent->bytes.length; at += entry_at(recent, at)->size) {
        struct entry *entry = entry_at(recent, at);
        record_point_at(&entry->record, entry + 1);
        take(&entry->record, userdata);
    }
    recent_records_release(recent);
}

void recent_records_release(struct recent_records *recent)
{
    buffer_release(&recent->bytes);
}
