#include "worker/unwinding/debug_frame.h"

#include "lib/base/memory.h"
#include "worker/unwinding/architecture.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define SECTION_NAMES "\0.debug_frame"

/* libdw reads and inflates all debug sections of a file, so it gets one that has only this. */
struct image {
    Elf64_Ehdr header;
    Elf64_Shdr sections[3];
    char names[16];
};

void debug_frame_open(struct debug_frame *frame, const void *bytes, size_t size)
{
    static const struct image start = {
        .header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
                    .e_type = ET_DYN,
                    .e_machine = ELF_MACHINE,
                    .e_version = EV_CURRENT,
                    .e_shoff = offsetof(struct image, sections),
                    .e_ehsize = sizeof(Elf64_Ehdr),
                    .e_shentsize = sizeof(Elf64_Shdr),
                    .e_shnum = 3,
                    .e_shstrndx = 1 },
        .sections[1] = { .sh_type = SHT_STRTAB,
                         .sh_offset = offsetof(struct image, names),
                         .sh_size = sizeof SECTION_NAMES },
        .sections[2] = { .sh_name = 1, .sh_type = SHT_PROGBITS, .sh_offset = sizeof(struct image) },
        .names = SECTION_NAMES,
    };
    struct image *image = must_realloc(NULL, 1, sizeof *image + size);
    *image = start;
    image->sections[2].sh_size = size;
    memcpy(image + 1, bytes, size);

    elf_version(EV_CURRENT);
    frame->image = (char *)image;
    frame->elf = elf_memory(frame->image, sizeof *image + size);
    frame->dwarf = frame->elf ? dwarf_begin_elf(frame->elf, DWARF_C_READ, NULL) : NULL;
    frame->cfi = dwarf_getcfi(frame->dwarf);
}

void debug_frame_close(struct debug_frame *frame)
{
    dwarf_end(frame->dwarf);
    elf_end(frame->elf);
    free(frame->image);
}
