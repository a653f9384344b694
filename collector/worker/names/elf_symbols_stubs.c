/* A stub is named by the slot that it jumps through: the order of stubs differs between linkers. */
#include "lib/base/cursor.h"
#include "lib/base/table.h"
#include "worker/names/elf_symbols.h"
#include "worker/names/symbol.h"

/* Past these, stubs have no names. */
#define STUBS_BYTES_MAX MIB
#define RELOCATIONS_BYTES_MAX (2 * MIB)
#define DYNAMIC_BYTES_MAX (16 * MIB)

struct stubs {
    struct table relocations; /* of GElf_Rela, by the slot's address */
    Elf_Data *symbols;
    Elf_Data *names;
    const struct symbol_table *functions;
    struct symbol_table *table;
};

static void index_relocations(const struct elf_file *file, const char *name, struct stubs *stubs)
{
    GElf_Shdr section;
    if (!elf_file_section_named(file, name, &section) || section.sh_size > RELOCATIONS_BYTES_MAX)
        return;
    Elf_Data *data = elf_file_data(file, &section, ELF_T_RELA, RELOCATIONS_BYTES_MAX);
    for (size_t i = 0; data && i < data->d_size / sizeof(Elf64_Rela); i++) {
        Elf64_Rela *relocation = (Elf64_Rela *)data->d_buf + i;
        uint64_t type = ELF64_R_TYPE(relocation->r_info);
        if (type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_IRELATIVE ||
            type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_IRELATIVE)
            table_put_number(&stubs->relocations, relocation->r_offset, relocation);
    }
}

static void add_stub(struct stubs *stubs, uint64_t start, uint64_t size, uint64_t slot)
{
    const Elf64_Rela *relocation = table_get_number(&stubs->relocations, slot);
    if (!relocation)
        return;

    const char *name = NULL;
    size_t room = SYMBOL_NAME_MAX;
    GElf_Sym symbol;
    if (ELF64_R_SYM(relocation->r_info) == STN_UNDEF) {
        const struct symbol_entry *resolver = symbol_table_find(stubs->functions, relocation->r_addend);
        if (resolver && resolver->start == (uint64_t)relocation->r_addend)
            name = symbol_table_name(stubs->functions, resolver);
    } else if (stubs->names && gelf_getsym(stubs->symbols, (int)ELF64_R_SYM(relocation->r_info), &symbol) &&
               symbol.st_name < stubs->names->d_size) {
        name = (const char *)stubs->names->d_buf + symbol.st_name;
        room = MIN(room, stubs->names->d_size - symbol.st_name);
    }
    if (name)
        symbol_table_add(stubs->table, start, size,
                         symbol_table_add_name(stubs->table, name, strnlen(name, room)), SYMBOL_GLOBAL);
}

static bool skip(struct cursor *code, const char *bytes)
{
    size_t size = strlen(bytes);
    return code->left >= size && memcmp(code->at, bytes, size) == 0 && cursor_bytes(code, size);
}

/* [endbr64] [bnd] jmp *slot(%rip) */
static void scan_x86_64(struct stubs *stubs, const GElf_Shdr *section, const Elf_Data *data)
{
    size_t size = section->sh_entsize == 8 ? 8 : 16;
    for (size_t at = 0; at + size <= data->d_size; at += size) {
        struct cursor code = cursor_make((const char *)data->d_buf + at, size);
        skip(&code, "\xf3\x0f\x1e\xfa");
        skip(&code, "\xf2");
        if (!skip(&code, "\xff\x25"))
            continue;
        int32_t distance = (int32_t)cursor_u32(&code);
        uint64_t start = section->sh_addr + at;
        if (!code.failed)
            add_stub(stubs, start, size, start + size - code.left + (uint64_t)(int64_t)distance);
    }
}

/* adrp x16, page; ldr x17, [x16, offset]; add; br */
static void scan_arm64(struct stubs *stubs, const GElf_Shdr *section, const Elf_Data *data)
{
    const size_t size = 16;
    for (size_t at = 0; at + size <= data->d_size; at += sizeof(uint32_t)) {
        struct cursor code = cursor_make((const char *)data->d_buf + at, size);
        uint32_t adrp = cursor_u32(&code);
        uint32_t ldr = cursor_u32(&code);
        if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
            continue;
        uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
        uint64_t sign = UINT64_C(1) << 20;
        uint64_t start = section->sh_addr + at;
        uint64_t page = ((start >> 12) + (pages ^ sign) - sign) << 12;
        add_stub(stubs, start, size, page + (ldr >> 10 & 0xfff) * sizeof(uint64_t));
    }
}

void elf_symbols_read_stubs(const struct elf_file *file, const struct symbol_table *functions,
                            struct symbol_table *table)
{
    static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got" };
    bool is_x86 = file->header.e_machine == EM_X86_64;
    if (gelf_getclass(file->elf) != ELFCLASS64 || (!is_x86 && file->header.e_machine != EM_AARCH64))
        return;

    struct stubs stubs = { .functions = functions, .table = table };
    GElf_Shdr section, names;
    if (elf_file_section_of_type(file, SHT_DYNSYM, &section) &&
        elf_file_section_at(file, section.sh_link, &names)) {
        stubs.symbols = elf_file_data(file, &section, ELF_T_SYM, DYNAMIC_BYTES_MAX);
        stubs.names = elf_file_data(file, &names, ELF_T_BYTE, DYNAMIC_BYTES_MAX);
    }
    index_relocations(file, ".rela.plt", &stubs);
    if (elf_file_section_named(file, ".plt.got", &section))
        index_relocations(file, ".rela.dyn", &stubs);

    for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
        if (!elf_file_section_named(file, sections[i], &section))
            continue;
        Elf_Data *data = elf_file_data(file, &section, ELF_T_BYTE, STUBS_BYTES_MAX);
        if (data)
            (is_x86 ? scan_x86_64 : scan_arm64)(&stubs, &section, data);
    }
    table_release(&stubs.relocations, NULL);
    symbol_table_finish(table);
}
