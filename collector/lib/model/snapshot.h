/* All that is exported, as of one moment. It shares nothing that changes, so another thread may have it. */
#pragma once

#include "lib/kernel/processor.h"
#include "lib/kernel/steady_clock.h"
#include "lib/model/run.h"
#include "lib/model/totals.h"

/* The runs with one id, name, image and owner, or all of an owner's runs of one image. */
struct tally_snapshot {
    struct run_record latest; /* for an image, only its container's image and owner count */
    uint64_t runs;
    uint64_t failed_runs;
    struct totals totals;
};

enum registration_result {
    REGISTRATION_COUNTED,
    REGISTRATION_ADOPTED,
    REGISTRATION_LATE,
    REGISTRATION_KNOWN,
    REGISTRATION_IGNORED,
    REGISTRATION_REFUSED,
    REGISTRATION_RESULT_COUNT
};

#define OUTAGES_MAX 64

/* The times in which no collector ran or answered, the oldest first. */
struct outages {
    struct outage {
        uint64_t from; /* both are on the wall clock */
        uint64_t until;
    } items[OUTAGES_MAX];
    size_t count;
};

/* When there is no room, the two that lie closest together become one. So none is ever forgotten. */
void outages_add(struct outages *outages, uint64_t from, uint64_t until);

/* On the collector itself. */
struct health {
    uint64_t started; /* this and read_time are on the wall clock */
    uint64_t read_time;
    uint64_t steady_read_time;
    struct steady_anchor clock;
    uint64_t runs[RUN_STATE_COUNT];
    uint64_t registrations[REGISTRATION_RESULT_COUNT];
    uint64_t rejected_requests;
    uint64_t samples;
    uint64_t lost_samples;
    uint64_t skipped_records;
    uint64_t sample_readers;
    uint64_t descriptors_used;
    uint64_t descriptor_budget;
    uint64_t write_failures;
    uint64_t cpu_time;
    uint64_t peak_memory;
    struct processor_kind processor;
    struct outages outages;
    bool has_pmu;
    bool has_shared_engine;
    bool state_is_stale;
};

struct textfile_form {
    mode_t mode;
    gid_t group; /* -1 for the collector's, and node_exporter's accounts */
    uint64_t series_max;
};

/* The state file's runs and tallies. Each of the first lines lacks its start, which its container has. */
struct state_lines {
    struct buffer text;
    struct container **identities;
    size_t identity_count;
    uint64_t last_serial;
};

void state_lines_release(struct state_lines *lines);

struct snapshot {
    uint64_t number;
    bool is_last;
    struct state_lines state;
    struct textfile_form textfile;
    struct tally_snapshot *series;
    size_t series_count;
    struct tally_snapshot *images;
    size_t image_count;
    struct health health;
};

void snapshot_free(struct snapshot *snapshot);
