#include "worker/names/elf_symbols.h"

#include <lzma.h>

/* Past these, .gnu_debugdata is not used. */
#define MINI_PACKED_BYTES_MAX (16 * MIB)
#define MINI_BYTES_MAX (64 * MIB)
#define XZ_MEMORY_MAX (80 * MIB) /* xz -9 needs 65 */
#define XZ_STEP (64 * KIB)

static bool copy_names(const struct elf_file *file, size_t index, struct buffer *names)
{
    GElf_Shdr section;
    if (!elf_file_section_at(file, index, &section) || section.sh_type != SHT_STRTAB ||
        !elf_file_copy(file, section.sh_offset, MIN(section.sh_size, SYMBOL_NAMES_BYTES_MAX), names))
        return false;

    /* A name that the limit cut could be another function's. */
    const char *last_end = memrchr(names->data, '\0', names->length);
    size_t length = last_end ? (size_t)(last_end - names->data) : 0;
    /* Nor is the hole of a sparse file worth keeping. */
    while (length > 0 && names->data[length - 1] == '\0')
        length--;
    buffer_truncate(names, length);
    return true;
}

static enum symbol_binding binding_of(const GElf_Sym *symbol)
{
    switch (GELF_ST_BIND(symbol->st_info)) {
    case STB_LOCAL:
        return SYMBOL_LOCAL;
    case STB_WEAK:
        return SYMBOL_WEAK;
    default:
        return SYMBOL_GLOBAL;
    }
}

/* Assembly often gives a function a size and no type. */
static bool is_code(const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) &&
           symbol->st_shndx != SHN_UNDEF && symbol->st_shndx < SHN_LORESERVE;
}

void elf_symbols_read(const struct elf_file *file, GElf_Word type, struct symbol_table *table)
{
    GElf_Shdr section;
    if (!elf_file_section_of_type(file, type, &section))
        return;

    size_t limit = gelf_fsize(file->elf, ELF_T_SYM, SYMBOLS_MAX, EV_CURRENT);
    Elf_Data *symbols = elf_file_data(file, &section, ELF_T_SYM, limit);
    if (symbols && copy_names(file, section.sh_link, &table->names)) {
        /* On 32-bit Arm, the lowest bit marks Thumb code. */
        uint64_t mask = file->header.e_machine == EM_ARM ? ~UINT64_C(1) : UINT64_MAX;
        GElf_Sym symbol;
        for (int i = 0; gelf_getsym(symbols, i, &symbol); i++)
            if (is_code(&symbol))
                symbol_table_add(table, symbol.st_value & mask, symbol.st_size, symbol.st_name,
                                 binding_of(&symbol));
    }
    symbol_table_finish(table);
}

static bool unpack(const Elf_Data *packed, struct buffer *out)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result = lzma_stream_decoder(&stream, XZ_MEMORY_MAX, 0);
    stream.next_in = packed->d_buf;
    stream.avail_in = packed->d_size;
    while (result == LZMA_OK && out->length < MINI_BYTES_MAX) {
        stream.next_out = (uint8_t *)buffer_reserve(out, XZ_STEP);
        stream.avail_out = XZ_STEP;
        result = lzma_code(&stream, LZMA_FINISH);
        buffer_commit(out, XZ_STEP - stream.avail_out);
    }
    lzma_end(&stream);
    return result == LZMA_STREAM_END;
}

void elf_symbols_read_mini(const struct elf_file *file, struct symbol_table *table)
{
    GElf_Shdr section;
    if (!elf_file_section_named(file, ".gnu_debugdata", &section) || section.sh_size > MINI_PACKED_BYTES_MAX)
        return;

    AUTO_BUFFER struct buffer image = { 0 };
    AUTO_ELF_FILE struct elf_file inner = { 0 };
    struct error ignored;
    Elf_Data *packed = elf_file_data(file, &section, ELF_T_BYTE, MINI_PACKED_BYTES_MAX);
    if (packed && unpack(packed, &image) &&
        elf_file_open_image(image.data, image.length, &inner, &ignored) == 0)
        elf_symbols_read(&inner, SHT_SYMTAB, table);
}
