/* What profiles need of one untrusted ELF file. All is read at once, so no descriptor is kept. */
#pragma once

#include "lib/base/error.h"
#include "lib/languages/known.h"
#include "worker/names/debug_file.h"
#include "worker/names/symbol.h"
#include "worker/unwinding/frame_rules.h"

struct binary;

int binary_load(int fd, struct binary **ret, struct error *error);

/* This process's vDSO, which is that of every 64-bit process. */
int binary_load_vdso(struct binary **ret, struct error *error);

void binary_free(struct binary *binary);

/* About how much memory it holds. */
size_t binary_bytes(const struct binary *binary);

/* In hexadecimal; "" if it has none. */
const char *binary_build_id(const struct binary *binary);

/* From an offset in the file to the address that its tables use. False if no segment has the offset. */
bool binary_address(const struct binary *binary, uint64_t offset, uint64_t *ret);

/* Whether the address lies in the few instructions at the entry point, before any other function. */
bool binary_is_entry(const struct binary *binary, uint64_t address);

/* False unless the address lies within a function: a neighbour's name is never given. */
bool binary_symbol(struct binary *binary, uint64_t address, struct symbol *ret);

/* Whether the file itself has lines, in DWARF or in Go's table. */
bool binary_has_lines(const struct binary *binary);

/* Whose interpreter it holds. */
enum language_id binary_language(const struct binary *binary);

bool binary_is_go_at(const struct binary *binary, uint64_t address);
bool binary_has_debug_file(const struct binary *binary);

/* NULL if it has none. */
struct frame_rules *binary_frame_rules(const struct binary *binary);

/* Where its debug file may be, likeliest first, given its own path. None if it has DWARF. To free. */
size_t binary_debug_paths(const struct binary *binary, const char *path, char *ret[DEBUG_PATHS_MAX]);

/* Takes the symbols and frame rules of a debug file. Fails, and changes nothing, if the file is not this
 * binary's. */
int binary_add_debug_file(struct binary *binary, int fd, struct error *error);
