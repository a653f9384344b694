#include "serve/clients.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/protocol/address.h"

#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

/* Past this, the one that has waited longest is dropped. */
#define WAITING_MAX 512

/* While others wait for its place, a client has this long to take its answer. */
#define TURN SECOND

/* While anyone waits, deadlines and turns are checked this often. */
#define TICK_MILLISECONDS 100

struct waiting {
    int fd;
    union address address;
    socklen_t address_size;
    uint64_t deadline;
    bool has_request;
    TAILQ_ENTRY(waiting) link;
};

struct place {
    int daemons_fd; /* only to recognize it: the daemon may have closed it. -1 if the place is free. */
    int own_fd;
    uint64_t turn_ends;
};

struct clients {
    int listening_fd;
    int epoll;
    int place_freed;
    TAILQ_HEAD(waiting_list, waiting) waiting; /* the oldest first */
    size_t waiting_count;

    pthread_mutex_t lock; /* for the places */
    struct place *places;
    unsigned place_count;
};

static int wake_on(const struct clients *clients, int fd, uint32_t events, void *tag)
{
    return epoll_ctl(clients->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){ events, { tag } });
}

struct clients *clients_new(int listening_fd, unsigned places)
{
    struct clients *clients = NEW(struct clients);
    *clients = (struct clients){
        .listening_fd = listening_fd,
        .epoll = epoll_create1(EPOLL_CLOEXEC),
        .place_freed = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .waiting = TAILQ_HEAD_INITIALIZER(clients->waiting),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .places = NEW_ARRAY(struct place, places),
        .place_count = places,
    };
    for (unsigned i = 0; i < places; i++)
        clients->places[i] = (struct place){ -1, -1, 0 };
    if (wake_on(clients, clients->place_freed, EPOLLIN | EPOLLET, NULL) == 0 &&
        wake_on(clients, listening_fd, EPOLLIN | EPOLLET, NULL) == 0)
        return clients;
    clients_free(clients);
    return NULL;
}

static void stop_waiting(struct clients *clients, struct waiting *client)
{
    TAILQ_REMOVE(&clients->waiting, client, link);
    clients->waiting_count--;
    close_fd(&client->fd);
    free(client);
}

static void vacate(struct place *place)
{
    close_fd(&place->own_fd);
    *place = (struct place){ -1, -1, 0 };
}

void clients_free(struct clients *clients)
{
    FOREACH_SAFE(client, &clients->waiting, link)
        stop_waiting(clients, client);
    for (unsigned i = 0; i < clients->place_count; i++)
        vacate(&clients->places[i]);
    close_fd(&clients->epoll);
    close_fd(&clients->place_freed);
    free(clients->places);
    free(clients);
}

static struct place *find_place(struct clients *clients, int daemons_fd)
{
    for (unsigned i = 0; i < clients->place_count; i++)
        if (clients->places[i].daemons_fd == daemons_fd)
            return &clients->places[i];
    return NULL;
}

static struct place *place_of(struct clients *clients, struct MHD_Connection *connection)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    return info && info->connect_fd >= 0 ? find_place(clients, info->connect_fd) : NULL;
}

void clients_note_answering(struct clients *clients, struct MHD_Connection *connection, bool is_answering)
{
    pthread_mutex_lock(&clients->lock);
    struct place *place = place_of(clients, connection);
    if (place)
        place->turn_ends = is_answering ? NO_DEADLINE : clock_monotonic() + TURN;
    pthread_mutex_unlock(&clients->lock);
}

void clients_note_closed(struct clients *clients, struct MHD_Connection *connection)
{
    pthread_mutex_lock(&clients->lock);
    struct place *place = place_of(clients, connection);
    if (place)
        vacate(place);
    pthread_mutex_unlock(&clients->lock);
    eventfd_write(clients->place_freed, 1);
}

