#include "opener/mapped.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "opener/files.h"
#include "opener/links.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#define DELETED_MARK " (deleted)"

/* With `xino`, overlayfs keeps the layer's number in the bits above these. */
#define LAYER_INODE_MASK ((UINT64_C(1) << 48) - 1)

/* What is left of `wanted`, after a split or a merge: it still has the same offsets at the same addresses. */
static bool find_area(int folder, const char *maps_path, const struct record_mmap *wanted,
                      struct record_mmap *ret)
{
    AUTO_FCLOSE FILE *maps = file_open_stream(folder, maps_path);
    if (!maps)
        return false;

    AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, maps) > 0;) {
        *ret = record_of_maps_line(line, 0).mmap;
        if (ret->start >= wanted->start + wanted->length)
            break;
        if (ret->file.inode != 0 && ret->start + ret->length > wanted->start &&
            ret->start - ret->offset == wanted->start - wanted->offset)
            return true;
    }
    return false;
}

static int find_link(int member, const struct record_mmap *area)
{
    return links_find(member, area->start, area->start + area->length);
}

/* The file that the process has at those addresses now. */
static int open_live(int member, const struct record_mmap *mapping, struct stat *ret_status)
{
    if (member < 0)
        return -ENOENT;
    struct record_mmap area;
    AUTO_CLOSE int handle = find_link(member, mapping);
    if (handle == -ENOENT && find_area(member, "maps", mapping, &area))
        handle = find_link(member, &area);
    return handle < 0 ? handle : files_open(handle, ret_status);
}

static bool is_same(const struct file_identity *a, const struct file_identity *b)
{
    return a->inode == b->inode && a->major == b->major && a->minor == b->minor;
}

/* On overlayfs and btrfs, a mapping may show another device and inode than fstat does. */
static bool maps_as(int fd, const struct file_identity *identity)
{
    void *address = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
    if (address == MAP_FAILED)
        return false;
    const struct record_mmap wanted = { .start = (uintptr_t)address, .length = 1 };
    struct record_mmap area;
    bool same = find_area(AT_FDCWD, "/proc/self/maps", &wanted, &area) && is_same(&area.file, identity);
    munmap(address, 1);
    return same;
}

static bool has_inode(int fd, const struct stat *status, const struct file_identity *identity)
{
    const struct file_identity seen = { .inode = status->st_ino,
                                        .major = major(status->st_dev),
                                        .minor = minor(status->st_dev) };
    if (is_same(&seen, identity) || maps_as(fd, identity))
        return true;

    /* Some kernels record the device of an overlay's layer, and show it nowhere else. */
    return (status->st_ino & LAYER_INODE_MASK) == identity->inode && files_is_on_overlay(fd);
}

static size_t length_without_mark(const char *path)
{
    size_t length = strlen(path);
    size_t mark = strlen(DELETED_MARK);
    return length > mark && text_equal(path + length - mark, DELETED_MARK) ? length - mark : length;
}

/* We may see a longer path than the process does, whose root can be any folder. */
static bool has_path(int fd, const char *path)
{
    char ours[PATH_MAX + 1] = { 0 };
    AUTO_FREE char *link = must_format("/proc/self/fd/%d", fd);
    if (readlink(link, ours, PATH_MAX) < 0)
        return false;
    size_t length = length_without_mark(path);
    size_t our_length = length_without_mark(ours);
    return our_length >= length && memcmp(ours + our_length - length, path, length) == 0;
}

enum fit {
    FIT_NONE,
    FIT_POSSIBLE, /* only the build id can tell, which the worker reads */
    FIT_GOOD
};

static uint64_t mapped_at(const struct opener_request *request)
{
    return request->time + (clock_wall() - clock_monotonic());
}

static enum fit fit_of_live(int fd, const struct stat *status, const struct opener_request *request)
{
    if (request->mapping.file.build_id_size > 0)
        return has_path(fd, request->path) ? FIT_GOOD : FIT_POSSIBLE;

    /* Deleting it moves only the change time, and an image may bring any modification time along. */
    bool rewritten = MIN(files_time(status->st_mtim), files_time(status->st_ctim)) > mapped_at(request);
    return !rewritten && has_inode(fd, status, &request->mapping.file) ? FIT_GOOD : FIT_NONE;
}

static enum fit fit_by_path(int fd, const struct stat *status, const struct opener_request *request)
{
    bool unchanged = files_time(status->st_ctim) + files_time_lag() <= mapped_at(request);
    if (request->mapping.file.build_id_size > 0)
        return unchanged ? FIT_GOOD : FIT_POSSIBLE;
    return unchanged && has_inode(fd, status, &request->mapping.file) ? FIT_GOOD : FIT_NONE;
}

struct choice {
    int fd; /* or why there is none */
    enum fit fit;
    struct stat status;
};

typedef enum fit fit_judge(int fd, const struct stat *status, const struct opener_request *request);

/* Takes `fd`. Of equals the first stays. */
static void consider(struct choice *best, int fd, const struct stat *status, fit_judge *judge,
                     const struct opener_request *request)
{
    enum fit fit = fd < 0 ? FIT_NONE : judge(fd, status, request);
    if (fit > best->fit) {
        close_fd(&best->fd);
        *best = (struct choice){ .fd = fd, .fit = fit, .status = *status };
        return;
    }
    if (best->fit == FIT_NONE && fd != -ENOENT)
        best->fd = fd < 0 ? fd : -ESTALE;
    close_fd(&fd);
}

int mapped_open(const struct places *places, const struct opener_request *request, struct stat *ret_status)
{
    struct choice best = { .fd = -ENOENT };
    struct stat status = { 0 };
    if (!request->is_copy)
        consider(&best, open_live(places->member, &request->mapping, &status), &status, fit_of_live, request);

    const int roots[] = { places->member_root, places->container_root };
    for (size_t i = 0; i < ARRAY_SIZE(roots) && best.fit != FIT_GOOD; i++)
        consider(&best, files_open_in(roots[i], request->path, &status), &status, fit_by_path, request);

    *ret_status = best.status;
    return best.fd;
}
