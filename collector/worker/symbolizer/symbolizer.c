#include "worker/symbolizer/symbolizer.h"

#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/protocol/worker_protocol.h"
#include "lib/sandbox/confinement.h"
#include "worker/names/debug_file.h"
#include "worker/names/elf_symbols.h"
#include "worker/symbolizer/debug_info.h"
#include "worker/symbolizer/go_lines.h"
#include "worker/symbolizer/requests.h"

#include <sys/prctl.h>
#include <sys/stat.h>

/* In its own CPU time. One address that lasts through two of these is a hang. */
#define WATCH_SECONDS 30
#define MEMORY_BASE (64 * MIB)
#define SPLIT_PATHS_MAX 16384

/* A program or library. Nothing is freed: the process ends with its profile. */
struct object {
    char *path;
    struct elf_file file; /* it has no `elf` if it cannot be used */
    struct stat status;
    struct symbol_table symbols; /* of a download, which the worker has not seen */
    bool has_go, has_tried_dwarf, has_warned_of_split;
    struct go_lines go;
    struct debug_info *dwarf;
};

#define MEMORY_IS_FULL                                                                                       \
    "debug information fills its limit of memory, 4 GiB for a container and a quarter of the host's for all"

/* A file without a name may be the opener's copy in memory, which lasts as long as its mapping. */
static bool may_keep(int fd)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || status.st_nlink > 0 || request_memory((uint64_t)status.st_size))
        return true;
    request_warning("a file has no lines or inlined functions: " MEMORY_IS_FULL);
    return false;
}

/* Takes `fd`. An empty build id stands for any. */
static bool open_file(int fd, const char *build_id, struct elf_file *ret)
{
    char found[BUILD_ID_TEXT_SIZE];
    if (fd >= 0 && elf_file_map(fd, ret, &(struct error){ 0 }) == 0) {
        elf_file_build_id(ret, found);
        if ((!*build_id || text_equal(found, build_id)) && may_keep(fd))
            return true;
        elf_file_close(ret);
    }
    close_fd(&fd);
    return false;
}

static bool read_sections(const struct elf_file *file, const char *path, struct sections *ret)
{
    struct error error = { MEMORY_IS_FULL };
    if (request_memory(sections_memory(file)) && sections_read(file, ret, &error) == 0)
        return true;
    request_warning("%.200s has no lines or inlined functions: %s", path, error.text);
    return false;
}

static const struct sections *find_split(const char *path, void *userdata)
{
    struct table *by_path = userdata;
    if (table_own_key(by_path, path, strlen(path)) || by_path->count == SPLIT_PATHS_MAX)
        return table_get(by_path, path, strlen(path));

    struct elf_file file;
    struct sections sections;
    bool is_open = open_file(request_file(SYMBOLIZER_OPEN, path), "", &file);
    bool is_read = is_open && read_sections(&file, path, &sections);
    if (is_open)
        close(file.fd);
    table_put(by_path, path, strlen(path), is_read ? must_copy(&sections, sizeof sections) : NULL);
    return table_get(by_path, path, strlen(path));
}

/* The file in which dwz put what several debug files share. True if it needs none. */
static bool read_shared_file(const struct object *object, struct sections *ret)
{
    struct debug_identity identity;
    const char *link = debug_identity_read_shared(&object->file, &identity);
    if (!link)
        return true;

    char *paths[DEBUG_PATHS_MAX];
    debug_file_paths(&identity, "", paths);
    AUTO_FREE char *by_id = paths[0];
    int folder = link[0] == '/' ? 0 : (int)(basename(object->path) - object->path);
    AUTO_FREE char *by_link = must_format("%.*s%s", folder, object->path, link);

    struct elf_file file;
    const char *id = identity.build_id;
    if (open_file(request_file(SYMBOLIZER_OPEN, by_link), id, &file) ||
        open_file(request_file(SYMBOLIZER_OPEN, by_id), id, &file) ||
        open_file(request_file(SYMBOLIZER_OPEN_HOST, by_link), id, &file) ||
        open_file(request_file(SYMBOLIZER_OPEN_HOST, by_id), id, &file) ||
        open_file(request_download(id, object->path), id, &file))
        return read_sections(&file, object->path, ret);
    request_warning("%.200s has no lines or inlined functions: add %.200s, which its debug file needs",
                    object->path, link);
    return false;
}

