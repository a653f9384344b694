#include "worker/inspector/interpreters.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "worker/inspector/opening.h"
#include "worker/inspector/readers.h"

/* Past these, the one that was used longest ago goes. Its next sample has it found again. */
#define INTERPRETERS_MAX 1024
#define LOADING_MAX 64

#define RETRY_PAUSE_MIN (2 * MILLISECOND)
#define LOADING_TIME_MAX (30 * SECOND)

#define COMPARED_BYTES 64

struct entry {
    struct interpreter interpreter;
    struct exec_identity exec;
    pid_t pid;
    int memory;
    uint64_t code; /* an address of its file */
    uint64_t found, used;
    uint64_t next_try; /* 0 once it is described */
    struct exports exports;
};

static void entry_free(struct entry *entry)
{
    close_fd(&entry->memory);
    exports_release(&entry->exports);
    free(entry->interpreter.facts);
    free(entry);
}
DEFINE_AUTO(entry, entry_free)

static void forget(struct interpreters *interpreters, struct entry *entry)
{
    entry_free(table_remove(&interpreters->by_exec, &entry->exec, sizeof entry->exec));
}

static void make_room(struct interpreters *interpreters)
{
    struct entry *oldest = NULL, *oldest_loading = NULL;
    struct table_cursor cursor = { 0 };
    size_t loading = 0;
    for (struct entry *entry; (entry = table_next(&interpreters->by_exec, &cursor));) {
        if (!oldest || entry->used < oldest->used)
            oldest = entry;
        if (entry->next_try && (loading++ == 0 || entry->used < oldest_loading->used))
            oldest_loading = entry;
    }
    if (loading >= LOADING_MAX)
        forget(interpreters, oldest_loading);
    else if (oldest && interpreters->by_exec.count >= INTERPRETERS_MAX)
        forget(interpreters, oldest);
}

static void warn(const struct interpreters *interpreters, enum language_id language, const char *reason)
{
    AUTO_FREE char *text =
        must_format("%s's own functions are not named: %s", languages[language].name, reason);
    memcpy(channel_post(interpreters->channel, INSPECTED_WARNING, 0, strlen(text)), text, strlen(text));
}

static void send_layout(const struct interpreters *interpreters, const struct entry *entry)
{
    struct inspected_layout *body = channel_post(interpreters->channel, INSPECTED_LAYOUT, 0, sizeof *body);
    *body = (struct inspected_layout){ entry->exec, entry->interpreter.layout };
}

/* Gives false if it is given up. */
static bool describe(struct interpreters *interpreters, struct entry *entry)
{
    struct error error;
    int r = readers_describe(&entry->interpreter, &entry->exports, entry->memory, &error);
    uint64_t now = clock_monotonic();
    if (r == 0) {
        entry->next_try = 0;
        exports_release(&entry->exports);
        send_layout(interpreters, entry);
        return true;
    }

    bool is_gone = !memory_read(entry->memory, entry->code, &(char){ 0 }, 1);
    entry->next_try = now + MAX(RETRY_PAUSE_MIN, (now - entry->found) / 8);
    if (!is_gone && r == -EAGAIN && now - entry->found < LOADING_TIME_MAX)
        return true;
    if (!is_gone)
        warn(interpreters, entry->interpreter.layout.language,
             r == -EAGAIN ? "this build keeps its frames in an unknown way" : error.text);
    forget(interpreters, entry);
    return false;
}

/* The process may have executed another program since it mapped the file. */
static bool is_still_mapped(int memory, int fd, const struct record_mmap *area)
{
    char mapped[COMPARED_BYTES], stored[COMPARED_BYTES];
    return memory_read(memory, area->start, mapped, sizeof mapped) &&
           memory_read(fd, area->offset, stored, sizeof stored) && memcmp(mapped, stored, sizeof mapped) == 0;
}

static int read_file(struct entry *entry, const struct interpreter_mapping *mapping, struct error *error)
{
    AUTO_CLOSE int fd = opening_file(mapping);
    if (fd < 0 || !is_still_mapped(entry->memory, fd, &mapping->area))
        return -ENOENT;
    return exports_read(&entry->exports, fd, &mapping->area, &languages[mapping->language], error);
}

void interpreters_discover(struct interpreters *interpreters, const struct interpreter_mapping *mapping)
{
    AUTO(entry) *entry = NEW(struct entry);
    entry->memory = opening_memory(mapping->pid, &entry->exec);
    if (entry->memory == -EACCES || entry->memory == -EPERM)
        warn(interpreters, mapping->language, "the container's owner may not read that process's memory");
    if (entry->memory < 0)
        return;

    /* Without random addresses, a later process can have the same identity. Else the first file counts. */
    struct entry *known = table_get(&interpreters->by_exec, &entry->exec, sizeof entry->exec);
    if (known && (known->pid == mapping->pid || known->code != mapping->area.start)) {
        if (!known->next_try)
            send_layout(interpreters, known);
        return;
    }

    struct error error;
    int r = read_file(entry, mapping, &error);
    if (r < 0 && r != -ENOENT)
        warn(interpreters, mapping->language, error.text);
    if (r < 0)
        return;
    if (known)
        forget(interpreters, known);
    make_room(interpreters);

    entry->interpreter.layout.language = mapping->language;
    entry->pid = mapping->pid;
    entry->code = mapping->area.start;
    entry->found = entry->used = clock_monotonic();
    table_put(&interpreters->by_exec, &entry->exec, sizeof entry->exec, entry);
    describe(interpreters, MOVE(entry));
}

uint64_t interpreters_retry(struct interpreters *interpreters)
{
    uint64_t next = NO_DEADLINE, now = clock_monotonic();
    struct table_cursor cursor = { 0 };
    for (struct entry *entry; (entry = table_next(&interpreters->by_exec, &cursor));)
        if (entry->next_try && (entry->next_try > now || describe(interpreters, entry)))
            next = MIN(next, entry->next_try ?: NO_DEADLINE);
    return next;
}

const struct interpreter *interpreters_find(struct interpreters *interpreters,
                                            const struct exec_identity *exec, int *ret_memory)
{
    struct entry *entry = table_get(&interpreters->by_exec, exec, sizeof *exec);
    if (!entry || entry->next_try)
        return NULL;
    entry->used = clock_monotonic();
    *ret_memory = entry->memory;
    return &entry->interpreter;
}
