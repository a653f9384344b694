/*
 * One profile's symbolizer: a process that finds source lines and inlined functions. However large or broken
 * a debug file is, it then delays and harms no other profile.
 */
#pragma once

#include "lib/sandbox/syscall_filter.h"

_Noreturn void symbolizer_serve(enum filter_mode filter);
