#include "cli/setup/hooks_dir.h"

#include "lib/base/atomic_file.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/terminal/output.h"

#include <sys/stat.h>

static char *file_of_stage(const char *directory, const char *stage)
{
    return must_format("%s%sociperf-%s.json", directory, directory[strlen(directory) - 1] == '/' ? "" : "/",
                       stage);
}

static bool holds(const char *path, const struct buffer *contents)
{
    AUTO_BUFFER struct buffer found = { 0 };
    return file_read_at(AT_FDCWD, path, contents->length, &found) == 0 &&
           text_equal(buffer_text(&found), contents->data);
}

static int install_stage(const char *directory, const char *stage, const struct hook_entry *entry,
                         struct buffer *report, struct error *error)
{
    AUTO_FREE char *path = file_of_stage(directory, stage);
    AUTO_BUFFER struct buffer contents = { 0 };

    buffer_add_text(&contents, "{\n  \"version\": \"1.0.0\",\n  \"hook\": {\n    ");
    hook_entry_put(entry, stage, ",\n    ", &contents);
    buffer_add_format(&contents, "\n  },\n  \"when\": {\"always\": true},\n  \"stages\": [\"%s\"]\n}\n",
                      stage);
    if (holds(path, &contents)) {
        output_add_line(report, "%s is up to date", path);
        return 0;
    }

    /* One malformed file here fails every start, so it must be whole even after a power cut. */
    struct atomic_file file;
    atomic_file_begin(&file, path, 0644);
    buffer_add_text(&file.pending, contents.data);
    int r = atomic_file_commit(&file, true);
    if (r < 0)
        return FAIL(error, r, "cannot write %s: %m", path);
    output_add_line(report, "Wrote %s", path);
    return 0;
}

int hooks_dir_install(const char *directory, const struct hook_entry *entry, struct buffer *report,
                      struct error *error)
{
    /* Rootless engines must be able to read the folder, whatever root's umask. */
    mode_t mask = umask(022);
    int r = file_make_directories(directory, 0755);
    umask(mask);
    if (r < 0)
        return FAIL(error, r, "cannot make the folder %s: %m", directory);

    /* In this order, a container that starts meanwhile never has a prestart without a poststop. */
    r = install_stage(directory, "poststop", entry, report, error);
    return r < 0 ? r : install_stage(directory, "prestart", entry, report, error);
}

static int remove_stage(const char *directory, const char *stage, struct buffer *report, struct error *error)
{
    AUTO_FREE char *path = file_of_stage(directory, stage);

    if (unlink(path) == 0)
        output_add_line(report, "Removed %s", path);
    else if (errno == ENOENT)
        output_add_line(report, "%s is not there", path);
    else
        return FAIL(error, -errno, "cannot remove %s: %m", path);
    return 0;
}

int hooks_dir_remove(const char *directory, struct buffer *report, struct error *error)
{
    int r = remove_stage(directory, "prestart", report, error);
    return r < 0 ? r : remove_stage(directory, "poststop", report, error);
}
