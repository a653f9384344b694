#include "daemon/runs/fdstore_save.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/protocol/packet.h"
#include "storage/state_output.h"

#include <sys/mman.h>
#include <sys/socket.h>

#define OWN_DESCRIPTORS 2 /* the cgroup and the record */

/* Once the store is half full, runs share sockets. Its other half then holds the highest max-containers. */
#define SHARING_RUNS_MAX 32
#define SHARING_DESCRIPTORS_MAX 512

struct fdstore_item {
    char *name;
    size_t stored;
    size_t queued;
    TAILQ_HEAD(, entry) entries; /* the running runs whose latest copy it has */
    size_t entry_count;
    uint64_t snapshot; /* that must be saved before it is removed */
    bool is_retiring;
    TAILQ_ENTRY(fdstore_item) link;
};

struct entry {
    struct watch *watch;
    struct fdstore_item *item; /* NULL until it is stored */
    TAILQ_ENTRY(entry) in_item;
    bool is_waiting;
    TAILQ_ENTRY(entry) link;
};

struct fdstore_save {
    struct fdstore_save_parts parts;
    struct watch_listener listener;
    struct table entries; /* by serial */
    struct table items;   /* by name */
    struct fdstore_item *latest;
    size_t queued; /* in all items */
    uint32_t last_name;
    TAILQ_HEAD(, entry) waiting;
    TAILQ_HEAD(, fdstore_item) retiring;
};

static struct fdstore_item *item_new(struct fdstore_save *save, const char *name, size_t stored,
                                     size_t queued)
{
    struct fdstore_item *item = NEW(struct fdstore_item);
    *item = (struct fdstore_item){ .name = must_strdup(name), .stored = stored, .queued = queued };
    TAILQ_INIT(&item->entries);
    table_put(&save->items, name, strlen(name), item);
    save->queued += queued;
    return item;
}

static void item_free(void *value)
{
    struct fdstore_item *item = value;
    free(item->name);
    free(item);
}

void fdstore_save_retire(struct fdstore_save *save, struct fdstore_item *item)
{
    if (item->is_retiring)
        TAILQ_REMOVE(&save->retiring, item, link);
    item->is_retiring = true;
    if (item->snapshot <= save->parts.progress->saved)
        TAILQ_INSERT_HEAD(&save->retiring, item, link);
    else
        TAILQ_INSERT_TAIL(&save->retiring, item, link);
}

static struct entry *entry_of(struct fdstore_save *save, struct watch *watch)
{
    struct entry *entry = table_get_number(&save->entries, watch->run->serial);
    if (!entry) {
        entry = NEW(struct entry);
        entry->watch = watch;
        table_put_number(&save->entries, watch->run->serial, entry);
    }
    return entry;
}

static void stop_waiting(struct fdstore_save *save, struct entry *entry)
{
    if (entry->is_waiting)
        TAILQ_REMOVE(&save->waiting, entry, link);
    entry->is_waiting = false;
}

/* `item` may be NULL. The one that it leaves still holds its descriptors, and so has to go. */
static void move_entry(struct fdstore_save *save, struct entry *entry, struct fdstore_item *item)
{
    stop_waiting(save, entry);
    if (entry->item) {
        TAILQ_REMOVE(&entry->item->entries, entry, in_item);
        entry->item->entry_count--;
        fdstore_save_retire(save, entry->item);
    }
    entry->item = item;
    if (item) {
        TAILQ_INSERT_TAIL(&item->entries, entry, in_item);
        item->entry_count++;
    }
}

static size_t descriptors_of(const struct entry *entry)
{
    return OWN_DESCRIPTORS + counter_set_descriptors(entry->watch->counters);
}

/* Its counts are without what the counters hold, so it stays true for as long as they are open. */
static int make_record(const char *boot_id, const struct saved_run *saved)
{
    AUTO_BUFFER struct buffer header = { 0 }, contents = { 0 };
    struct state_lines lines = { .last_serial = saved->run->serial };
    state_add_run(&lines, saved);
    state_put_header(&lines, boot_id, &(struct health){ 0 }, &header);
    state_put(&header, &lines, &contents, NULL);
    state_lines_release(&lines);

    AUTO_CLOSE int fd = memfd_create("ociperf-run", MFD_CLOEXEC);
    if (fd < 0)
        return -errno;
    return file_write_all(fd, contents.data, contents.length) ?: MOVE_FD(fd);
}

static int queue_run(int socket_fd, const char *boot_id, const struct watch *watch)
{
    struct run run = *watch->run;
    struct saved_run saved = { .run = &run };
    counter_set_describe(watch->counters, &saved);
    AUTO_FREE struct kept_counter *counters = saved.counters;
    AUTO_CLOSE int record = make_record(boot_id, &saved);
    counts_release(&run.counts);
    if (record < 0)
        return record;

    size_t count = 0;
    AUTO_FREE int *fds = NEW_ARRAY(int, saved.counter_count + OWN_DESCRIPTORS);
    for (; count < saved.counter_count; count++)
        fds[count] = counters[count].fd;
    fds[count++] = watch->cgroup_fd;
    fds[count++] = record;

    for (size_t done = 0, part; done < count; done += part) {
        part = MIN(count - done, PACKET_SENT_DESCRIPTORS_MAX);
        struct queued_message message = { QUEUED_VERSION, done + part == count, clock_monotonic() };
        ssize_t sent = packet_send(socket_fd, &message, sizeof message, fds + done, part, MSG_DONTWAIT);
        if (sent < 0)
            return sent == -EAGAIN ? -ENOBUFS : (int)sent; /* nobody reads, so waiting would not help */
    }
    return 0;
}

/* The runs for one socket. */
struct batch {
    struct entry *entries[SHARING_RUNS_MAX];
    size_t count;
    size_t descriptors;
};

