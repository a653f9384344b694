/*
 * Looks each second at what can die or be deleted without a sign. It repairs what it can, and has the
 * collector end, so that it is restarted, for what only a start can set up.
 */
#pragma once

#include "daemon/intervals/writer.h"
#include "daemon/system/launcher.h"
#include "server/server.h"
#include "storage/history.h"

struct self_check_parts {
    struct settings *settings;
    struct server *server;
    struct launcher *launcher;
    struct writer *writer;
    struct history *history;
    bool has_systemd;
    void (*give_up)(const struct error *reason, void *userdata);
    void *userdata;
};

struct self_check;

int self_check_start(sd_event *loop, struct self_check_parts parts, struct self_check **ret,
                     struct error *error);
void self_check_free(struct self_check *check);

/* Adds the status's member `faults`: what is wrong, and takes a person to put right. */
void self_check_put_faults(const struct self_check *check, struct buffer *out);
