/* The binaries that are loaded, shared among sessions that mapped the same file. */
#pragma once

#include "lib/base/table.h"
#include "lib/protocol/opener_protocol.h"
#include "worker/names/binary.h"

/* In bytes of memory: for all, for those that one session loaded, and for those that none uses. */
#define BINARIES_BYTES_MAX (1024 * MIB)
#define SESSION_BINARIES_BYTES_MAX (384 * MIB)
#define IDLE_BINARIES_BYTES_MAX (16 * MIB)

struct cached_binary {
    struct binary *binary;
    char *key;
    size_t users;
    uint64_t loaded_by;   /* these two are sessions */
    uint64_t searched_by; /* for a debug file */
    TAILQ_ENTRY(cached_binary) link;
};

struct binary_cache {
    struct table by_key;
    TAILQ_HEAD(, cached_binary) all; /* those that were let go last come last */
};

struct binary_claim {
    uint64_t session;
    const char *scope;
    const struct file_identity *mapped;
    const struct opener_reply *opened;
};

/* Reads the file unless it is known. Fails with -ESTALE if it is not the one that was mapped. */
int binary_cache_take(struct binary_cache *cache, const struct binary_claim *claim, int fd,
                      struct cached_binary **ret, struct error *error);
void binary_cache_unref(struct binary_cache *cache, struct cached_binary *cached);
void binary_cache_release(struct binary_cache *cache);
