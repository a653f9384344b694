/*
 * One container's opener: a process that does each open and /proc read that the container can make hang, and
 * only for that container.
 */
#pragma once

#include "opener/scope.h"

/* Call it in a new process. It becomes the owner, and serves until the channel is closed. */
_Noreturn void opener_serve(struct opener_scope scope);
