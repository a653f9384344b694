/* The running kernel's version, for the few things that cannot be tried out. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/utsname.h>

#define LINUX(major, minor, patch) ((uint64_t)(major) << 32 | (uint64_t)(minor) << 16 | (uint64_t)(patch))

uint64_t kernel_version(const struct utsname *system);

/* Whether a BPF program that reads a process's memory at a sample can deadlock the machine. */
bool kernel_hangs_on_user_reads(uint64_t version);
