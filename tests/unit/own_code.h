/* A code_finder for the test's own process, and a page of generated code in it. */
#pragma once

#include "lib/base/cleanup.h"
#include "worker/unwinding/unwind.h"

#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

struct own_code {
    uint64_t start, size, bias;
    Elf *elf;
    struct frame_rules *rules;
    bool pending, is_unread;
};

static struct own_code own_code[64];
static size_t own_code_count;

/* As the worker does: the descriptor is closed before any rule is read. */
static inline void own_code_read(struct own_code *code, const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    code->elf = elf_begin(fd, ELF_C_READ, NULL);
    code->rules = frame_rules_new(code->elf);
}

static inline int own_code_add_object(struct dl_phdr_info *object, UNUSED size_t size, UNUSED void *userdata)
{
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        struct own_code *code = &own_code[own_code_count++];
        *code = (struct own_code){ .start = object->dlpi_addr + segment->p_vaddr,
                                   .size = segment->p_memsz,
                                   .bias = object->dlpi_addr };
        if (code->start == getauxval(AT_SYSINFO_EHDR)) {
            const ElfW(Ehdr) *header = (void *)code->start;
            code->elf =
                elf_memory((char *)code->start, header->e_shoff + header->e_shnum * sizeof(ElfW(Shdr)));
            code->rules = frame_rules_new(code->elf);
        } else {
            own_code_read(code, *object->dlpi_name ? object->dlpi_name : "/proc/self/exe");
        }
    }
    return 0;
}

static inline void own_code_load(void)
{
    elf_version(EV_CURRENT);
    dl_iterate_phdr(own_code_add_object, NULL);
}

static inline void own_code_release(struct own_code *code)
{
    frame_rules_free(code->rules);
    elf_end(code->elf);
}

static inline void *own_code_generate(const void *instructions, size_t size)
{
    char *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED || mprotect(memcpy(page, instructions, size), size, PROT_READ | PROT_EXEC) != 0)
        abort();
    __builtin___clear_cache(page, page + size);
    own_code[own_code_count++] = (struct own_code){ .start = (uintptr_t)page, .size = size };
    return page;
}

static inline struct own_code *own_code_at(uint64_t address)
{
    for (size_t i = 0; i < own_code_count; i++)
        if (address - own_code[i].start < own_code[i].size)
            return &own_code[i];
    return NULL;
}

static inline enum code_status own_code_find(uint64_t address, struct code *ret, UNUSED void *userdata)
{
    const struct own_code *code = own_code_at(address);
    if (!code)
        return CODE_UNMAPPED;
    *ret =
        (struct code){ .rules = code->rules, .address = address - code->bias, .is_unread = code->is_unread };
    return code->pending ? CODE_PENDING : CODE_MAPPED;
}
