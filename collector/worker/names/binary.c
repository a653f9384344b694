#include "worker/names/binary.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "worker/names/elf_symbols.h"
#include "worker/names/readable_name.h"

#include <link.h>
#include <sys/auxv.h>

#define STUB_SUFFIX "@plt"

enum {
    ENTRY_CODE_BYTES = 64,  /* the loaders of glibc and musl make their calls within these */
    ELF_SECTION_BYTES = 320 /* about what libelf holds for each section */
};

/* In the order in which they are asked. Stripping may leave any part of one, so each fills the others' gaps.
 */
enum source {
    SOURCE_GO, /* it has the names of Go's own profiles, without .abi0 */
    SOURCE_DEBUG_FILE,
    SOURCE_FULL, /* .symtab */
    SOURCE_DYNAMIC,
    SOURCE_MINI,
    SOURCE_STUBS,
    SOURCES
};

struct segment {
    uint64_t offset;
    uint64_t size;
    uint64_t address;
    bool is_executable;
};

struct binary {
    struct elf_file file; /* stays open for the frame rules, but reads no more */
    char *image;          /* of the vDSO */
    struct frame_rules *rules;
    struct go_frames go_frames; /* until the rules take them */
    struct segment *segments;
    size_t segment_count;
    struct debug_identity identity;
    enum language_id language;
    bool is_go, has_dwarf, has_debug_file;
    struct symbol_table tables[SOURCES];
    char name[SYMBOL_NAME_MAX];
};

void binary_free(struct binary *binary)
{
    if (!binary)
        return;
    if (binary->rules)
        frame_rules_free(binary->rules);
    go_frames_release(&binary->go_frames);
    elf_file_close(&binary->file);
    for (size_t i = 0; i < SOURCES; i++)
        symbol_table_release(&binary->tables[i]);
    free(binary->segments);
    free(binary->image);
    free(binary);
}
DEFINE_AUTO(binary, binary_free)

static void read_segments(struct binary *binary)
{
    GElf_Phdr header;
    for (int i = 0; i < binary->file.header.e_phnum && gelf_getphdr(binary->file.elf, i, &header); i++)
        if (header.p_type == PT_LOAD)
            *ARRAY_APPEND(binary->segments, binary->segment_count) = (struct segment){
                .offset = header.p_offset,
                .size = header.p_filesz,
                .address = header.p_vaddr,
                .is_executable = header.p_flags & PF_X,
            };
}

static void read_names(struct binary *binary, const struct elf_file *file)
{
    struct symbol_table *tables = binary->tables;
    debug_identity_read(file, &binary->identity);
    elf_symbols_read(file, SHT_SYMTAB, &tables[SOURCE_FULL]);
    elf_symbols_read(file, SHT_DYNSYM, &tables[SOURCE_DYNAMIC]);
    elf_symbols_read_go(file, &tables[SOURCE_GO], &binary->go_frames);
    elf_symbols_read_mini(file, &tables[SOURCE_MINI]);
    bool is_full = tables[SOURCE_FULL].count >= tables[SOURCE_DYNAMIC].count;
    elf_symbols_read_stubs(file, &tables[is_full ? SOURCE_FULL : SOURCE_DYNAMIC], &tables[SOURCE_STUBS]);
    binary->is_go = tables[SOURCE_GO].count > 0;
    binary->has_dwarf = elf_file_debug_section(file, "info");
    for (enum language_id id = 0; id < LANGUAGE_COUNT; id++)
        if (languages[id].name && (symbol_table_has(&tables[SOURCE_DYNAMIC], languages[id].symbol) ||
                                   symbol_table_has(&tables[SOURCE_FULL], languages[id].symbol)))
            binary->language = id;
}

/* Go's would lead through its switches of stack as if they were calls. */
static void read_debug_frame(struct binary *binary, const struct elf_file *file)
{
    Elf_Scn *section =
        binary->is_go || file->header.e_machine != ELF_MACHINE ? NULL : elf_file_debug_section(file, "frame");
    const Elf_Data *data = section ? elf_file_debug_data(file, section, FRAME_RULES_BYTES_MAX) : NULL;
    if (data)
        binary->rules = frame_rules_with_debug_frame(binary->rules, data->d_buf, data->d_size);
}

static int open_file(const struct binary *binary, int fd, size_t image_size, struct elf_file *ret,
                     struct error *error)
{
    return binary->image ? elf_file_open_image(binary->image, image_size, ret, error)
                         : elf_file_open(fd, ret, error);
}

/* Given sections but no .eh_frame, libdw reads the whole file, and libelf then leaks the sections' names. */
static bool may_have_frame_rules(const struct elf_file *file)
{
    GElf_Shdr section;
    return !elf_nextscn(file->elf, NULL) || elf_file_section_named(file, ".eh_frame", &section);
}

