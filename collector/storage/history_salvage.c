/*
 * SQLite reads nothing below a damaged header or inner page, so this looks at each page itself for rows of
 * `runs`: https://www.sqlite.org/fileformat2.html. A row counts only if it matches its checksum.
 */
#include "storage/history_salvage.h"

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/text/json_input.h"
#include "storage/history_file.h"

#include <fcntl.h>

enum {
    TABLE_LEAF = 13,
    LEAF_HEADER_SIZE = 8,
    LINK_SIZE = 4, /* the number of the page on which a row goes on */
    LOCAL_MOST = HISTORY_PAGE_SIZE - 35,
    LOCAL_LEAST = (HISTORY_PAGE_SIZE - 12) * 32 / 255 - 23,
    ROW_SIZE_MAX = 1 << 20,
    RUNS_AT_ONCE = 2000,
    SET_ASIDE_MAX = 1000
};

/* Places in a row. The others are taken from the run, which has a checksum. */
enum {
    COLUMN_STARTED = 6,
    COLUMN_ENDED,
    COLUMN_PROVISIONAL,
    COLUMN_CHECKSUM,
    COLUMN_RUN,
    COLUMN_COUNT
};

struct salvage {
    int fd;
    struct history_entries found;
    size_t count;
};

static uint64_t read_big_endian(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;
    while (size-- > 0)
        value = value << 8 | cursor_u8(cursor);
    return value;
}

static uint64_t read_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    for (int i = 0; i < 8; i++) {
        uint8_t byte = cursor_u8(cursor);
        value = value << 7 | (byte & 0x7f);
        if (byte < 0x80)
            return value;
    }
    return value << 8 | cursor_u8(cursor);
}

/* Pages are numbered from 1. What a cut file lacks of its last one reads as zeros. */
static bool read_page(int fd, uint64_t number, uint8_t *page)
{
    memset(page, 0, HISTORY_PAGE_SIZE);
    return pread(fd, page, HISTORY_PAGE_SIZE, (off_t)((number - 1) * HISTORY_PAGE_SIZE)) > 0;
}

static bool read_row(int fd, struct cursor cell, struct buffer *row)
{
    uint64_t size = read_varint(&cell);
    read_varint(&cell); /* its number */
    uint64_t local =
        size <= LOCAL_MOST ? size : LOCAL_LEAST + (size - LOCAL_LEAST) % (HISTORY_PAGE_SIZE - LINK_SIZE);
    local = local <= LOCAL_MOST ? local : LOCAL_LEAST;
    const void *start = cursor_bytes(&cell, local);
    if (!start || size == 0 || size > ROW_SIZE_MAX)
        return false;

    buffer_add(row, start, local);
    for (uint64_t next = read_big_endian(&cell, LINK_SIZE); row->length < size;) {
        uint8_t page[HISTORY_PAGE_SIZE];
        if (next == 0 || !read_page(fd, next, page))
            return false;
        struct cursor rest = cursor_make(page, sizeof page);
        next = read_big_endian(&rest, LINK_SIZE);
        buffer_add(row, rest.at, MIN(rest.left, size - row->length));
    }
    return true;
}

/* Gives the run's text, or NULL. */
static char *read_columns(const struct buffer *row, uint64_t *numbers)
{
    static const uint8_t number_sizes[] = { 0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0 };
    struct cursor types = cursor_make(row->data, row->length), values = types;
    cursor_bytes(&values, read_varint(&types));

    const char *text = NULL;
    uint64_t size = 0;
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        uint64_t type = read_varint(&types);
        bool is_text = type >= ARRAY_SIZE(number_sizes);
        size = is_text ? (type - ARRAY_SIZE(number_sizes)) / 2 : number_sizes[type];
        text = is_text ? cursor_bytes(&values, size) : NULL;
        numbers[i] = is_text ? 0 : type == 9 ? 1 : read_big_endian(&values, size);
    }
    return text ? must_strndup(text, size) : NULL;
}

