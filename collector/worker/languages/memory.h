/* Reads a process's memory through /proc/PID/mem. All that is read is hostile, and may change meanwhile. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* `memory` is the descriptor, or -1 once the process has gone. */
bool memory_read(int memory, uint64_t address, void *to, size_t size);

/* An unsigned number of up to 8 bytes; 0 if it cannot be read. */
uint64_t memory_number(int memory, uint64_t address, size_t size);

/* A text that ends within `size` bytes; else "". Gives `to`. */
const char *memory_text(int memory, uint64_t address, char *to, size_t size);
