/* The call-frame information of .debug_frame, which code without unwind tables has if it is built with -g. */
#pragma once

#include <elfutils/libdw.h>

struct debug_frame {
    char *image;
    Elf *elf;
    Dwarf *dwarf;
    Dwarf_CFI *cfi; /* NULL if there is none */
};

/* Copies the section's bytes. */
void debug_frame_open(struct debug_frame *frame, const void *bytes, size_t size);
void debug_frame_close(struct debug_frame *frame);
