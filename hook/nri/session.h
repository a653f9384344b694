/* The plugin's side of one connection to the runtime. It only turns bytes into bytes. */
#pragma once

#include "lib/bundle/hook_entry.h"
#include "nri/ttrpc.h"
#include "nri/verdicts.h"

/* Set the first three, and zero the rest. */
struct session {
    struct hook_entry hook;
    const char *hook_timeout; /* NULL for the hook's default */
    bool has_hook;            /* the runtime can execute it now */

    struct ttrpc_reader reader;
    struct buffer output; /* for the runtime */
    char *runtime;        /* its name and version */
    bool is_registered;   /* so it hears of every container */
    struct buffer pods;   /* once registered: the contents of the file of pods' annotations */
    struct verdicts verdicts;
};

void session_begin(struct session *session);

/* Answers all that is whole in `reader.input`. After a failure, close the connection. */
int session_answer(struct session *session, struct error *error);

void session_release(struct session *session);
#define AUTO_SESSION __attribute__((cleanup(session_release)))
