/* A thread that runs jobs in their order, so that the loop never waits for a disk. */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>
#include <systemd/sd-event.h>

/* Past either, jobs are refused. One job alone may hold any amount. */
#define QUEUED_JOBS_MAX 1024
#define QUEUED_BYTES_MAX (64 * MIB)

/* The first member of the caller's own struct. */
struct job {
    void (*run)(struct job *job);    /* on the thread */
    void (*finish)(struct job *job); /* on the loop, later; the job is the caller's again */
    size_t bytes;                    /* what it holds while it waits */
    bool refused;                    /* the queue was full, so it finishes without having run */
    TAILQ_ENTRY(job) link;
};

struct job_queue;

int job_queue_start(sd_event *loop, struct job_queue **ret, struct error *error);
void job_queue_submit(struct job_queue *queue, struct job *job);

/* Runs and finishes what is left. False at the deadline: then the jobs, and all they use, must stay for good.
 */
bool job_queue_stop(struct job_queue *queue, uint64_t deadline);
