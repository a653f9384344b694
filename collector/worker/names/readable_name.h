/*
 * From a linker's symbol to the name that a programmer wrote. Output and depth are bounded, but time is not:
 * a symbol that keeps it busy is a hang of the worker. A symbol past 1,024 bytes in C++, parameters aside, or
 * 4,096 in Rust stays mangled.
 */
#pragma once

#include "worker/names/symbol.h"

/*
 * Demangles C++ and Rust, without parameters and hashes, and drops a version such as @@GLIBC_2.34. Any other
 * name stays as it is. What does not fit is cut, and ends in "...".
 */
void readable_name(const char *symbol, char out[SYMBOL_NAME_MAX]);
