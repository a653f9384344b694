#include "daemon/system/fdstore.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/loop/priorities.h"
#include "lib/protocol/packet.h"
#include "lib/text/parse.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#define WAIT_MAX (2 * SECOND)

struct fdstore {
    int fd;
    uint64_t capacity;
    size_t used;
    sd_event_source *writable; /* on while there may be something to send */
    int (*send)(void *userdata);
    void *userdata;
    bool warned;
};

static int connect_to_systemd(void)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    const char *path = getenv("NOTIFY_SOCKET") ?: "";
    size_t length = strlen(path);
    if ((*path != '/' && *path != '@') || length >= sizeof address.sun_path)
        return -1;
    memcpy(address.sun_path, path, length + 1);
    if (*path == '@')
        address.sun_path[0] = '\0';

    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    return fd >= 0 && connect(fd, (const struct sockaddr *)&address, size) == 0 ? MOVE_FD(fd) : -1;
}

struct fdstore *fdstore_connect(void)
{
    int fd = connect_to_systemd();
    if (fd < 0)
        return NULL;
    struct fdstore *store = NEW(struct fdstore);
    *store = (struct fdstore){ .fd = fd, .capacity = FDSTORE_DESCRIPTORS_MAX };

    /* systemd tells from version 254 on. An older one closes what it has no room for. */
    struct error error;
    parse_number(getenv("FDSTORE") ?: "", 0, FDSTORE_DESCRIPTORS_MAX, &store->capacity, &error);
    return store;
}

void fdstore_free(struct fdstore *store)
{
    sd_event_source_disable_unref(store->writable);
    close_fd(&store->fd);
    free(store);
}

static int on_writable(sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *userdata)
{
    struct fdstore *store = userdata;
    int r = store->send(store->userdata);
    if (r == 0 || r == -EAGAIN)
        return 0;

    if (r == -EXFULL && !store->warned)
        log_warning("systemd's descriptor store is full, so a restart would leave a gap in some runs: raise "
                    "FileDescriptorStoreMax, which is %ju, or LimitNOFILE",
                    (uintmax_t)store->capacity);
    else if (r != -ENODATA && !store->warned)
        log_warning("cannot use systemd's descriptor store, so a restart would leave a gap: %s",
                    strerror(-r));
    store->warned |= r != -ENODATA;

    /* A systemd that executes itself anew may have another socket. */
    AUTO_CLOSE int fresh = r == -ECONNREFUSED || r == -ENOTCONN ? connect_to_systemd() : -1;
    if (fresh >= 0 && sd_event_source_set_io_fd(source, fresh) >= 0) {
        close_fd(&store->fd);
        store->fd = MOVE_FD(fresh);
    }
    return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

int fdstore_serve(struct fdstore *store, sd_event *loop, int (*send)(void *userdata), void *userdata,
                  struct error *error)
{
    store->send = send;
    store->userdata = userdata;
    int r = sd_event_add_io(loop, &store->writable, store->fd, EPOLLOUT, on_writable, store);
    if (r < 0)
        return FAIL(error, r, "cannot wait for systemd's socket: %m");
    /* It takes turns with the requests, one message at a time. */
    sd_event_source_set_priority(store->writable, PRIORITY_REQUEST);
    sd_event_source_set_description(store->writable, "descriptor-store");
    return 0;
}

void fdstore_wake(struct fdstore *store)
{
    sd_event_source_set_enabled(store->writable, SD_EVENT_ON);
}

void fdstore_flush(struct fdstore *store)
{
    uint64_t deadline = clock_monotonic() + WAIT_MAX;
    for (int r = 0; r == 0 || (r == -EAGAIN && file_wait(store->fd, POLLOUT, deadline) == 0);)
        r = store->send(store->userdata);
}

size_t fdstore_room(const struct fdstore *store)
{
    return store->capacity - MIN(store->capacity, store->used);
}

bool fdstore_is_half_full(const struct fdstore *store)
{
    return store->used >= store->capacity / 2;
}

void fdstore_note_kept(struct fdstore *store, size_t count)
{
    store->used += count;
}

int fdstore_add(struct fdstore *store, const char *name, const int *fds, size_t count)
{
    /* A socket whose other end is closed polls as hung up, for which systemd would close it. */
    AUTO_FREE char *text = must_format("FDSTORE=1\nFDPOLL=0\nFDNAME=%s", name);
    ssize_t sent = packet_send(store->fd, text, strlen(text), fds, count, 0);
    store->used += sent < 0 ? 0 : count;
    return (int)MIN(sent, 0);
}

int fdstore_remove(struct fdstore *store, const char *name, size_t count)
{
    AUTO_FREE char *text = must_format("FDSTOREREMOVE=1\nFDNAME=%s", name);
    ssize_t sent = packet_send(store->fd, text, strlen(text), NULL, 0, 0);
    store->used -= sent < 0 ? 0 : count;
    return (int)MIN(sent, 0);
}

int fdstore_put_now(struct fdstore *store, const char *name, int fd)
{
    uint64_t deadline = clock_monotonic() + WAIT_MAX;
    int r;
    do
        r = fd < 0 ? fdstore_remove(store, name, 0) : fdstore_add(store, name, &fd, 1);
    while (r == -EAGAIN && file_wait(store->fd, POLLOUT, deadline) == 0);
    return r;
}