static void take_cell(struct salvage *salvage, struct cursor cell)
{
    AUTO_BUFFER struct buffer row = { 0 };
    AUTO_JSON json_object *run = NULL;
    uint64_t numbers[COLUMN_COUNT], uid;
    struct error error;
    AUTO_FREE char *text = read_row(salvage->fd, cell, &row) ? read_columns(&row, numbers) : NULL;
    if (!text || history_checksum(text) != numbers[COLUMN_CHECKSUM] ||
        json_parse(text, strlen(text), json_type_object, &run, &error) < 0 ||
        !json_unsigned(run, "uid", &uid))
        return;

    struct container *container =
        container_new((uid_t)uid, json_string(run, "id") ?: "", json_string(run, "name") ?: "",
                      json_string(run, "image") ?: "");
    const char *image_id = json_string(run, "image_id");
    container->image_id = image_id ? must_strdup(image_id) : NULL;
    struct history_entry *entry = NEW(struct history_entry);
    *entry = (struct history_entry){
        .record = { .container = container,
                    .steady_started = numbers[COLUMN_STARTED],
                    .steady_ended = numbers[COLUMN_ENDED] },
        .is_provisional = numbers[COLUMN_PROVISIONAL],
        .json = MOVE(text),
    };
    STAILQ_INSERT_TAIL(&salvage->found, entry, link);
    salvage->count++;
}

static void take_page(struct salvage *salvage, const uint8_t *page)
{
    struct cursor header = cursor_make(page + 3, 2);
    struct cursor places = cursor_make(page + LEAF_HEADER_SIZE, HISTORY_PAGE_SIZE - LEAF_HEADER_SIZE);
    for (uint64_t cells = read_big_endian(&header, 2); cells > 0 && !places.failed; cells--) {
        struct cursor cell = cursor_make(page, HISTORY_PAGE_SIZE);
        cursor_bytes(&cell, read_big_endian(&places, 2));
        take_cell(salvage, cell);
    }
}

static int copy_runs(const char *from, const char *to, size_t *ret_count, struct error *error)
{
    AUTO_CLOSE int fd = open(from, O_RDONLY | O_CLOEXEC);
    off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    if (size < 0)
        return FAIL(error, -errno, "%m");

    struct salvage salvage = { .fd = fd, .found = STAILQ_HEAD_INITIALIZER(salvage.found) };
    struct database file;
    history_file_open(&file, to, true);
    uint64_t last = ((uint64_t)size + HISTORY_PAGE_SIZE - 1) / HISTORY_PAGE_SIZE;
    for (uint64_t number = 1, written = 0; number <= last && !file.failure; number++) {
        uint8_t page[HISTORY_PAGE_SIZE];
        if (read_page(fd, number, page) && page[0] == TABLE_LEAF)
            take_page(&salvage, page);
        if (salvage.count - written >= RUNS_AT_ONCE || number == last) {
            history_file_write(&file, &salvage.found, 0, INT64_MAX);
            history_entries_release(&salvage.found);
            written = salvage.count;
        }
    }
    *ret_count = salvage.count;
    *error = file.error;
    return database_close(&file);
}

/* It keeps its own name too, so that a crash finds either history there. */
static int link_aside(const char *path, char **ret, struct error *error)
{
    for (unsigned number = 1; number <= SET_ASIDE_MAX; number++) {
        AUTO_FREE char *aside = must_format("%s.unusable-%u", path, number);
        if (link(path, aside) == 0) {
            AUTO_FREE char *journal = must_format("%s-journal", path);
            AUTO_FREE char *journal_aside = must_format("%s-journal", aside);
            rename(journal, journal_aside);
            *ret = MOVE(aside);
            return 0;
        }
        if (errno != EEXIST)
            break;
    }
    return FAIL(error, -errno, "%m");
}

int history_replace(const char *path, bool keep_runs, const struct error *reason)
{
    AUTO_FREE char *fresh = must_format("%s.tmp", path);
    AUTO_FREE char *aside = NULL;
    struct error error;
    size_t count = 0;

    unlink(fresh);
    int r = keep_runs ? copy_runs(path, fresh, &count, &error) : 0;
    r = r ?: link_aside(path, &aside, &error);
    if (r == 0 && (keep_runs ? rename(fresh, path) : unlink(path)) < 0)
        r = FAIL(&error, -errno, "%m");
    unlink(fresh);
    if (r < 0)
        log_error("cannot replace the unusable %s: %s", path, error.text);
    else
        log_warning("the history is set aside as %s, and goes on with %zu of its runs: %s", aside, count,
                    reason->text);
    return r;
}
