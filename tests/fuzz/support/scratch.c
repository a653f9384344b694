#include "fuzz.h"
#include "lib/base/file.h"

#include <ftw.h>

static char *folder;

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *place)
{
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_folder(void)
{
    if (!folder) {
        folder = must_format("%s/ociperf-XXXXXX", getenv("TMPDIR") ?: "/tmp");
        CHECK(mkdtemp(folder) && chdir(folder) == 0 && atexit(remove_folder) == 0);
    }
    return folder;
}

void scratch_put(const char *path, const void *bytes, size_t size)
{
    AUTO_FREE char *whole = must_format("%s/%s", scratch_folder(), path);
    CHECK(file_make_parent(whole, 0700) == 0);
    AUTO_CLOSE int fd = open(whole, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    CHECK(fd >= 0 && file_write_all(fd, bytes, size) == 0);
}
