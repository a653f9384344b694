/* The collector's end of the profile worker: starts it when needed, and notices when it dies or hangs. */
#pragma once

#include "daemon/system/launcher.h"
#include "lib/protocol/channel.h"

#include <systemd/sd-event.h>

/* Set the first five, and zero the rest but for the channel's descriptor. */
struct worker_link {
    sd_event *loop;
    struct launcher *launcher;
    void (*on_message)(const struct message *message, void *userdata);
    void (*on_lost)(uint64_t culprit, void *userdata); /* the session that it crashed on, or 0 */
    void *userdata;

    struct channel channel;
    sd_event_source *io;
    sd_event_source *sending;
    sd_event_source *timer;
    size_t sessions; /* its user keeps this; with none for a while, the worker is let go */
    unsigned silent_ticks;
    unsigned idle_ticks;
    uint64_t culprit;
};

/* Does nothing if it runs. */
int worker_link_start(struct worker_link *link, struct error *error);
void worker_link_stop(struct worker_link *link);

/* As channel_post. The worker must have been started. */
void *worker_link_post(struct worker_link *link, uint32_t type, uint64_t session, size_t size);
