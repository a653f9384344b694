#include "worker/names/binary_cache.h"

#include "lib/base/buffer.h"
#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "worker/names/elf_file.h"

#include <sys/stat.h>

static void evict(struct binary_cache *cache, struct cached_binary *cached)
{
    TAILQ_REMOVE(&cache->all, cached, link);
    table_remove(&cache->by_key, cached->key, strlen(cached->key));
    binary_free(cached->binary);
    free(cached->key);
    free(cached);
}

void binary_cache_release(struct binary_cache *cache)
{
    FOREACH_SAFE(cached, &cache->all, link)
        evict(cache, cached);
    table_release(&cache->by_key, NULL);
}

void binary_cache_unref(struct binary_cache *cache, struct cached_binary *cached)
{
    if (--cached->users > 0)
        return;
    TAILQ_REMOVE(&cache->all, cached, link);
    TAILQ_INSERT_TAIL(&cache->all, cached, link);

    size_t idle_bytes = 0;
    FOREACH_SAFE(each, &cache->all, link)
        idle_bytes += each->users == 0 ? binary_bytes(each->binary) : 0;
    FOREACH_SAFE(each, &cache->all, link) {
        if (each->users == 0 && idle_bytes > IDLE_BINARIES_BYTES_MAX) {
            idle_bytes -= MIN(idle_bytes, binary_bytes(each->binary));
            evict(cache, each);
        }
    }
}

static int check_room(const struct binary_cache *cache, uint64_t session, struct error *error)
{
    size_t all = 0, own = 0;
    FOREACH_SAFE(cached, &cache->all, link) {
        all += binary_bytes(cached->binary);
        own += cached->loaded_by == session && cached->users > 0 ? binary_bytes(cached->binary) : 0;
    }
    if (all < BINARIES_BYTES_MAX && own < SESSION_BINARIES_BYTES_MAX)
        return 0;
    return FAIL(error, -ENOSPC, "symbols fill their limit of %zu MiB for a container, or %zu MiB for all",
                SESSION_BINARIES_BYTES_MAX / MIB, BINARIES_BYTES_MAX / MIB);
}

static char *hexadecimal_build_id(const struct file_identity *file)
{
    struct buffer text = { 0 };
    for (size_t i = 0; i < file->build_id_size; i++)
        buffer_add_format(&text, "%02x", file->build_id[i]);
    return buffer_take(&text);
}

/* Where mappings come without one. Each container's overlay is another device, so only this lets them share.
 */
static char *own_build_id(int fd)
{
    AUTO_ELF_FILE struct elf_file file = { 0 };
    struct error error;
    char text[BUILD_ID_TEXT_SIZE] = "";
    if (elf_file_open(fd, &file, &error) == 0)
        elf_file_build_id(&file, text);
    return must_strdup(text);
}

/* Anyone can give a file any build id, so one is believed only among the runs of one owner's one image. */
static char *make_key(const struct binary_claim *claim, const char *build_id)
{
    const struct opener_reply *file = claim->opened;
    if (*build_id)
        return must_format("%s %ju %ju %s", build_id, (uintmax_t)file->size, (uintmax_t)file->modified,
                           claim->scope);
    return must_format("%ju:%ju %ju %ju %s", (uintmax_t)file->device, (uintmax_t)file->inode,
                       (uintmax_t)file->size, (uintmax_t)file->modified, claim->scope);
}

static int load_unchanged(int fd, const char *build_id, struct binary **ret, struct error *error)
{
    struct stat before, after;
    if (fstat(fd, &before) < 0)
        return FAIL(error, -errno, "%m");
    int r = binary_load(fd, ret, error);
    if (r < 0)
        return r;
    if (fstat(fd, &after) == 0 && before.st_size == after.st_size &&
        memcmp(&before.st_mtim, &after.st_mtim, sizeof before.st_mtim) == 0 &&
        (!*build_id || text_equal(build_id, binary_build_id(*ret))))
        return 0;
    binary_free(*ret);
    return FAIL(error, -ESTALE, "it has changed since it was mapped");
}

int binary_cache_take(struct binary_cache *cache, const struct binary_claim *claim, int fd,
                      struct cached_binary **ret, struct error *error)
{
    AUTO_FREE char *build_id =
        claim->mapped->build_id_size > 0 ? hexadecimal_build_id(claim->mapped) : own_build_id(fd);
    AUTO_FREE char *key = make_key(claim, build_id);
    struct cached_binary *cached = table_get(&cache->by_key, key, strlen(key));

    if (!cached) {
        struct binary *binary;
        int r = check_room(cache, claim->session, error) ?: load_unchanged(fd, build_id, &binary, error);
        if (r < 0)
            return r;
        cached = NEW(struct cached_binary);
        *cached = (struct cached_binary){ .binary = binary, .key = MOVE(key), .loaded_by = claim->session };
        table_put(&cache->by_key, cached->key, strlen(cached->key), cached);
        TAILQ_INSERT_TAIL(&cache->all, cached, link);
    }
    cached->users++;
    *ret = cached;
    return 0;
}
