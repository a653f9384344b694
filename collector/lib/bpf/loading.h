/* Loading a BPF program that the build has embedded. */
#pragma once

#include "lib/base/cleanup.h"
#include "lib/base/error.h"

#include <bpf/libbpf.h>
#include <stdint.h>

#ifdef OCIPERF_BPF_OBJECT
#define INCLUDE_OBJECT ".incbin \"" OCIPERF_BPF_OBJECT "\"\n"
#else
#define INCLUDE_OBJECT ""
#endif

/* Puts the object that the build made for this file between NAME_start and NAME_end. */
#define EMBED_OBJECT(name)                                                                                   \
    __asm__(".pushsection .rodata\n.balign 8\n.globl " #name "_start, " #name "_end\n.hidden " #name         \
            "_start, " #name "_end\n" #name "_start:\n" INCLUDE_OBJECT #name "_end:\n.popsection");          \
    extern const char name##_start[], name##_end[]

#define OBJECT_SIZE(name) ((uintptr_t)name##_end - (uintptr_t)name##_start)

DEFINE_AUTO(bpf_object, bpf_object__close)

/* Call it first. Fails if the build or the kernel lacks what every program needs. */
int loading_prepare(size_t object_size, struct error *error);

/* Words libbpf's failure, for a program that needs that version of Linux. */
int loading_explain(int code, const char *version, struct error *error);

/* libbpf's object holds the kernel's types, 5 MB, so only copies of its descriptors are kept. */
int loading_keep(int fd);