static void read_dwarf(struct object *object)
{
    static struct table split_files;
    struct debug_info_sources sources = { .path = object->path,
                                          .find_split = find_split,
                                          .userdata = &split_files };
    object->has_tried_dwarf = true;
    if (elf_file_debug_section(&object->file, "info") && read_shared_file(object, &sources.shared) &&
        read_sections(&object->file, object->path, &sources.own))
        object->dwarf = debug_info_new(&sources);
}

static struct object *object_new(const struct symbolizer_work *work, int fd)
{
    struct object *object = NEW(struct object);
    object->path = must_strdup(work->path);
    if (!open_file(fd >= 0 ? fd : request_download(work->build_id, work->path), work->build_id,
                   &object->file))
        return object;

    fstat(object->file.fd, &object->status);
    object->has_go = go_lines_read(&object->file, &object->go);
    GElf_Shdr symbols, names;
    if (fd < 0 && elf_file_section_of_type(&object->file, SHT_SYMTAB, &symbols) &&
        elf_file_section_at(&object->file, symbols.sh_link, &names) &&
        request_memory(2 * (symbols.sh_size + names.sh_size)))
        elf_symbols_read(&object->file, SHT_SYMTAB, &object->symbols);
    return object;
}

static bool is_unchanged(struct object *object)
{
    struct stat now;
    if (fstat(object->file.fd, &now) == 0 && now.st_size == object->status.st_size &&
        memcmp(&now.st_mtim, &object->status.st_mtim, sizeof now.st_mtim) == 0)
        return true;
    request_warning("%.200s has no more lines or inlined functions: its file was overwritten", object->path);
    object->file.elf = NULL;
    return false;
}

static void find_frames(struct object *object, uint64_t address, struct buffer *frames)
{
    if (!object->file.elf || !is_unchanged(object) ||
        (object->has_go && go_lines_find(&object->go, address, frames)))
        return;
    if (!object->has_tried_dwarf)
        read_dwarf(object);
    if (object->dwarf && !debug_info_find(object->dwarf, address, frames) && !object->has_warned_of_split) {
        object->has_warned_of_split = true;
        request_warning("%.200s lacks lines and inlined functions: put its .dwp or .dwo files beside it",
                        object->path);
    }

    struct source_frame found[SOURCE_FRAMES_MAX];
    size_t count = source_frames_read(frames->data, frames->length, found);
    const struct symbol_entry *symbol = symbol_table_find(&object->symbols, address);
    if (symbol && (count == 0 || (count == 1 && !*found[0].name))) {
        buffer_release(frames);
        source_frames_add(frames,
                          (struct source_frame){ symbol_table_name(&object->symbols, symbol), "", 0 });
    }
}

_Noreturn void symbolizer_serve(enum filter_mode filter)
{
    static struct object *objects[SYMBOLIZER_FILES_MAX];
    struct error error;
    prctl(PR_SET_NAME, "ociperf-symbols");
    if (confinement_enter(NULL, WATCH_SECONDS, filter, &error) < 0) {
        log_error("%s", error.text);
        _exit(EXIT_FAILURE);
    }
    confinement_allow_memory(MEMORY_BASE);

    for (size_t count = 0;;) {
        struct symbolizer_work work;
        int fd = request_work(&work);
        if (work.count == 0)
            objects[count++] = object_new(&work, fd);
        for (size_t i = 0; i < work.count; i++) {
            AUTO_BUFFER struct buffer frames = { 0 };
            find_frames(objects[work.addresses[i].file], work.addresses[i].address, &frames);
            request_send(SYMBOLIZER_FRAMES, frames.data, frames.length);
        }
    }
}
