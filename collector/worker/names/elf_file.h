/* An untrusted ELF file, open in libelf. The worker reads and never maps it, for it may shrink meanwhile. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"

#include <gelf.h>
#include <stdbool.h>

/* A file with more of either is refused. */
#define ELF_SECTIONS_MAX 4096
#define ELF_SEGMENTS_MAX 256
#define BUILD_ID_BYTES_MAX 64
#define BUILD_ID_TEXT_SIZE (2 * BUILD_ID_BYTES_MAX + 1)

struct elf_file {
    Elf *elf;
    GElf_Ehdr header;
    uint64_t size;
    int fd;            /* borrowed; -1 for an image */
    const char *image; /* borrowed; NULL for a descriptor */
};

int elf_file_open(int fd, struct elf_file *ret, struct error *error);
/* For a process that may die if the file shrinks. */
int elf_file_map(int fd, struct elf_file *ret, struct error *error);

int elf_file_open_image(char *image, size_t size, struct elf_file *ret, struct error *error);

/* Frees all data that was read through it. */
void elf_file_close(struct elf_file *file);
#define AUTO_ELF_FILE __attribute__((cleanup(elf_file_close)))

/* Each finds only a section whose bytes lie in the file, uncompressed. */
bool elf_file_section_at(const struct elf_file *file, size_t index, GElf_Shdr *ret);
bool elf_file_section_named(const struct elf_file *file, const char *name, GElf_Shdr *ret);
bool elf_file_section_of_type(const struct elf_file *file, GElf_Word type, GElf_Shdr *ret);

/* The first `limit` bytes of a section, at most. NULL if they cannot be read. */
Elf_Data *elf_file_data(const struct elf_file *file, const GElf_Shdr *section, Elf_Type type, size_t limit);

/* From an address to the end of its section. Only for a mapped file, since it has no limit. */
Elf_Data *elf_file_data_from(const struct elf_file *file, uint64_t address);

/* .debug_NAME or .zdebug_NAME, if its bytes lie in the file; else NULL. */
Elf_Scn *elf_file_debug_section(const struct elf_file *file, const char *name);

/* Its size once it is inflated; 0 for NULL. */
uint64_t elf_file_debug_size(const struct elf_file *file, Elf_Scn *section, bool *ret_is_compressed);

/* Inflated. NULL if it cannot be, or has more than `limit` bytes. */
Elf_Data *elf_file_debug_data(const struct elf_file *file, Elf_Scn *section, uint64_t limit);

/* Adds bytes of the file to `out`, where they outlive it. */
bool elf_file_copy(const struct elf_file *file, uint64_t offset, size_t size, struct buffer *out);

/* In hexadecimal; "" if it has none. */
void elf_file_build_id(const struct elf_file *file, char out[BUILD_ID_TEXT_SIZE]);
