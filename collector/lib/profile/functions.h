/* A profile's frames as people see them: one function for each name in each file. */
#pragma once

#include "lib/profile/profile.h"

/* Stands where the outermost frames of a cut stack would. */
#define CUT_STACK_NAME "[cut stack]"

#define FOLDED_NAME "[unnamed]"

struct function {
    char *name; /* printable; FILE+0xOFFSET if the frame has none */
    char *file; /* printable */
    bool is_named;
    uint64_t self_samples;
    uint64_t self;  /* the weight of the stacks that end in it */
    uint64_t total; /* the weight of the stacks that it is in, however often */
};

struct functions {
    struct function *items;
    size_t count;
    uint32_t *of_frame; /* the index in `items` for each frame's number */
};

/* With `lines`, each line of a function is one of its own, and its name ends in " (SOURCE:LINE)". */
struct functions *functions_new(const struct profile *profile, bool lines);

/* The same with one function for all of a file's frames that have no name. */
struct functions *functions_new_folded(const struct profile *profile, bool lines);

void functions_free(struct functions *functions);
DEFINE_AUTO(functions, functions_free)

/* The last part of a path. */
const char *file_short_name(const char *file);

/* Going by its path alone, whether the file is an executable rather than a library or no file. */
bool file_is_program(const char *file);