static bool batch_add(struct batch *batch, struct entry *entry)
{
    size_t descriptors = batch->descriptors + descriptors_of(entry);
    if (batch->count == SHARING_RUNS_MAX || (batch->count > 0 && descriptors > SHARING_DESCRIPTORS_MAX))
        return false;
    batch->entries[batch->count++] = entry;
    batch->descriptors = descriptors;
    return true;
}

/* Those that wait, and the latest socket's if all of them fit too. */
static struct batch next_batch(const struct fdstore_save *save)
{
    struct batch batch = { 0 };
    bool shares = fdstore_is_half_full(save->parts.store);
    struct entry *entry = TAILQ_FIRST(&save->waiting);
    while (entry && batch_add(&batch, entry) && shares)
        entry = TAILQ_NEXT(entry, link);
    if (!shares || !save->latest)
        return batch;

    struct batch merged = batch;
    TAILQ_FOREACH(entry, &save->latest->entries, in_item)
        if (!entry->is_waiting && !batch_add(&merged, entry))
            return batch;
    return merged;
}

static struct fdstore_name unused_name(struct fdstore_save *save)
{
    struct fdstore_name name;
    do
        snprintf(name.text, sizeof name.text, "r%07x", ++save->last_name & 0xfffffff);
    while (table_get(&save->items, name.text, strlen(name.text)));
    return name;
}

static int store_next_batch(struct fdstore_save *save)
{
    /*
     * A user with more descriptors in sockets than it may have open can send no more, not even to the
     * launcher. So they get the budget and only half of the reserve.
     */
    const struct descriptor_budget *budget = save->parts.budget;
    if (fdstore_room(save->parts.store) == 0 || save->queued > budget->limit + budget->connections)
        return TAILQ_EMPTY(&save->retiring) ? -EXFULL : -ENODATA;

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    AUTO_CLOSE int sending = ends[0];
    AUTO_CLOSE int queue = ends[1];
    struct batch batch = next_batch(save);
    struct fdstore_name name = unused_name(save);
    int r = 0;
    for (size_t i = 0; i < batch.count && r == 0; i++)
        r = queue_run(sending, save->parts.boot_id, batch.entries[i]->watch);
    r = r ?: fdstore_add(save->parts.store, name.text, &queue, 1);
    if (r < 0)
        return r;

    save->latest = item_new(save, name.text, 1, batch.descriptors);
    for (size_t i = 0; i < batch.count; i++)
        move_entry(save, batch.entries[i], save->latest);
    return 0;
}

/* One that still has running runs comes back here when they move. */
static int remove_item(struct fdstore_save *save, struct fdstore_item *item)
{
    int r = item->entry_count > 0 ? 0 : fdstore_remove(save->parts.store, item->name, item->stored);
    if (r < 0)
        return r;
    TAILQ_REMOVE(&save->retiring, item, link);
    item->is_retiring = false;
    FOREACH_SAFE(entry, &item->entries, in_item) {
        if (!entry->is_waiting)
            TAILQ_INSERT_TAIL(&save->waiting, entry, link);
        entry->is_waiting = true;
    }
    if (item->entry_count > 0)
        return 0;

    if (save->latest == item)
        save->latest = NULL;
    save->queued -= item->queued;
    item_free(table_remove(&save->items, item->name, strlen(item->name)));
    return 0;
}

static int send_next(void *userdata)
{
    struct fdstore_save *save = userdata;
    struct fdstore_item *item = TAILQ_FIRST(&save->retiring);
    if (item && item->snapshot <= save->parts.progress->saved)
        return remove_item(save, item);
    return TAILQ_EMPTY(&save->waiting) ? -ENODATA : store_next_batch(save);
}

/* The newest run waits in front: the state file does not have it yet. */
static void on_reopened(struct watch *watch, void *userdata)
{
    struct fdstore_save *save = userdata;
    struct entry *entry = entry_of(save, watch);
    stop_waiting(save, entry);
    TAILQ_INSERT_HEAD(&save->waiting, entry, link);
    entry->is_waiting = true;
    fdstore_wake(save->parts.store);
}

static void on_started(struct watch *watch, void *save)
{
    if (!entry_of(save, watch)->item)
        on_reopened(watch, save);
}

static void on_ended(struct watch *watch, void *userdata)
{
    struct fdstore_save *save = userdata;
    AUTO_FREE struct entry *entry = table_remove_number(&save->entries, watch->run->serial);
    if (entry->item)
        entry->item->snapshot = save->parts.progress->made + 1;
    move_entry(save, entry, NULL);
}

struct fdstore_item *fdstore_save_note_item(struct fdstore_save *save, const char *name, size_t stored,
                                            size_t queued)
{
    fdstore_note_kept(save->parts.store, stored);
    return item_new(save, name, stored, queued);
}

void fdstore_save_note_kept(struct fdstore_save *save, struct watch *watch, struct fdstore_item *item)
{
    move_entry(save, entry_of(save, watch), item);
}

int fdstore_save_new(sd_event *loop, struct watches *watches, struct fdstore_save_parts parts,
                     struct fdstore_save **ret, struct error *error)
{
    struct fdstore_save *save = *ret = NEW(struct fdstore_save);
    save->parts = parts;
    save->listener = (struct watch_listener){
        .started = on_started, .reopened = on_reopened, .ended = on_ended, .userdata = save
    };
    TAILQ_INIT(&save->waiting);
    TAILQ_INIT(&save->retiring);
    watches_listen(watches, &save->listener);
    return fdstore_serve(parts.store, loop, send_next, save, error);
}

void fdstore_save_free(struct fdstore_save *save)
{
    table_release(&save->entries, free);
    table_release(&save->items, item_free);
    free(save);
}
