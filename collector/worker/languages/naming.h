/* What a language's reader is given to name one frame of a chain. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/table.h"
#include "lib/languages/known.h"
#include "lib/samples/record.h"

/* What has been read of all processes. It is emptied between chains when it is full. A zeroed one is empty.
 */
struct memo {
    struct table values;
    size_t bytes;
};

struct naming {
    int memory;
    uint64_t process; /* tells it from all others */
    struct memo *memo;
    struct buffer *answer; /* lib/protocol/inspector_protocol.h */
    bool is_tentative;     /* set it if the same key may give another result later */
};

struct named_frame {
    const char *name;   /* NULL if it cannot be known for certain */
    const char *source; /* may be NULL */
    uint32_t line;      /* 0 if it is unknown */
    enum frame_role role;
    bool is_inlined; /* into the next that is added */
};

/* Innermost first. */
void naming_add(struct naming *naming, struct named_frame frame);

/*
 * The process's own values. `kind` keeps a reader's sorts of keys apart, and starts at 1. A value is aligned
 * for a number, and lasts until the chain is named. One that is not known has NULL bytes.
 */
struct span naming_recall(const struct naming *naming, uint32_t kind, struct span key);
struct span naming_remember(struct naming *naming, uint32_t kind, struct span key, struct span value);

void memo_release(struct memo *memo);
