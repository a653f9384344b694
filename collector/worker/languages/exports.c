#include "worker/languages/exports.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "worker/names/elf_file.h"
#include "worker/unwinding/architecture.h"

#define EXPORTS_MAX 500000
#define NAMES_BYTES_MAX (64 * MIB)
#define NAME_LENGTH_MAX 256

void exports_add(struct exports *exports, const char *name, struct export export)
{
    free(table_put(&exports->by_name, name, strlen(name), must_copy(&export, sizeof export)));
}

struct export exports_find(const struct exports *exports, const char *name)
{
    const struct export *export = table_get(&exports->by_name, name, strlen(name));
    return export ? *export : (struct export){ 0 };
}

void exports_release(struct exports *exports)
{
    table_release(&exports->by_name, free);
}

/* What the loader added to the file's addresses. */
static uint64_t find_bias(const struct elf_file *file, const struct record_mmap *area)
{
    uint64_t bias = 0, page = (uint64_t)getpagesize();
    GElf_Phdr segment;
    for (int i = 0; i < file->header.e_phnum && gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
            segment.p_offset / page * page <= area->offset)
            bias = area->start - area->offset - (segment.p_vaddr - segment.p_offset);
    return bias;
}

static struct export find_code(const struct elf_file *file, uint64_t bias)
{
    uint64_t start = 0, end = 0;
    GElf_Phdr segment;
    for (int i = 0; i < file->header.e_phnum && gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X) {
            start = end > 0 ? start : segment.p_vaddr;
            end = segment.p_vaddr + segment.p_memsz;
        }
    }
    return (struct export){ bias + start, end - start };
}

static bool is_wanted(const struct language *language, const char *name)
{
    for (const char *const *prefix = language->prefixes; prefix && *prefix; prefix++)
        if (text_after(name, *prefix))
            return true;
    return !language->prefixes || text_equal(name, language->symbol);
}

static void add_table(struct exports *exports, const struct elf_file *file, GElf_Word type, uint64_t bias,
                      const struct language *language)
{
    GElf_Shdr section, texts;
    AUTO_BUFFER struct buffer names = { 0 };
    if (!elf_file_section_of_type(file, type, &section) ||
        !elf_file_section_at(file, section.sh_link, &texts) ||
        !elf_file_copy(file, texts.sh_offset, MIN(texts.sh_size, NAMES_BYTES_MAX), &names))
        return;

    Elf_Data *symbols = elf_file_data(file, &section, ELF_T_SYM, EXPORTS_MAX * sizeof(Elf64_Sym));
    GElf_Sym symbol;
    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++)
        if (symbol.st_shndx != SHN_UNDEF && symbol.st_name < names.length &&
            is_wanted(language, names.data + symbol.st_name) &&
            strnlen(names.data + symbol.st_name, NAME_LENGTH_MAX) < NAME_LENGTH_MAX)
            exports_add(exports, names.data + symbol.st_name,
                        (struct export){ bias + symbol.st_value, symbol.st_size });
}

int exports_read(struct exports *exports, int fd, const struct record_mmap *area,
                 const struct language *language, struct error *error)
{
    AUTO_ELF_FILE struct elf_file file = { 0 };
    if (elf_file_open(fd, &file, error) < 0)
        return -ENOENT;

    uint64_t bias = find_bias(&file, area);
    exports->code = find_code(&file, bias);
    add_table(exports, &file, SHT_DYNSYM, bias, language);
    /* A static program exports nothing. The full table delays the first frames, so it is read only for need.
     */
    if (!exports_find(exports, language->symbol).address ||
        (language->hidden_symbol && !exports_find(exports, language->hidden_symbol).address))
        add_table(exports, &file, SHT_SYMTAB, bias, language);
    if (!exports_find(exports, language->symbol).address)
        return -ENOENT;
    if (file.header.e_machine != ELF_MACHINE || gelf_getclass(file.elf) != ELFCLASS64)
        return FAIL(error, -ENOTSUP, "it is a 32-bit program");
    return 0;
}
