/* The PMUs that sysfs describes. Each file is read once, and no path is made of a name that a person gave. */
#pragma once

#include "events/name_list.h"
#include "lib/model/event.h"

enum pmu_role {
    PMU_CORE,     /* the processor's counters, or those of one kind of core */
    PMU_KERNEL,   /* the kernel reads it at each switch, and it takes no counter */
    PMU_UNCORE,   /* it counts for a socket or a device, whatever runs */
    PMU_INTERNAL, /* its numbers are addresses, or those of events that have names of their own */
    PMU_OTHER
};

/* The files of a PMU's folder `format` or `events`. */
struct pmu_files {
    struct name_list names;
    struct name_list texts;
};

struct pmu {
    char *name;
    char *path;
    uint32_t type;
    enum pmu_role role;
    bool has_cpus;
    cpu_set_t cpus;
    bool described; /* the two below are read */
    struct pmu_files formats;
    struct pmu_files aliases;
};

struct pmus {
    struct pmu *items;
    size_t count;
    struct pmu *cores[CORE_KINDS_MAX];
    size_t core_count;
};

void pmus_read(struct pmus *pmus, const char *folder);
void pmus_release(struct pmus *pmus);
struct pmu *pmus_find(const struct pmus *pmus, const char *name);

/* A kind of core lists only those of its CPUs that are online. This adds those that have come since. */
void pmus_refresh_cpus(struct pmus *pmus);

/* Reads its formats and aliases, unless it has. */
void pmu_describe(struct pmu *pmu);

/* The text of the file, whatever the case of its name, or NULL. */
const char *pmu_files_find(const struct pmu_files *files, const char *name);
