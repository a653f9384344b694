#include "daemon/recordings/worker_link.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/protocol/worker_protocol.h"

#define TICK SECOND

/*
 * It hangs if it neither reads nor answers for this long, which is less than the 10 s that clients wait. A
 * hang of its own making it reports sooner.
 */
#define SILENT_TICKS_MAX 7

/* It keeps the kernel's symbols and the common libraries for the next short job. */
#define IDLE_TICKS_MAX 120

void worker_link_stop(struct worker_link *link)
{
    link->io = sd_event_source_disable_unref(link->io);
    link->sending = sd_event_source_disable_unref(link->sending);
    link->timer = sd_event_source_disable_unref(link->timer);
    channel_release(&link->channel);
}

static int lose(struct worker_link *link, const char *how)
{
    log_warning("the profile worker %s, and is replaced", how);
    worker_link_stop(link);
    launcher_kill_worker(link->launcher);
    link->on_lost(link->culprit, link->userdata);
    return 0;
}

static void send_queued(struct worker_link *link)
{
    /* A failure shows when reading, after its last words. */
    bool was_blocked = link->channel.is_blocked;
    if (channel_send(&link->channel) > 0 && was_blocked)
        link->silent_ticks = 0;
    sd_event_source_set_io_events(link->io,
                                  channel_queued(&link->channel) > 0 ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

static int on_sending(UNUSED sd_event_source *source, void *userdata)
{
    send_queued(userdata);
    return 0;
}

static int on_io(UNUSED sd_event_source *source, UNUSED int fd, uint32_t events, void *userdata)
{
    struct worker_link *link = userdata;
    if (events & EPOLLOUT)
        send_queued(link);
    if (events == EPOLLOUT)
        return 0;

    struct message *message;
    int r = channel_receive(&link->channel);
    while (r >= 0 && (r = channel_next(&link->channel, &message)) > 0) {
        link->silent_ticks = 0;
        if (message->type == WORKER_FAULT)
            link->culprit = message->session;
        else
            link->on_message(message, link->userdata);
    }
    return r < 0 ? lose(link, link->culprit ? "crashed" : "ended") : 0;
}

static int on_tick(sd_event_source *source, UNUSED uint64_t due, void *userdata)
{
    struct worker_link *link = userdata;
    link->idle_ticks = link->sessions > 0 ? 0 : link->idle_ticks + 1;
    if (link->idle_ticks > IDLE_TICKS_MAX) {
        worker_link_stop(link);
        return 0;
    }
    if (link->silent_ticks >= SILENT_TICKS_MAX)
        return lose(link, "hangs");
    if (link->silent_ticks++ == 0)
        worker_link_post(link, WORKER_PING, 0, 0);
    else
        launcher_continue_worker(link->launcher);
    return sd_event_source_set_time_relative(source, TICK / MICROSECOND);
}

int worker_link_start(struct worker_link *link, struct error *error)
{
    if (link->io)
        return 0;
    int fd = launcher_start_worker(link->launcher, error);
    if (fd < 0)
        return fd;
    link->channel = (struct channel){ .fd = fd, .message_max = WORKER_MESSAGE_MAX };
    link->silent_ticks = link->idle_ticks = 0;
    link->culprit = 0;

    int r = sd_event_add_io(link->loop, &link->io, fd, EPOLLIN, on_io, link);
    if (r >= 0)
        r = sd_event_add_defer(link->loop, &link->sending, on_sending, link);
    if (r >= 0)
        r = sd_event_add_time_relative(link->loop, &link->timer, CLOCK_MONOTONIC, TICK / MICROSECOND, 0,
                                       on_tick, link);
    if (r < 0) {
        worker_link_stop(link);
        return FAIL(error, r, "cannot wait for the profile worker: %m");
    }
    sd_event_source_set_enabled(link->timer, SD_EVENT_ON);
    sd_event_source_set_description(link->io, "worker");
    sd_event_source_set_description(link->sending, "worker-send");
    sd_event_source_set_description(link->timer, "worker-watch");
    return 0;
}

void *worker_link_post(struct worker_link *link, uint32_t type, uint64_t session, size_t size)
{
    if (channel_queued(&link->channel) == 0)
        sd_event_source_set_enabled(link->sending, SD_EVENT_ONESHOT);
    return channel_post(&link->channel, type, session, size);
}
