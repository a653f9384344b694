#include "worker/names/debug_file.h"

#include "lib/base/cursor.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/protocol/opener_protocol.h"

#include <lzma.h>
#include <stdio.h>

/* A larger debug file is used only if its build id matches. */
#define CHECKSUM_BYTES_MAX (512 * MIB)
#define CHECKSUM_STEP (256 * KIB)

void debug_identity_read(const struct elf_file *file, struct debug_identity *ret)
{
    *ret = (struct debug_identity){ 0 };
    elf_file_build_id(file, ret->build_id);

    GElf_Shdr section;
    if (!elf_file_section_named(file, ".gnu_debuglink", &section))
        return;
    Elf_Data *data = elf_file_data(file, &section, ELF_T_BYTE, KIB);
    if (!data)
        return;

    struct cursor cursor = cursor_make(data->d_buf, data->d_size);
    struct cursor checksum = cursor_split_tail(&cursor, sizeof ret->link_checksum);
    const char *link = cursor_string(&cursor);
    size_t length = strlen(link);
    if (length < sizeof ret->link && !strchr(link, '/')) {
        memcpy(ret->link, link, length + 1);
        ret->link_checksum = cursor_u32(&checksum);
    }
}

const char *debug_identity_read_shared(const struct elf_file *file, struct debug_identity *ret)
{
    GElf_Shdr section;
    Elf_Data *data = elf_file_section_named(file, ".gnu_debugaltlink", &section)
                         ? elf_file_data(file, &section, ELF_T_BYTE, PATH_MAX)
                         : NULL;
    if (!data)
        return NULL;
    struct cursor cursor = cursor_make(data->d_buf, data->d_size);
    const char *path = cursor_string(&cursor);
    if (cursor.failed || cursor.left < 2 || cursor.left > BUILD_ID_BYTES_MAX)
        return NULL;
    *ret = (struct debug_identity){ 0 };
    for (size_t i = 0; i < cursor.left; i++)
        snprintf(ret->build_id + 2 * i, 3, "%02x", cursor.at[i]);
    return path;
}

size_t debug_file_paths(const struct debug_identity *identity, const char *path, char *ret[DEBUG_PATHS_MAX])
{
    size_t count = 0;
    if (identity->build_id[0])
        ret[count++] =
            must_format(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", identity->build_id, identity->build_id + 2);
    if (identity->link[0] && path[0] == '/') {
        const char *name = strrchr(path, '/') + 1;
        int folder = (int)(name - path);
        if (!text_equal(name, identity->link))
            ret[count++] = must_format("%.*s%s", folder, path, identity->link);
        ret[count++] = must_format("%.*s.debug/%s", folder, path, identity->link);
        ret[count++] = must_format(DEBUG_FOLDER "%.*s%s", folder, path, identity->link);
    }
    return count;
}

static int verify_checksum(uint32_t expected, const struct elf_file *file, struct error *error)
{
    if (file->size > CHECKSUM_BYTES_MAX)
        return FAIL(error, -EFBIG, "it has no build id, and is too large for a checksum (over %zu MiB)",
                    CHECKSUM_BYTES_MAX / MIB);

    AUTO_BUFFER struct buffer piece = { 0 };
    uint32_t checksum = 0;
    for (uint64_t at = 0; at < file->size; at += CHECKSUM_STEP) {
        if (!elf_file_copy(file, at, MIN(file->size - at, CHECKSUM_STEP), &piece))
            return FAIL(error, -EIO, "it cannot be read to its end");
        checksum = lzma_crc32((const uint8_t *)piece.data, piece.length, checksum);
        buffer_truncate(&piece, 0);
    }
    return checksum == expected ? 0 : FAIL(error, -ESTALE, "it is of another build: its checksum differs");
}

int debug_file_verify(const struct debug_identity *identity, const struct elf_file *file, struct error *error)
{
    char build_id[BUILD_ID_TEXT_SIZE];
    elf_file_build_id(file, build_id);
    if (build_id[0] && text_equal(build_id, identity->build_id))
        return 0;
    if (build_id[0] && identity->build_id[0])
        return FAIL(error, -ESTALE, "it is of another build: its build id is %s, not %s", build_id,
                    identity->build_id);
    if (!identity->link[0])
        return FAIL(error, -ESTALE, "neither a build id nor a debuglink ties it to the program");
    return verify_checksum(identity->link_checksum, file, error);
}
