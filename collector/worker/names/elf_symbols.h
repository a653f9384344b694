/* The sources of names within an ELF file. Each fills an empty table and finishes it, or leaves it empty. */
#pragma once

#include "worker/names/elf_file.h"
#include "worker/names/go_table.h"

/* `type` is SHT_SYMTAB or SHT_DYNSYM. */
void elf_symbols_read(const struct elf_file *file, GElf_Word type, struct symbol_table *table);

/* MiniDebugInfo: the functions that .dynsym lacks, as an xz-compressed ELF file in .gnu_debugdata. */
void elf_symbols_read_mini(const struct elf_file *file, struct symbol_table *table);

/* Go's line table, which stripping leaves. It has the sizes of frames too. */
void elf_symbols_read_go(const struct elf_file *file, struct symbol_table *table, struct go_frames *frames);

/* In a mapped file of Go 1.18 or later: that table, and the first words of the runtime's `moduledata`. */
bool elf_symbols_find_go(const struct elf_file *file, struct go_layout *ret_layout, uint64_t *ret_module,
                         size_t count);

/* PLT stubs, by the names of what they call. `functions` names those that the file resolves itself. */
void elf_symbols_read_stubs(const struct elf_file *file, const struct symbol_table *functions,
                            struct symbol_table *table);
