/* Finds Go's line table in a file, and the address that its functions count from. */
#include "lib/base/cleanup.h"
#include "lib/base/cursor.h"
#include "lib/base/memory.h"
#include "worker/names/elf_symbols.h"
#include "worker/names/go_table.h"

/* A program with a larger table has no Go names. */
#define GO_TABLE_BYTES_MAX (256 * MIB)
#define MODULE_SECTION_BYTES_MAX (32 * MIB)
#define RELOCATIONS_BYTES_MAX (64 * MIB)

enum {
    CANDIDATES_MAX = 4,
    /* Words of the runtime's `moduledata`: the table's address, and that of the first function. */
    MODULE_TABLE = 0,
    MODULE_TEXT = 22
};

/* What the loader will write at an address of a position-independent file; 0 if nothing. */
static uint64_t relocated(Elf_Data *relocations, uint64_t address)
{
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++)
        if (relocation.r_offset == address && GELF_R_SYM(relocation.r_info) == STN_UNDEF)
            return (uint64_t)relocation.r_addend;
    return 0;
}

static uint64_t module_word(const GElf_Shdr *section, const Elf_Data *module, Elf_Data *relocations,
                            size_t index)
{
    struct cursor cursor = cursor_make(module->d_buf, module->d_size);
    cursor_array(&cursor, index, sizeof(uint64_t));
    return cursor_u64(&cursor) ?: relocated(relocations, section->sh_addr + index * sizeof(uint64_t));
}

static Elf_Data *read_relocations(const struct elf_file *file)
{
    GElf_Shdr section;
    bool has_some = elf_file_section_named(file, ".rela.dyn", &section) ||
                    elf_file_section_named(file, ".rela", &section);
    return has_some ? elf_file_data(file, &section, ELF_T_RELA, RELOCATIONS_BYTES_MAX) : NULL;
}

/* The start of .text is no answer: C code may come first, and every name would then be a neighbour's. */
static uint64_t find_text(const struct elf_file *file, uint64_t table_address)
{
    GElf_Shdr section;
    if (gelf_getclass(file->elf) != ELFCLASS64)
        return 0;
    Elf_Data *relocations = read_relocations(file);
    uint64_t text = relocated(relocations, table_address + GO_TABLE_TEXT_OFFSET);
    if (text != 0 || !elf_file_section_named(file, ".go.module", &section))
        return text;
    Elf_Data *module = elf_file_data(file, &section, ELF_T_BYTE, KIB);
    if (!module || module_word(&section, module, relocations, MODULE_TABLE) != table_address)
        return 0;
    return module_word(&section, module, relocations, MODULE_TEXT);
}

static bool find_section(const struct elf_file *file, GElf_Shdr *ret)
{
    if (elf_file_section_named(file, ".gopclntab", ret) ||
        elf_file_section_named(file, ".data.rel.ro.gopclntab", ret))
        return true;

    /* The system's linker merges the table of a position-independent program into other data. */
    bool is_go = elf_file_section_named(file, ".go.buildinfo", ret) ||
                 elf_file_section_named(file, ".note.go.buildid", ret);
    return is_go && elf_file_section_named(file, ".data.rel.ro", ret);
}

void elf_symbols_read_go(const struct elf_file *file, struct symbol_table *table, struct go_frames *frames)
{
    GElf_Shdr section;
    if (!find_section(file, &section))
        return;
    Elf_Data *data = elf_file_data(file, &section, ELF_T_BYTE, GO_TABLE_BYTES_MAX);
    if (!data)
        return;

    int candidates = 0;
    bool found = false;
    for (size_t at = 0; at < data->d_size && !found && candidates < CANDIDATES_MAX; at += 4) {
        const char *bytes = (const char *)data->d_buf + at;
        size_t length = data->d_size - at;
        if (!go_table_starts(bytes, length))
            continue;
        candidates++;
        uint64_t text = go_table_lacks_text(bytes, length) ? find_text(file, section.sh_addr + at) : 0;
        go_table_read(bytes, length, text, table);
        if (file->header.e_machine == ELF_MACHINE)
            go_table_read_frames(bytes, length, text, frames);
        found = frames->count > 0 || table->count > 0;
    }
}

/* The words of a section, as they are once it is loaded. To free. */
static uint64_t *load_words(const struct elf_file *file, const GElf_Shdr *section, size_t *ret_count)
{
    const Elf_Data *data = elf_file_data(file, section, ELF_T_BYTE, MODULE_SECTION_BYTES_MAX);
    *ret_count = data ? data->d_size / sizeof(uint64_t) : 0;
    uint64_t *words = *ret_count > 0 ? must_copy(data->d_buf, data->d_size) : NULL;
    Elf_Data *relocations = read_relocations(file);
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
        uint64_t place = (relocation.r_offset - section->sh_addr) / sizeof(uint64_t);
        if (place < *ret_count && GELF_R_SYM(relocation.r_info) == STN_UNDEF)
            words[place] = (uint64_t)relocation.r_addend;
    }
    return words;
}

bool elf_symbols_find_go(const struct elf_file *file, struct go_layout *ret_layout, uint64_t *ret_module,
                         size_t count)
{
    GElf_Shdr table, data;
    if (gelf_getclass(file->elf) != ELFCLASS64 || !find_section(file, &table) ||
        !(elf_file_section_named(file, ".go.module", &data) ||
          elf_file_section_named(file, ".noptrdata", &data)))
        return false;

    size_t word_count;
    AUTO_FREE uint64_t *words = load_words(file, &data, &word_count);
    for (size_t i = 0; i + count <= word_count; i++) {
        const Elf_Data *bytes = words[i + MODULE_TABLE] - table.sh_addr < table.sh_size
                                    ? elf_file_data_from(file, words[i + MODULE_TABLE])
                                    : NULL;
        if (bytes && go_layout_read(bytes->d_buf, bytes->d_size, ret_layout) && ret_layout->is_relative) {
            ret_layout->text = ret_layout->text ?: words[i + MODULE_TEXT];
            memcpy(ret_module, &words[i], count * sizeof *words);
            return true;
        }
    }
    return false;
}
