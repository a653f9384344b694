/* The rings of all CPUs, the events that write into them, and what has been read from them. */
#pragma once

#include "lib/kernel/descriptors.h"
#include "lib/model/snapshot.h"
#include "sampling/backlog.h"
#include "sampling/chain_pieces.h"
#include "sampling/language_program.h"
#include "sampling/ring.h"

#include <systemd/sd-event.h>

struct sampling_event;

/* One event on one CPU. */
struct source {
    struct sampling_event *sampling;
    struct cpu_ring *cpu_ring;
    int fd; /* -1 once it is stopped; its records may still wait */
    bool is_side_band;
    uint64_t id;
    uint64_t lost;
    uint64_t
        next_weight;  /* 0 unless its samples tell the period that follows them, as a software event's do */
    uint64_t counted; /* its events, at the last read */
    uint64_t changed; /* when it was opened, or stopped */
    TAILQ_ENTRY(source) link;
};

/* One CPU. */
struct cpu_ring {
    int cpu;
    struct ring *ring;
    struct cpu_queue *queue;
    sd_event_source *filling;
    size_t read_since_empty;
    bool has_program; /* the BPF program writes into it */
    struct chain_pieces pieces;
    TAILQ_HEAD(, source) sources;
};

struct ring_set {
    sd_event *loop;
    struct descriptor_budget *budget;
    struct health *health;
    const struct language_program *languages; /* may be NULL */
    size_t ring_size;
    sd_event_source *work; /* turned on when a ring is filling up */
    struct cpu_ring **cpus;
    size_t count;
    struct backlog backlog;
    struct table sources_by_id;
};

/* Gives each online CPU a ring. A ring outlasts its CPU's absence, in which it is empty and holds up nobody.
 */
int ring_set_open(struct ring_set *rings, struct error *error);

/* NULL if that CPU has no ring. */
struct cpu_ring *ring_set_find(const struct ring_set *rings, int cpu);

/* Once no source is left. It can be opened again. */
void ring_set_close(struct ring_set *rings);

/* Fails, with the fix, unless sampling may take this many more descriptors. */
int ring_set_check_room(const struct ring_set *rings, size_t descriptors, struct error *error);

/* Takes the descriptor of an event on the ring's CPU, and redirects the event into the ring. */
int ring_set_connect(struct ring_set *rings, struct cpu_ring *cpu_ring, int fd,
                     struct sampling_event *sampling, struct source **ret);

/* Has the BPF program run at its samples. */
int ring_set_attach_program(struct ring_set *rings, const struct source *source);

/* Closes the event, and gives the losses that no RECORD_LOST has told of. */
uint64_t ring_set_stop_source(struct ring_set *rings, struct source *source);
void ring_set_free_source(struct ring_set *rings, struct source *source);

/* Puts a RECORD_LOST in the backlog. The count is 0 if it is not known. */
void ring_set_tell_loss(struct ring_set *rings, const struct source *source, uint64_t count);

enum fill {
    FILL_SOME, /* as much as one slice can work through */
    FILL_ALL
};

/*
 * Moves records from the rings to the backlog, and tells whether the rings are empty now. A RECORD_LOST in
 * the backlog names the event that lost.
 */
bool ring_set_fill(struct ring_set *rings, enum fill fill);
