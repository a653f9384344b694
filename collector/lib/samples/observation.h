/* What a reader of samples is told of one container, in time order. It is valid only during the call. */
#pragma once

#include "lib/samples/record.h"

/* A thread as of one moment. What is unknown is 0. */
struct thread_tags {
    pid_t own_pid; /* its process's id in its own pid namespace */
    bool has_name;
    bool has_namespaces;
    char name[TASK_NAME_SIZE];
    struct task_namespaces namespaces;
};

enum observation_type {
    OBSERVED_RECORD,
    OBSERVED_LOSS,
    OBSERVED_HOST_LOSS, /* of host-wide samples, which may or may not have been its own */
    OBSERVED_FLUSH,     /* all that happened before the last subscription_flush has been observed */
    OBSERVED_END        /* the last one */
};

struct observation {
    enum observation_type type;
    const struct record *record;
    const struct thread_tags *thread; /* these two are a sample's; the path is NULL if it is unknown */
    const char *cgroup_path;
    uint64_t lost_samples;
    uint64_t lost_records;             /* of the other types */
    double weighed_share;              /* at the end: of the events, those that samples stood for */
    char process_name[TASK_NAME_SIZE]; /* of a sample: its process's first thread's, or "" */
};

typedef void observer(const struct observation *observation, void *userdata);
