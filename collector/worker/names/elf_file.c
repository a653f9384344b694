#include "worker/names/elf_file.h"

#include "lib/base/text.h"

#include <endian.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define SECTION_NAMES_BYTES_MAX MIB
#define NOTES_BYTES_MAX (16 * KIB)

static bool read_exactly(const struct elf_file *file, uint64_t offset, size_t size, char *out)
{
    if (offset > file->size || size > file->size - offset)
        return false;
    if (file->image) {
        memcpy(out, file->image + offset, size);
        return true;
    }
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(pread(file->fd, out + done, size - done, (off_t)(offset + done)));
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

/* libelf allocates for every section that a header claims, so the claim is checked before it sees it. */
static int check_header(const struct elf_file *file, struct error *error)
{
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } header;
    if (!read_exactly(file, 0, sizeof header, (char *)&header) ||
        memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
        return FAIL(error, -ENOEXEC, "it is not an ELF file");
    if (header.wide.e_ident[EI_DATA] != (BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB))
        return FAIL(error, -ENOEXEC, "its byte order is not this machine's");

    bool is_wide = header.wide.e_ident[EI_CLASS] == ELFCLASS64;
    unsigned sections = is_wide ? header.wide.e_shnum : header.narrow.e_shnum;
    unsigned segments = is_wide ? header.wide.e_phnum : header.narrow.e_phnum;
    bool count_overflowed = sections == 0 && (is_wide ? header.wide.e_shoff : header.narrow.e_shoff) != 0;
    if (sections > ELF_SECTIONS_MAX || count_overflowed)
        return FAIL(error, -EFBIG, "it has more than %d sections", ELF_SECTIONS_MAX);
    if (segments > ELF_SEGMENTS_MAX)
        return FAIL(error, -EFBIG, "it has more than %d segments", ELF_SEGMENTS_MAX);
    return 0;
}

/* libelf reads and inflates all of them at the first call for one. */
static bool section_names_are_small(const struct elf_file *file)
{
    size_t index;
    GElf_Shdr names;
    if (elf_getshdrstrndx(file->elf, &index) != 0 || !gelf_getshdr(elf_getscn(file->elf, index), &names))
        return true;
    return names.sh_size <= SECTION_NAMES_BYTES_MAX && !(names.sh_flags & SHF_COMPRESSED);
}

static int begin(struct elf_file *file, char *image, Elf_Cmd how, struct error *error)
{
    int result = check_header(file, error);
    if (result < 0)
        return result;

    elf_version(EV_CURRENT);
    file->elf = image ? elf_memory(image, file->size) : elf_begin(file->fd, how, NULL);
    if (!file->elf || !gelf_getehdr(file->elf, &file->header))
        result = FAIL(error, -ENOEXEC, "it is a malformed ELF file: %s", elf_errmsg(-1));
    else if (!section_names_are_small(file))
        result = FAIL(error, -EFBIG, "the names of its sections are compressed, or take more than 1 MiB");
    if (result < 0)
        elf_file_close(file);
    return result;
}

static int open_descriptor(int fd, Elf_Cmd how, struct elf_file *ret, struct error *error)
{
    struct stat status;
    *ret = (struct elf_file){ .fd = fd };
    if (fstat(fd, &status) < 0)
        return FAIL(error, -errno, "it cannot be examined: %m");
    if (!S_ISREG(status.st_mode))
        return FAIL(error, -EINVAL, "it is not a regular file");
    ret->size = (uint64_t)status.st_size;
    return begin(ret, NULL, how, error);
}

int elf_file_open(int fd, struct elf_file *ret, struct error *error)
{
    return open_descriptor(fd, ELF_C_READ, ret, error);
}

int elf_file_map(int fd, struct elf_file *ret, struct error *error)
{
    return open_descriptor(fd, ELF_C_READ_MMAP, ret, error);
}

int elf_file_open_image(char *image, size_t size, struct elf_file *ret, struct error *error)
{
    *ret = (struct elf_file){ .fd = -1, .image = image, .size = size };
    return begin(ret, image, ELF_C_READ, error);
}

void elf_file_close(struct elf_file *file)
{
    elf_end(file->elf);
    file->elf = NULL;
}

bool elf_file_section_at(const struct elf_file *file, size_t index, GElf_Shdr *ret)
{
    return gelf_getshdr(elf_getscn(file->elf, index), ret) && ret->sh_type != SHT_NOBITS &&
           !(ret->sh_flags & SHF_COMPRESSED) && ret->sh_size > 0 && ret->sh_offset <= file->size &&
           ret->sh_size <= file->size - ret->sh_offset;
}

bool elf_file_section_named(const struct elf_file *file, const char *name, GElf_Shdr *ret)
{
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names) != 0)
        return false;
    for (size_t i = 1; i < file->header.e_shnum; i++)
        if (elf_file_section_at(file, i, ret) &&
            text_equal(elf_strptr(file->elf, names, ret->sh_name) ?: "", name))
            return true;
    return false;
}