/* A free place, or else that of the client whose turn has been over for longest. */
static bool take_place(struct clients *clients, int fd)
{
    uint64_t now = clock_monotonic();
    pthread_mutex_lock(&clients->lock);
    struct place *place = find_place(clients, fd); /* its last client failed without a notice */
    if (place)
        vacate(place);
    place = clients->places;
    for (unsigned i = 1; i < clients->place_count; i++)
        if (clients->places[i].turn_ends < place->turn_ends)
            place = &clients->places[i];

    bool is_available = place->turn_ends <= now;
    if (is_available) {
        if (place->own_fd >= 0)
            shutdown(place->own_fd, SHUT_RDWR);
        vacate(place);
        *place = (struct place){ fd, fcntl(fd, F_DUPFD_CLOEXEC, 0), now + TURN };
    }
    pthread_mutex_unlock(&clients->lock);
    return is_available;
}

/* The newest go first, so that a crowd of slow clients does not stand before a scrape. */
static void hand_over(struct clients *clients, struct MHD_Daemon *daemon)
{
    for (struct waiting *client = TAILQ_LAST(&clients->waiting, waiting_list), *older; client;
         client = older) {
        older = TAILQ_PREV(client, waiting_list, link);
        if (!client->has_request)
            continue;
        if (!take_place(clients, client->fd))
            return;
        epoll_ctl(clients->epoll, EPOLL_CTL_DEL, client->fd, NULL);
        MHD_add_connection(daemon, MOVE_FD(client->fd), &client->address.any, client->address_size);
        stop_waiting(clients, client);
    }
}

/* It only looks, and leaves the reading to the daemon. What is too long is the daemon's to refuse. */
static void look_for_request(struct clients *clients, struct waiting *client, uint32_t events)
{
    char text[CLIENT_HEADERS_MAX];
    ssize_t size = recv(client->fd, text, sizeof text, MSG_PEEK | MSG_DONTWAIT);
    size_t length = (size_t)MAX(size, 0);
    client->has_request =
        length == sizeof text || memmem(text, length, "\n\r\n", 3) || memmem(text, length, "\n\n", 2);
    if (!client->has_request && (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)))
        stop_waiting(clients, client);
}

/* Gives whether more may be there. It takes few at once, so that none is dropped before it was looked at. */
static bool accept_some(struct clients *clients)
{
    for (int i = 0; i < WAITING_MAX / 16; i++) {
        AUTO_FREE struct waiting *client = NEW(struct waiting);
        client->address_size = sizeof client->address;
        client->fd = accept4(clients->listening_fd, &client->address.any, &client->address_size,
                             SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (client->fd < 0)
            return errno == ECONNABORTED;

        client->deadline = clock_monotonic() + CLIENT_IDLE_SECONDS * SECOND;
        wake_on(clients, client->fd, EPOLLIN | EPOLLRDHUP | EPOLLET, client);
        TAILQ_INSERT_TAIL(&clients->waiting, client, link);
        clients->waiting_count++;
        client = NULL;
        if (clients->waiting_count > WAITING_MAX)
            /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow TAILQ_REMOVE */
            stop_waiting(clients, TAILQ_FIRST(&clients->waiting));
    }
    return true;
}

void clients_admit(struct clients *clients, struct MHD_Daemon *daemon, int stop_fd)
{
    wake_on(clients, stop_fd, EPOLLIN, clients);
    for (bool has_more = true;;) {
        struct epoll_event events[WAITING_MAX];
        int timeout = has_more ? 0 : clients->waiting_count > 0 ? TICK_MILLISECONDS : -1;
        int count = epoll_wait(clients->epoll, events, ARRAY_SIZE(events), timeout);
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr == clients)
                return;
            if (events[i].data.ptr)
                look_for_request(clients, events[i].data.ptr, events[i].events);
        }
        hand_over(clients, daemon);

        uint64_t now = clock_monotonic();
        FOREACH_SAFE(client, &clients->waiting, link)
            if (client->deadline <= now)
                stop_waiting(clients, client);
        has_more = accept_some(clients);
    }
}
