/* At each interval: reads every run, in slices, and hands a snapshot to the writer. */
#pragma once

#include "daemon/intervals/writer.h"
#include "daemon/runs/fdstore_save.h"
#include "daemon/runs/history_feed.h"

struct intervals;

struct intervals_parts {
    sd_event *loop;
    const struct settings *settings;
    struct registry *registry;
    struct watches *watches;
    struct history_feed *history;
    struct save_progress *progress;
    void (*on_interval)(void *userdata);            /* before the reads */
    const struct health *(*health)(void *userdata); /* as of this moment */
    void *userdata;
};

int intervals_new(struct intervals_parts parts, struct intervals **ret, struct error *error);
void intervals_free(struct intervals *intervals);

/* The numbers as they were last read, without the state's lines. */
struct snapshot *intervals_snapshot(struct intervals *intervals);

int intervals_start(struct intervals *intervals, struct writer *writer, struct error *error);

/* Has the next interval begin now. */
void intervals_restart(struct intervals *intervals);

/* A last read, and a last snapshot for the writer. */
void intervals_finish(struct intervals *intervals);
