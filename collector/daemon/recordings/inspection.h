/*
 * The collector's end of one profile's inspector. That is started with the first interpreter, and does not
 * wait for the worker, so that a short job is read while it lives.
 */
#pragma once

#include "daemon/system/launcher.h"
#include "lib/model/container.h"
#include "lib/protocol/inspector_protocol.h"
#include "lib/protocol/worker_protocol.h"
#include "lib/text/warnings.h"
#include "sampling/language_program.h"

#include <systemd/sd-event.h>

struct inspection;

/* All is borrowed. */
struct inspection_parts {
    sd_event *loop;
    struct launcher *launcher;
    const struct language_program *program;
    uint64_t cgroup_id;
    uid_t owner;
    int cgroup_fd, root_fd;
    struct warnings *warnings;
    void (*on_layout)(void *userdata);
    void (*on_chain)(const void *named, size_t size, void *userdata); /* once for each that is awaited */
    void *userdata;
    bool rests; /* it has an inspector only while the container's interpreters are being sampled */
};

struct inspection *inspection_new(struct inspection_parts parts);
void inspection_free(struct inspection *inspection);

/* Has a RECORD_MMAP looked into, if its file has the name of an interpreter. */
void inspection_note_mapping(struct inspection *inspection, const struct record *mmap);

/* The same for a struct interpreter_mapping from the worker, which is not trusted. */
void inspection_take_mapping(struct inspection *inspection, const void *bytes, size_t size);

enum chain_state inspection_take_chain(struct inspection *inspection, const struct record *sample);

/* Nobody awaits those any more that it has taken so far. */
void inspection_forget_chains(struct inspection *inspection);

/* Call it every second. */
void inspection_check(struct inspection *inspection);
