/* `ociperf-worker --inspect`: reads the memory of one container's interpreters, which can hang a reader. */
#pragma once

#include "lib/sandbox/syscall_filter.h"

_Noreturn void inspector_serve(enum filter_mode filter);
