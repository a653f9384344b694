#include "lib/bundle/bundle.h"

#include "lib/base/atomic_file.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/bundle/bundle_hooks.h"
#include "lib/terminal/output.h"

#include <sys/stat.h>

#define CONFIG_MAX (16 * MIB)

static int read_config(const char *path, struct buffer *config, struct error *error)
{
    int r = file_read_at(AT_FDCWD, path, CONFIG_MAX, config);
    if (r == -ENOENT || r == -ENOTDIR)
        return FAIL(error, r, "there is no %s: name the bundle's folder, in which 'runc spec' makes one",
                    path);
    if (r == -EFBIG)
        return FAIL(error, r, "%s is larger than the limit of %zu MiB", path, CONFIG_MAX / MIB);
    return r < 0 ? file_explain(r, path, CONFIG_MAX, error) : 0;
}

/* The new file has the old one's mode and owner, and a link to it stays a link. */
static int write_config(const char *path, const struct buffer *config, struct error *error)
{
    AUTO_FREE char *target = realpath(path, NULL);
    struct stat old;
    if (!target || stat(target, &old) < 0)
        return FAIL(error, -errno, "cannot write %s: %m", path);

    struct atomic_file file;
    atomic_file_begin(&file, target, old.st_mode & ALLPERMS);
    bool owner_is_lost = file.failure == 0 && fchown(file.fd, old.st_uid, old.st_gid) < 0;
    if (owner_is_lost)
        file.failure = -errno;
    buffer_add(&file.pending, config->data, config->length);

    int r = atomic_file_commit(&file, true);
    if (owner_is_lost)
        return FAIL(error, r, "cannot keep the owner and the group of %s (%m): run as root", path);
    return r < 0 ? FAIL(error, r, "cannot write %s: %m", path) : 0;
}

int bundle_update(const char *directory, const struct hook_entry *entry, struct buffer *report,
                  struct error *error)
{
    AUTO_FREE char *path =
        must_format("%s%sconfig.json", directory, directory[strlen(directory) - 1] == '/' ? "" : "/");
    AUTO_BUFFER struct buffer config = { 0 };
    int r = read_config(path, &config, error);
    if (r < 0)
        return r;

    AUTO_FREE char *before = must_strdup(buffer_text(&config));
    r = bundle_hooks_set(&config, entry, error);
    if (r < 0) {
        error_prefix(error, "%s", path);
        return r;
    }
    if (text_equal(before, config.data)) {
        output_add_line(report, entry ? "%s is up to date" : "%s has no ociperf hooks", path);
        return 0;
    }

    r = write_config(path, &config, error);
    if (r == 0)
        output_add_line(report, entry ? "Added the hooks to %s" : "Removed the hooks from %s", path);
    return r;
}
