/* What is known of one container's threads, as of the last record that was worked through. */
#pragma once

#include "lib/base/macros.h"
#include "lib/base/table.h"
#include "lib/samples/observation.h"

/* Past this, the thread that was seen longest ago is forgotten, and looked up when it is met again. */
#define THREADS_MAX 65536

struct thread {
    pid_t pid; /* 0 if it is unknown */
    pid_t tid;
    struct thread_tags tags;
    bool exited; /* its last steps in the kernel are still sampled */
    uint64_t seen;
    uint64_t looked_up; /* when /proc was last asked */
    TAILQ_ENTRY(thread) link;
};

struct threads {
    struct table by_tid;
    TAILQ_HEAD(thread_list, thread) live, exited; /* each in the order of `seen` */
};

void threads_init(struct threads *threads);

/* Forgets all. */
void threads_release(struct threads *threads);

struct thread *threads_find(const struct threads *threads, pid_t tid);

/* A thread of which nothing is known, in place of any with this id. Others may be forgotten. */
struct thread *threads_add(struct threads *threads, pid_t tid, uint64_t time);

void threads_touch(struct threads *threads, struct thread *thread, uint64_t time);
void threads_mark_exited(struct threads *threads, struct thread *thread, uint64_t time);

/* Forgets those of which nothing was heard for long. */
void threads_expire(struct threads *threads, uint64_t time);
