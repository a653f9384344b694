/* One container's processes and their executable mappings, as of the last record that was worked through. */
#pragma once

#include "worker/names/jit_map.h"
#include "worker/processes/module.h"

/* Past these, the process that was seen longest ago is forgotten, and read from /proc if it is met again. */
#define PROCESSES_MAX 16384
#define MAPPINGS_MAX ((size_t)512 * 1024)

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t time;
    struct module *module; /* NULL if no file backs it */
};

struct jit_names {
    struct jit_map *map;
    uint64_t inode;
    uint64_t offset;
    uint64_t fresh_until;
    uint32_t tail_checksum; /* of the last bytes before `offset` */
};

/* worker/late_names.h */
struct late_names {
    struct table frames; /* by address */
    pid_t own_pid;
    uint64_t first_sampled;
    uint64_t last_sampled;
    uint64_t map_read;    /* when the map was last looked for */
    uint64_t map_written; /* 0 before the first one */
};

struct process {
    pid_t pid;
    bool complete;      /* else it had mappings before its records began */
    bool is_runtime;    /* it has not yet executed the container's program */
    bool in_exec;       /* no sample in user mode has followed its exec */
    bool lacks_program; /* no file has been mapped since its exec */
    bool exited;        /* its first thread has; others may live on */
    uint64_t began;     /* its fork or its last exec; 0 if that was before its records began */
    uint64_t seen;
    uint64_t next_listing;              /* after one has failed */
    uint64_t next_search, search_pause; /* for an interpreter, while its samples have no chains */
    struct mapping *mappings;           /* by address */
    size_t mapping_count;
    struct jit_names jit;
    struct late_names late;
    TAILQ_ENTRY(process) link;
};

struct processes {
    struct modules modules;
    struct table by_pid;
    size_t mapping_count;
    TAILQ_HEAD(process_list, process) live, exited; /* each in the order of `seen` */
};

void processes_init(struct processes *processes, struct binary_cache *cache);

/* Forgets all. */
void processes_release(struct processes *processes);

struct process *processes_find(const struct processes *processes, pid_t pid);

/* The process that a sample or another record is of. Others may be forgotten. */
struct process *processes_meet(struct processes *processes, const struct record *record);

/* Takes in a side-band record. */
void processes_apply(struct processes *processes, const struct record *record);

/* A mapping replaces whatever it overlaps. Anonymous memory in a file's place may be a copy of its code. */
void process_map(struct processes *processes, struct process *process, const struct record *mmap);

const struct mapping *process_find_mapping(const struct process *process, uint64_t address);
