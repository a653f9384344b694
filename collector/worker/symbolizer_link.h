/* The worker's side of a session's symbolizer. It asks about each address once, and never waits. */
#pragma once

#include "worker/session.h"

#include <poll.h>

struct lookup {
    STAILQ_ENTRY(lookup) link;
    uint64_t file, address;
    uint32_t symbol_frame; /* by the symbols alone */
    uint32_t count;        /* 0 until it is answered */
    uint32_t *frames;      /* innermost first */
};

struct symbolizer_link *symbolizer_link_new(const struct worker_begin *begin);
void symbolizer_link_free(struct session *session);

/*
 * Begins anew if it has failed, or holds many files that are none of `modules`'. Then all lookups and every
 * module's `debug_source` are void.
 */
bool symbolizer_link_renew(struct session *session, const struct table *modules);

/* Gives the module the debug information that the session has for its binary already, if it has. */
bool symbolizer_link_reuse(struct session *session, struct module *module);

/* `fd`, which is borrowed, has the module's debug information. With -1 that is downloaded, if it can be. */
void symbolizer_link_add(struct session *session, struct module *module, int fd);

/* NULL if there is no more to know than `symbol_frame`. It lasts until the lookups are forgotten. */
const struct lookup *symbolizer_link_look_up(struct session *session, const struct module *module,
                                             uint64_t address, uint32_t symbol_frame);

/* After each sample. A continuous session gets a symbolizer only after its first few. */
void symbolizer_link_count_sample(struct session *session);

/* Gives false, and forgets none, while one is unanswered. */
bool symbolizer_link_forget_lookups(struct session *session);

/* Takes the channel of the symbolizer, or -1 if none could be started. */
void symbolizer_link_start(struct session *session, int fd);

bool symbolizer_link_wants_file(const struct session *session);

/* Of the file that the symbolizer waits for, once; to free. NULL if there is none. */
char *symbolizer_link_take_wanted_path(struct session *session, enum opener_request_type *ret_type);

/* Answers that request. `fd` is borrowed, and may be -1. */
void symbolizer_link_give_file(struct session *session, int fd);

struct pollfd symbolizer_link_poll(const struct session *session);
void symbolizer_link_receive(struct session *session);

/* If the symbolizer waits for work, and there is some. */
void symbolizer_link_give_work(struct session *session);
