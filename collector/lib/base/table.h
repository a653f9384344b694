/* A hash table from bytes to pointers. It copies its keys and does not own its values. A zeroed struct is
 * empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct table {
    struct table_entry **buckets;
    size_t bucket_count;
    size_t count;
};

/* Calls `release` on each value, unless it is NULL, and leaves the table empty. */
void table_release(struct table *table, void (*release)(void *value));

void *table_get(const struct table *table, const void *key, size_t key_size);

/* The table's own copy of a key, or NULL. It is aligned for a number, and stays until the key is removed. */
const void *table_own_key(const struct table *table, const void *key, size_t key_size);

/* Each gives the value that the key had, or NULL. */
void *table_put(struct table *table, const void *key, size_t key_size, void *value);
void *table_remove(struct table *table, const void *key, size_t key_size);

static inline void *table_get_number(const struct table *table, uint64_t key)
{
    return table_get(table, &key, sizeof key);
}

static inline void *table_put_number(struct table *table, uint64_t key, void *value)
{
    return table_put(table, &key, sizeof key, value);
}

static inline void *table_remove_number(struct table *table, uint64_t key)
{
    return table_remove(table, &key, sizeof key);
}

/* Starts zeroed. While it is in use, only the value that it gave last may be removed, and none added. */
struct table_cursor {
    size_t bucket;
    struct table_entry *next;
};

/* The values in no particular order, then NULL. */
void *table_next(const struct table *table, struct table_cursor *cursor);
