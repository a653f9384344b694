#include "daemon/runs/fdstore_restore.h"

#include "daemon/system/inherited.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/kernel/cgroup.h"
#include "lib/kernel/perf_event.h"
#include "lib/protocol/packet.h"
#include "storage/state_input.h"

#include <sys/socket.h>
#include <sys/stat.h>

static void read_record(int fd, struct saved_state *record)
{
    AUTO_BUFFER struct buffer contents = { 0 };
    struct error error;
    struct stat status;
    saved_state_release(record);
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && lseek(fd, 0, SEEK_SET) == 0 &&
        file_read_all(fd, STATE_LINE_MAX, &contents) == 0)
        saved_state_parse(buffer_text(&contents), contents.length, record, &error);
}

static void release(struct fdstore_save *save, struct stored_run *stored)
{
    if (!stored->is_taken) {
        if (save)
            fdstore_save_retire(save, stored->item);
        close_fd(&stored->cgroup_fd);
        for (size_t i = 0; stored->saved && i < stored->saved->counter_count; i++)
            close_fd(&stored->saved->counters[i].fd);
    }
    saved_state_release(&stored->record);
}

static bool match_counters(struct saved_run *saved, struct kept_counter *found, size_t count)
{
    for (size_t i = 0; i < saved->counter_count; i++) {
        /* A socket gives them in this order. */
        size_t j = i;
        while (j < i + count && found[j % count].id != saved->counters[i].id)
            j++;
        if (j == i + count || found[j % count].fd < 0)
            return false;
        saved->counters[i].fd = MOVE_FD(found[j % count].fd);
    }
    return saved->counter_count > 0 || saved->account;
}

/* One run's descriptors. */
struct copy {
    int *fds;
    size_t count;
    uint64_t written;
};

/* Takes the descriptors. Each is told by what it is, as systemd gives its own back in no set order. */
static bool gather(struct stored_run *stored, const struct copy *copy)
{
    AUTO_FREE struct kept_counter *found = NULL;
    size_t count = 0;
    uint64_t id;

    for (size_t i = 0; i < copy->count; i++) {
        int fd = copy->fds[i];
        if (stored->cgroup_fd < 0 && cgroup_version(fd) > 0)
            stored->cgroup_fd = MOVE_FD(fd);
        else if (perf_event_read_id(fd, &id) == 0)
            *ARRAY_APPEND(found, count) = (struct kept_counter){ .id = id, .fd = MOVE_FD(fd) };
        else
            read_record(fd, &stored->record);
        close_fd(&fd);
    }

    struct saved_run *saved = stored->saved = stored->record.run_count == 1 ? stored->record.runs : NULL;
    bool is_whole = saved && saved->run->state == RUN_RUNNING && cgroup_id(stored->cgroup_fd, &id) == 0 &&
                    id == saved->run->container->cgroup_id && match_counters(saved, found, count);
    for (size_t i = 0; i < count; i++)
        close_fd(&found[i].fd);
    return is_whole;
}

/* Peeking gives copies of the descriptors, and leaves the queue as it is. */
static size_t peek_queue(int socket_fd, struct copy **copies)
{
    size_t copy_count = 0;
    for (struct copy *copy = NULL;;) {
        struct queued_message message = { 0 };
        int fds[PACKET_SENT_DESCRIPTORS_MAX];
        size_t count = ARRAY_SIZE(fds);
        if (packet_receive(socket_fd, &message, sizeof message, fds, &count, MSG_PEEK | MSG_DONTWAIT) <= 0)
            return copy_count;
        if (message.version != QUEUED_VERSION) {
            while (count > 0)
                close(fds[--count]);
            return copy_count;
        }

        if (!copy) {
            copy = ARRAY_APPEND(*copies, copy_count);
            *copy = (struct copy){ .written = message.written };
        }
        for (size_t i = 0; i < count; i++)
            *ARRAY_APPEND(copy->fds, copy->count) = fds[i];
        if (message.ends_run)
            copy = NULL;
    }
}

/* Takes all that has this name, and adds its whole runs. */
static void collect_item(struct fdstore_save *save, const char *name, int fd, struct stored_run **all,
                         size_t *count)
{
    AUTO_FREE struct copy *copies = NULL;
    size_t copy_count = 0, stored = 1, queued = 0;
    if (setsockopt(fd, SOL_SOCKET, SO_PEEK_OFF, &(int){ 0 }, sizeof(int)) == 0) {
        copy_count = peek_queue(fd, &copies);
        close(fd);
        for (size_t i = 0; i < copy_count; i++)
            queued += copies[i].count;
    } else {
        /* Version 0.1.0 stored a run's descriptors themselves. */
        *ARRAY_APPEND(copies, copy_count) = (struct copy){ 0 };
        for (; fd >= 0; fd = inherited_take(name))
            *ARRAY_APPEND(copies->fds, copies->count) = fd;
        stored = copies->count;
    }

    struct fdstore_item *item = save ? fdstore_save_note_item(save, name, stored, queued) : NULL;
    if (save && queued == 0)
        fdstore_save_retire(save, item);
    for (size_t i = 0; i < copy_count; i++) {
        struct stored_run run = { .item = item, .written = copies[i].written, .cgroup_fd = -1 };
        if (gather(&run, &copies[i]))
            *ARRAY_APPEND(*all, *count) = run;
        else
            release(save, &run);
        free(copies[i].fds);
    }
}

/* A run's latest copy goes first. */
static int compare_copies(const void *left, const void *right)
{
    const struct stored_run *a = left, *b = right;
    uint64_t serial_a = a->saved->run->serial, serial_b = b->saved->run->serial;
    return (serial_a > serial_b) - (serial_a < serial_b)
               ?: (a->written < b->written) - (a->written > b->written);
}

struct stored_run *stored_runs_collect(struct fdstore_save *save, size_t *ret_count)
{
    struct stored_run *all = NULL;
    size_t count = 0, kept = 0;
    const char *name;

    for (int fd; (fd = inherited_take_next(&name)) >= 0;)
        collect_item(save, name, fd, &all, &count);
    if (all)
        qsort(all, count, sizeof *all, compare_copies);
    for (size_t i = 0; all && i < count; i++) {
        if (kept > 0 && all[i].saved->run->serial == all[kept - 1].saved->run->serial)
            release(save, &all[i]);
        else
            all[kept++] = all[i];
    }
    *ret_count = kept;
    return all;
}

void stored_runs_free(struct fdstore_save *save, struct stored_run *runs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        release(save, &runs[i]);
    free(runs);
}
