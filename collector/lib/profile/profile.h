/* Stacks and their weights. It copies all that it is given, and any bytes may be in a name. */
#pragma once

#include "lib/base/cleanup.h"
#include "lib/languages/known.h"

#include <stdbool.h>
#include <stdint.h>

/* The file of the kernel's frames. */
#define PROFILE_KERNEL_FILE "[kernel]"

/* The limits of one profile. Together they keep its pprof within PROFILE_DATA_MAX, uncompressed. */
#define PROFILE_NAME_MAX 1024 /* bytes of a name, path, build id or comm; the rest is cut off */
#define PROFILE_DEPTH_MAX 1024
#define PROFILE_FRAMES_MAX 65536
#define PROFILE_TEXT_MAX (4 * MIB)
#define PROFILE_STACKS_MAX 65536
#define PROFILE_STACK_FRAMES_MAX 1048576 /* the depths of all stacks, summed */

/* The file of the frames that stand for what did not fit. */
#define PROFILE_LIMIT_FILE "[limit]"

/* The name of the only frame of a sleep whose stack was not copied. */
#define PROFILE_UNRECORDED "[stack not recorded]"

struct profile_frame {
    const char *name;     /* NULL if it has none: it is shown by its file and offset */
    const char *file;     /* a path in the container, or such as "[kernel]", "[vdso]", "[jit]", "[unknown]" */
    const char *build_id; /* in hexadecimal, or "" */
    uint64_t offset;      /* in the file: of the function's start, or of the instruction if it has no name */
    const char *source;   /* the path of its source file; NULL if it is unknown */
    uint32_t line;        /* that runs, or that makes the call; 0 if it is unknown */
    bool is_inlined;      /* into the next frame of the stack; its offset is then 0 */
    uint32_t serial;      /* keeps apart frames that may get different names later; it is not stored */
    enum frame_role role;
};

enum cut_cause {
    CUT_UNKNOWN,  /* none that a user can remove, or 0.1.0 stored it */
    CUT_BY_SIZE,  /* the callers lie beyond the copy of the stack */
    CUT_BY_RULES, /* the outermost frame's code has neither unwind rules nor a frame pointer */
    CUT_CAUSE_COUNT
};

struct profile_stack {
    const char *comm;
    const uint32_t *frames; /* innermost first */
    size_t depth;
    bool cut; /* its outermost frames are missing */
    enum cut_cause cut_cause;
    const char *process;   /* the name of the process's first thread; NULL if it is unknown */
    uint32_t pid;          /* in the container; 0 if it is unknown, or the profile was a quarter full */
    const char *container; /* a key, in a profile that keeps containers apart; it is not stored */
};

struct profile;

struct profile *profile_new(void);
void profile_free(struct profile *profile);
DEFINE_AUTO(profile, profile_free)

/* The same number for the same frame. Once half of the frames are taken, new ones lose their line. */
uint32_t profile_number_frame(struct profile *profile, const struct profile_frame *frame);

/* For the stacks without one that are added from now on. */
void profile_set_container(struct profile *profile, const char *container);

/* Names a frame that has no name, in all the stacks that it is in. */
void profile_name_frame(struct profile *profile, uint32_t number, const char *name);

/*
 * Past the limits of frames and stacks the weight is kept, under a stack that says so. The innermost frame
 * is the last to be given up, and lines are the first: once the profile is half full, new stacks have none.
 * Sums stop at INT64_MAX.
 */
void profile_add(struct profile *profile, const struct profile_stack *stack, uint64_t samples,
                 uint64_t weight);

/* Whether it is a quarter full, from when new stacks give up what matters least. */
bool profile_is_crowded(const struct profile *profile);

/* The same of its frames and their texts. */
bool profile_frames_are_crowded(const struct profile *profile);

struct profile_entry {
    struct profile_stack stack; /* its depth is at least 1 */
    uint64_t samples;
    uint64_t weight;
};

/* Both are numbered from 0 in the order of their arrival. What is given lasts as long as the profile. */
size_t profile_frame_count(const struct profile *profile);
const struct profile_frame *profile_frame_at(const struct profile *profile, size_t number);
size_t profile_entry_count(const struct profile *profile);
const struct profile_entry *profile_entry_at(const struct profile *profile, size_t number);

uint64_t profile_samples(const struct profile *profile);
uint64_t profile_weight(const struct profile *profile);
