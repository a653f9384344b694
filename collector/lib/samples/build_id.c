#include "lib/samples/build_id.h"

#include "lib/base/cursor.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <errno.h>
#include <link.h>
#include <unistd.h>

#define SEGMENTS_MAX 64
#define NOTES_SIZE_MAX (4 * KIB)

static const void *read_padded(struct cursor *notes, size_t size)
{
    const void *bytes = cursor_bytes(notes, size);
    cursor_bytes(notes, MIN(-size % sizeof(Elf64_Word), notes->left));
    return bytes;
}

static struct span find_in_notes(const void *bytes, size_t size)
{
    for (struct cursor notes = cursor_make(bytes, size); notes.left > 0;) {
        Elf64_Nhdr note;
        cursor_copy(&notes, &note, sizeof note);
        if (notes.failed)
            break;
        const void *name = read_padded(&notes, note.n_namesz);
        const void *id = read_padded(&notes, note.n_descsz);
        if (notes.failed)
            break;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0)
            return (struct span){ id, MIN(note.n_descsz, BUILD_ID_MAX) };
    }
    return (struct span){ 0 };
}

static bool read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
    return pread(fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

union elf_header {
    Elf64_Ehdr wide;
    Elf32_Ehdr narrow;
};

static bool read_segment(int fd, const union elf_header *header, size_t index, Elf64_Phdr *ret)
{
    if (header->wide.e_ident[EI_CLASS] == ELFCLASS64)
        return index < header->wide.e_phnum &&
               read_at(fd, ret, sizeof *ret, header->wide.e_phoff + index * sizeof *ret);
    Elf32_Phdr segment;
    if (index >= header->narrow.e_phnum ||
        !read_at(fd, &segment, sizeof segment, header->narrow.e_phoff + index * sizeof segment))
        return false;
    *ret =
        (Elf64_Phdr){ .p_type = segment.p_type, .p_offset = segment.p_offset, .p_filesz = segment.p_filesz };
    return true;
}

int build_id_locate(int fd, uint64_t *ret_offset, size_t *ret_size)
{
    union elf_header header;
    if (!read_at(fd, &header, sizeof header, 0) || memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
        return -ENODATA;

    Elf64_Phdr segment;
    for (size_t i = 0; i < SEGMENTS_MAX && read_segment(fd, &header, i, &segment); i++) {
        char notes[NOTES_SIZE_MAX];
        size_t size = MIN(segment.p_filesz, sizeof notes);
        if (segment.p_type != PT_NOTE || !read_at(fd, notes, size, segment.p_offset))
            continue;
        struct span id = find_in_notes(notes, size);
        if (id.size > 0) {
            *ret_offset = segment.p_offset + (uint64_t)((const char *)id.bytes - notes);
            *ret_size = id.size;
            return 0;
        }
    }
    return -ENODATA;
}

static void take_from_notes(const void *notes, size_t size, struct file_identity *ret)
{
    struct span id = find_in_notes(notes, size);
    if (id.size > 0) {
        memcpy(ret->build_id, id.bytes, id.size);
        ret->build_id_size = (uint8_t)id.size;
    }
}

void build_id_of_kernel(struct file_identity *ret)
{
    AUTO_BUFFER struct buffer notes = { 0 };
    if (file_read_at(AT_FDCWD, "/sys/kernel/notes", NOTES_SIZE_MAX, &notes) == 0)
        take_from_notes(notes.data, notes.length, ret);
}

static int visit_object(struct dl_phdr_info *object, UNUSED size_t size, void *ret)
{
    if (!text_after(object->dlpi_name, "linux-vdso"))
        return 0;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++)
        if (segment->p_type == PT_NOTE) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
            take_from_notes((const void *)(object->dlpi_addr + segment->p_vaddr), segment->p_filesz, ret);
    return 1;
}

void build_id_of_vdso(struct file_identity *ret)
{
    dl_iterate_phdr(visit_object, ret);
}
