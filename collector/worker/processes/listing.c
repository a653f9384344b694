#include "worker/processes/listing.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "worker/processes/module.h"

#include <inttypes.h>

#define LISTING_BYTES_MAX (32 * MIB)

static void listing_free(void *value)
{
    struct listing *listing = value;
    if (listing)
        buffer_release(&listing->executable);
    free(listing);
}

void listings_release(struct table *listings)
{
    table_release(listings, listing_free);
}

struct area {
    const char *line;
    const char *path;
    struct record_mmap mmap;
    bool is_executable, is_file;
};

static struct area read_area(char *line)
{
    if (!line)
        return (struct area){ 0 };
    struct record record = record_of_maps_line(line, 0);
    const char *permissions = strchr(line, ' ');
    return (struct area){ line, record.text, record.mmap,
                          permissions && strnlen(permissions, 4) == 4 && permissions[3] == 'x',
                          !path_is_anonymous(record.text) };
}

/* Code that was copied leaves a hole among its file's mappings. The opener checks the guess. */
static void add_original(struct buffer *lines, const struct area *before, const struct area *area,
                         const struct area *after)
{
    uint64_t start = area->mmap.start, end = start + area->mmap.length, offset = 0;
    bool is_within = before->is_file && after->is_file && text_equal(before->path, after->path);
    bool follows = before->is_file && before->mmap.start + before->mmap.length == start;
    const struct area *file = after;

    if (after->is_file && after->is_executable && after->mmap.start == end &&
        after->mmap.offset >= area->mmap.length) {
        offset = after->mmap.offset - area->mmap.length;
    } else if (follows && (before->is_executable || is_within)) {
        file = before;
        offset = before->mmap.offset + before->mmap.length;
    } else if (is_within || !after->is_file || after->mmap.offset == 0) {
        return;
    }
    buffer_add_format(lines, "%" PRIx64 "-%" PRIx64 " r-xp %" PRIx64 " %x:%x %" PRIu64 " %s", start, end,
                      offset, file->mmap.file.major, file->mmap.file.minor, file->mmap.file.inode,
                      file->path);
    buffer_add_char(lines, '\0');
}

static void add_executable_lines(struct buffer *lines, char *text)
{
    struct area before = { 0 }, area = read_area(strsep(&text, "\n"));
    while (area.line) {
        struct area after = read_area(strsep(&text, "\n"));
        if (area.is_executable && !area.is_file && !text_after(area.path, "[v"))
            add_original(lines, &before, &area, &after);
        if (area.is_executable)
            buffer_add(lines, area.line, strlen(area.line) + 1);
        before = area;
        area = after;
    }
}

void listings_put(struct table *listings, pid_t pid, int fd, uint64_t time, bool is_same_program)
{
    AUTO_BUFFER struct buffer text = { 0 };
    struct listing *listing = NEW(struct listing);
    listing->time = time;
    listing->is_same_program = is_same_program;

    listing->failure = fd < 0                       ? fd
                       : lseek(fd, 0, SEEK_SET) < 0 ? -errno
                                                    : file_read_all(fd, LISTING_BYTES_MAX, &text);
    if (listing->failure == 0)
        add_executable_lines(&listing->executable, text.data);
    listing_free(table_put_number(listings, (uint64_t)pid, listing));
}