static int load(struct binary *binary, int fd, size_t image_size, struct error *error)
{
    /* libelf keeps all that it has read, so names go through a handle of their own. */
    AUTO_ELF_FILE struct elf_file scratch = { 0 };
    int result = open_file(binary, fd, image_size, &scratch, error);
    if (result < 0)
        return result;
    read_names(binary, &scratch);

    result = open_file(binary, fd, image_size, &binary->file, error);
    if (result < 0)
        return result;
    read_segments(binary);
    if (binary->segment_count == 0)
        return FAIL(error, -ENOEXEC, "it has no segment to load");
    struct frame_rules *rules =
        may_have_frame_rules(&binary->file) ? frame_rules_new(binary->file.elf) : NULL;
    binary->rules = frame_rules_with_go(rules, &binary->go_frames);
    read_debug_frame(binary, &scratch);
    elf_cntl(binary->file.elf, ELF_C_FDDONE);
    binary->file.fd = -1;
    return 0;
}

int binary_load(int fd, struct binary **ret, struct error *error)
{
    AUTO(binary) *binary = NEW(struct binary);
    int result = load(binary, fd, 0, error);
    if (result == 0)
        *ret = MOVE(binary);
    return result;
}

int binary_load_vdso(struct binary **ret, struct error *error)
{
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return FAIL(error, -ENOENT, "this kernel maps no vDSO");

    /* The table of sections comes last. */
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    AUTO(binary) *binary = NEW(struct binary);
    binary->image = must_copy(header, size);
    int result = load(binary, -1, size, error);
    if (result == 0)
        *ret = MOVE(binary);
    return result;
}

size_t binary_bytes(const struct binary *binary)
{
    size_t bytes = sizeof *binary + binary->segment_count * sizeof *binary->segments +
                   (size_t)binary->file.header.e_shnum * ELF_SECTION_BYTES;
    for (size_t i = 0; i < SOURCES; i++)
        bytes += symbol_table_bytes(&binary->tables[i]);
    return bytes + (binary->image ? binary->file.size : 0) +
           (binary->rules ? frame_rules_bytes(binary->rules) : 0);
}

const char *binary_build_id(const struct binary *binary)
{
    return binary->identity.build_id;
}

bool binary_address(const struct binary *binary, uint64_t offset, uint64_t *ret)
{
    const struct segment *found = NULL;
    for (size_t i = 0; i < binary->segment_count; i++) {
        const struct segment *segment = &binary->segments[i];
        if (offset >= segment->offset && offset - segment->offset < segment->size &&
            (!found || segment->is_executable))
            found = segment;
    }
    if (found)
        *ret = found->address + (offset - found->offset);
    return found != NULL;
}

static const struct symbol_entry *find(const struct binary *binary, uint64_t address, enum source *ret_source)
{
    for (enum source source = 0; source < SOURCES; source++) {
        const struct symbol_entry *entry = symbol_table_find(&binary->tables[source], address);
        if (entry) {
            *ret_source = source;
            return entry;
        }
    }
    return NULL;
}

bool binary_is_entry(const struct binary *binary, uint64_t address)
{
    uint64_t entry = binary->file.header.e_entry;
    if (entry == 0 || address < entry || address - entry >= ENTRY_CODE_BYTES)
        return false;
    enum source source;
    const struct symbol_entry *function = find(binary, address, &source);
    return !function || function->start == entry;
}

bool binary_symbol(struct binary *binary, uint64_t address, struct symbol *ret)
{
    enum source source;
    const struct symbol_entry *entry = find(binary, address, &source);
    if (!entry)
        return false;

    readable_name(symbol_table_name(&binary->tables[source], entry), binary->name);
    if (source == SOURCE_STUBS)
        memcpy(binary->name + strnlen(binary->name, sizeof binary->name - sizeof STUB_SUFFIX), STUB_SUFFIX,
               sizeof STUB_SUFFIX);
    *ret = (struct symbol){ .name = binary->name, .start = entry->start };
    return true;
}

bool binary_has_lines(const struct binary *binary)
{
    return binary->has_dwarf || binary->is_go;
}

enum language_id binary_language(const struct binary *binary)
{
    return binary->language;
}

bool binary_is_go_at(const struct binary *binary, uint64_t address)
{
    return symbol_table_find(&binary->tables[SOURCE_GO], address);
}

bool binary_has_debug_file(const struct binary *binary)
{
    return binary->has_debug_file;
}

struct frame_rules *binary_frame_rules(const struct binary *binary)
{
    return binary->rules;
}

size_t binary_debug_paths(const struct binary *binary, const char *path, char *ret[DEBUG_PATHS_MAX])
{
    return binary->has_dwarf ? 0 : debug_file_paths(&binary->identity, path, ret);
}

int binary_add_debug_file(struct binary *binary, int fd, struct error *error)
{
    AUTO_ELF_FILE struct elf_file file = { 0 };
    int result = elf_file_open(fd, &file, error);
    if (result == 0)
        result = debug_file_verify(&binary->identity, &file, error);
    if (result < 0 || binary->has_debug_file)
        return result;

    elf_symbols_read(&file, SHT_SYMTAB, &binary->tables[SOURCE_DEBUG_FILE]);
    if (binary->tables[SOURCE_DEBUG_FILE].count == 0 && !elf_file_debug_section(&file, "info"))
        return FAIL(error, -ENODATA, "it has no symbols");
    read_debug_frame(binary, &file);
    binary->has_debug_file = true;
    return 0;
}
