#include "lib/base/table.h"

#include "lib/base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

struct table_entry {
    struct table_entry *next;
    void *value;
    uint32_t hash;
    uint32_t key_size;
    unsigned char key[];
};

static uint64_t mix(uint64_t a, uint64_t b)
{
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Seeded by the kernel for each process, because containers choose many of the keys. */
static uint32_t hash_bytes(const unsigned char *bytes, size_t size)
{
    static _Thread_local uint64_t seed;
    if (seed == 0) {
        uint64_t random[2];
        memcpy(random, (const void *)getauxval(AT_RANDOM), sizeof random);
        seed = mix(random[0], random[1] | 1) | 1;
    }

    uint64_t hash = seed ^ size;
    for (size_t i = 0; i < size; i += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, bytes + i, MIN(size - i, sizeof word));
        hash = mix(hash ^ word, UINT64_C(0x9e3779b97f4a7c15));
    }
    return (uint32_t)mix(hash, UINT64_C(0xd6e8feb86659fd93));
}

/* The link that points at the key's entry, or the NULL one at the end of its bucket. */
static struct table_entry **find(const struct table *table, const void *key, size_t key_size, uint32_t hash)
{
    struct table_entry **link = &table->buckets[hash & (table->bucket_count - 1)];
    while (*link && ((*link)->hash != hash || (*link)->key_size != key_size ||
                     memcmp((*link)->key, key, key_size) != 0))
        link = &(*link)->next;
    return link;
}

static void grow(struct table *table)
{
    size_t bucket_count = MAX(table->bucket_count * 2, 8);
    struct table_entry **buckets = NEW_ARRAY(struct table_entry *, bucket_count);

    for (size_t i = 0; i < table->bucket_count; i++) {
        for (struct table_entry *entry = table->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            entry->next = buckets[entry->hash & (bucket_count - 1)];
            buckets[entry->hash & (bucket_count - 1)] = entry;
        }
    }
    free(table->buckets);
    table->buckets = buckets;
    table->bucket_count = bucket_count;
}

void table_release(struct table *table, void (*release)(void *value))
{
    for (size_t i = 0; i < table->bucket_count; i++) {
        for (struct table_entry *entry = table->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            if (release)
                release(entry->value);
            free(entry);
        }
    }
    free(table->buckets);
    *table = (struct table){ 0 };
}

void *table_get(const struct table *table, const void *key, size_t key_size)
{
    if (table->count == 0)
        return NULL;
    struct table_entry *entry = *find(table, key, key_size, hash_bytes(key, key_size));
    return entry ? entry->value : NULL;
}

const void *table_own_key(const struct table *table, const void *key, size_t key_size)
{
    if (table->count == 0)
        return NULL;
    struct table_entry *entry = *find(table, key, key_size, hash_bytes(key, key_size));
    return entry ? entry->key : NULL;
}

void *table_put(struct table *table, const void *key, size_t key_size, void *value)
{
    if (table->count >= table->bucket_count)
        grow(table);

    uint32_t hash = hash_bytes(key, key_size);
    struct table_entry **link = find(table, key, key_size, hash);
    if (!*link) {
        *link = must_calloc(1, sizeof **link + key_size);
        (*link)->hash = hash;
        (*link)->key_size = (uint32_t)key_size;
        memcpy((*link)->key, key, key_size);
        table->count++;
    }

    void *previous = (*link)->value;
    (*link)->value = value;
    return previous;
}

void *table_remove(struct table *table, const void *key, size_t key_size)
{
    if (table->count == 0)
        return NULL;

    struct table_entry **link = find(table, key, key_size, hash_bytes(key, key_size));
    struct table_entry *entry = *link;
    if (!entry)
        return NULL;

    void *value = entry->value;
    *link = entry->next;
    free(entry);
    table->count--;
    return value;
}

void *table_next(const struct table *table, struct table_cursor *cursor)
{
    while (!cursor->next && cursor->bucket < table->bucket_count)
        cursor->next = table->buckets[cursor->bucket++];
    if (!cursor->next)
        return NULL;

    void *value = cursor->next->value;
    cursor->next = cursor->next->next;
    return value;
}