bool elf_file_section_of_type(const struct elf_file *file, GElf_Word type, GElf_Shdr *ret)
{
    for (size_t i = 1; i < file->header.e_shnum; i++)
        if (elf_file_section_at(file, i, ret) && ret->sh_type == type)
            return true;
    return false;
}

Elf_Data *elf_file_data(const struct elf_file *file, const GElf_Shdr *section, Elf_Type type, size_t limit)
{
    return elf_getdata_rawchunk(file->elf, (int64_t)section->sh_offset, MIN(section->sh_size, limit), type);
}

Elf_Data *elf_file_data_from(const struct elf_file *file, uint64_t address)
{
    GElf_Shdr section;
    for (size_t i = 1; i < file->header.e_shnum; i++) {
        if (elf_file_section_at(file, i, &section) && section.sh_flags & SHF_ALLOC &&
            address - section.sh_addr < section.sh_size) {
            section.sh_offset += address - section.sh_addr;
            section.sh_size -= address - section.sh_addr;
            return elf_file_data(file, &section, ELF_T_BYTE, SIZE_MAX);
        }
    }
    return NULL;
}

static const char *name_of(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *ret_header)
{
    size_t names;
    if (!gelf_getshdr(section, ret_header) || elf_getshdrstrndx(file->elf, &names) != 0)
        return "";
    return elf_strptr(file->elf, names, ret_header->sh_name) ?: "";
}

Elf_Scn *elf_file_debug_section(const struct elf_file *file, const char *name)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        const char *whole = name_of(file, section, &header);
        const char *rest = text_after(whole, ".debug_") ?: text_after(whole, ".zdebug_");
        if (rest && text_equal(rest, name) && header.sh_type != SHT_NOBITS && header.sh_size > 0 &&
            header.sh_offset <= file->size && header.sh_size <= file->size - header.sh_offset)
            return section;
    }
    return NULL;
}

/* libelf would read all of the section to tell. */
uint64_t elf_file_debug_size(const struct elf_file *file, Elf_Scn *section, bool *ret_is_compressed)
{
    union {
        Elf32_Chdr narrow;
        Elf64_Chdr wide;
        struct __attribute__((packed)) {
            char magic[4];
            uint64_t size;
        } gnu;
    } start;
    GElf_Shdr header = { 0 };
    bool is_gnu = section && text_after(name_of(file, section, &header), ".zdebug_");
    *ret_is_compressed = is_gnu || header.sh_flags & SHF_COMPRESSED;
    if (!*ret_is_compressed || !read_exactly(file, header.sh_offset, sizeof start, (char *)&start))
        return *ret_is_compressed ? UINT64_MAX : header.sh_size;
    uint64_t size = !(header.sh_flags & SHF_COMPRESSED)      ? be64toh(start.gnu.size)
                    : gelf_getclass(file->elf) == ELFCLASS64 ? start.wide.ch_size
                                                             : start.narrow.ch_size;
    return MAX(size, header.sh_size);
}

Elf_Data *elf_file_debug_data(const struct elf_file *file, Elf_Scn *section, uint64_t limit)
{
    bool is_compressed;
    if (elf_file_debug_size(file, section, &is_compressed) > limit ||
        (is_compressed && elf_compress(section, 0, 0) < 0 && elf_compress_gnu(section, 0, 0) < 0))
        return NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf ? data : NULL;
}

bool elf_file_copy(const struct elf_file *file, uint64_t offset, size_t size, struct buffer *out)
{
    bool is_read = read_exactly(file, offset, size, buffer_reserve(out, size));
    buffer_commit(out, is_read ? size : 0);
    return is_read;
}

static bool find_build_id(const struct elf_file *file, uint64_t offset, uint64_t size, uint64_t alignment,
                          char out[BUILD_ID_TEXT_SIZE])
{
    GElf_Shdr range = { .sh_offset = offset, .sh_size = size };
    Elf_Data *notes = elf_file_data(file, &range, alignment == 8 ? ELF_T_NHDR8 : ELF_T_NHDR, NOTES_BYTES_MAX);
    GElf_Nhdr note;
    size_t owner, id;
    for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &owner, &id)) > 0;) {
        const uint8_t *bytes = notes->d_buf;
        if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof ELF_NOTE_GNU ||
            memcmp(bytes + owner, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) != 0 || note.n_descsz < 2 ||
            note.n_descsz > BUILD_ID_BYTES_MAX)
            continue;
        for (size_t i = 0; i < note.n_descsz; i++)
            snprintf(out + 2 * i, 3, "%02x", bytes[id + i]);
        return true;
    }
    return false;
}

void elf_file_build_id(const struct elf_file *file, char out[BUILD_ID_TEXT_SIZE])
{
    GElf_Shdr section;
    GElf_Phdr segment;
    out[0] = '\0';

    /* A debug file's segments may point at nothing, and Go's leave this note out. */
    if (elf_file_section_named(file, ".note.gnu.build-id", &section) &&
        find_build_id(file, section.sh_offset, section.sh_size, section.sh_addralign, out))
        return;
    for (int i = 0; i < file->header.e_phnum && gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_NOTE &&
            find_build_id(file, segment.p_offset, segment.p_filesz, segment.p_align, out))
            return;
}
