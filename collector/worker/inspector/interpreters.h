/* The interpreters of one container: from the mapping of a file to a layout for the BPF program. */
#pragma once

#include "lib/protocol/channel.h"
#include "lib/protocol/inspector_protocol.h"
#include "worker/languages/reader.h"

/* Set the channel, which gets the layouts and warnings, and zero the rest. */
struct interpreters {
    struct channel *channel;
    struct table by_exec;
};

void interpreters_discover(struct interpreters *interpreters, const struct interpreter_mapping *mapping);

/* Tries those again that were still loading. Gives when to call it next. */
uint64_t interpreters_retry(struct interpreters *interpreters);

/* NULL if it is not known. `ret_memory` is of the process that it was found in. */
const struct interpreter *interpreters_find(struct interpreters *interpreters,
                                            const struct exec_identity *exec, int *ret_memory);
