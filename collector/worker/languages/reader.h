/* What each language gives the inspector. Its other half is its walker, in lib/languages/. */
#pragma once

#include "worker/languages/exports.h"
#include "worker/languages/memory.h"
#include "worker/languages/naming.h"

/* One exec's interpreter, which its forks share. */
struct interpreter {
    struct interpreter_layout layout; /* the reader fills in the details */
    void *facts;                      /* what else the reader keeps; it is freed with free() */
    struct export evaluator;          /* the native function that runs frames which have no place */
    bool has_call_for_each;           /* the evaluator runs only one frame in a call */
};

struct language_reader {
    /* -EAGAIN while it is not loaded far enough. Any other failure is shown to the user. */
    int (*describe)(struct interpreter *interpreter, const struct exports *exports, int memory,
                    struct error *error);

    /* Adds the frames of one of the walker's keys, which is aligned for a number. Equal keys are asked once.
     */
    void (*name)(const struct interpreter *interpreter, struct naming *naming, struct span key);
};
