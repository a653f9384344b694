/* The kernel's functions, from one reading of /proc/kallsyms. */
#pragma once

#include "worker/names/symbol.h"

#include <stdbool.h>

struct kernel_symbols;

/* Reads the descriptor from its start. NULL if it cannot be read, or hides the addresses. */
struct kernel_symbols *kernel_symbols_load(int fd);
void kernel_symbols_free(struct kernel_symbols *symbols);

/* Whether the address lies in the kernel's own text, where no other code ever comes. */
bool kernel_symbols_are_fixed_at(const struct kernel_symbols *symbols, uint64_t address);

bool kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address, struct symbol *ret);
