/* The BPF program that reads a thread's chain and trims the sample. It does nothing until it is attached. */
#pragma once

#include "lib/base/error.h"
#include "lib/languages/sleep.h"

#include <stdbool.h>

#define LANGUAGE_PROGRAM_DESCRIPTORS 5

struct language_program {
    int fd; /* -1 if there is none, and `failure` then says why */
    int layouts, outputs, trimmed_outputs, sleepers;
    struct error failure;
};

#define NO_LANGUAGE_PROGRAM ((struct language_program){ -1, -1, -1, -1, -1, { "" } })

/* It takes CAP_BPF and CAP_PERFMON. */
void language_program_load(struct language_program *ret);
void language_program_release(struct language_program *program);

void language_program_put_layout(const struct language_program *program, const struct layout_key *key,
                                 const struct interpreter_layout *layout);

/* A thread's latest sleep in an off-CPU recording. False if it has had none. */
bool language_program_get_sleep(const struct language_program *program, struct sleeper_key key,
                                struct sleep *ret);

/* Has it write into that CPU's ring, until the CPU goes offline. */
int language_program_join_ring(const struct language_program *program, int cpu, int ring_fd);

/* Has it run at the samples of an event, whose CPU's ring it has joined. */
int language_program_attach(const struct language_program *program, int event_fd);

/* Whether it is worth attaching to every event with stacks. */
bool language_program_trims(const struct language_program *program);

/* Before that CPU's ring is closed. */
void language_program_leave_ring(const struct language_program *program, int cpu);
