/* The BPF program and its maps in the kernel. They last for as long as these descriptors do. */
#pragma once

#include "lib/accounting/layout.h"
#include "lib/base/error.h"

#include <stdbool.h>
#include <stdint.h>

/* Every layout has the first six. */
enum program_part {
    PART_EVENTS,
    PART_WATCHED,
    PART_ACCOUNTS,
    PART_LABEL,
    PART_MOVES,
    PART_COMMAND,
    PART_SETUP_EVENTS,
    PART_SETUP_READINGS,
    PART_SETUP_SUMS,
    PART_FIRST_LINK,
    PROGRAM_PARTS = PART_FIRST_LINK + 9
};

#define LAYOUT_1_PARTS 8

struct program {
    unsigned layout; /* 0 if there is no program */
    bool is_inherited;
    int fds[PROGRAM_PARTS];
};

/* With room for this many watched cgroups. It takes CAP_BPF and CAP_PERFMON. */
int program_load(uint32_t capacity, struct program *ret, struct error *error);
void program_release(struct program *program);

/* How many entries a map has room for; 0 if it is none. */
uint32_t program_map_size(const struct program *program, enum program_part map);

/* Runs a command on that CPU, or with -1 in the calling thread. Gives its result or a negative errno value.
 */
int64_t program_command(const struct program *program, int cpu, enum command command, uint32_t first,
                        uint32_t second);

/* How many CPUs the kernel's maps have values for; 0 if that is unknown. */
size_t possible_cpus(void);
