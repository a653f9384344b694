/* The inspector's requests to its opener. Each gives a descriptor or a negative errno value. */
#pragma once

#include "lib/protocol/inspector_protocol.h"

int opening_memory(pid_t pid, struct exec_identity *ret_exec);
int opening_file(const struct interpreter_mapping *mapping);
