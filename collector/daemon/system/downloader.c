#include "daemon/system/downloader.h"

#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/protocol/packet.h"
#include "lib/sandbox/privileges.h"

#include <dlfcn.h>
#include <ftw.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>

/* Like the worker's, an id that no one has. */
#define DOWNLOADER_ID 65528

#define FILE_BYTES_MAX "2147483648"
#define DOWNLOAD_SECONDS_MAX "600"
#define CACHE_BYTES_MAX (4096 * (uint64_t)MIB)
#define BUILD_ID_DIGITS_MAX 128
#define FOLDERS_OPEN_MAX 4

/* The library is loaded only where servers are named, as it brings libcurl along. */
#define LIBRARY "libdebuginfod.so.1"
typedef void *begin_function(void);
typedef int find_function(void *client, const unsigned char *build_id, int length, char **path);

static uint64_t cache_bytes;

static int add_size(UNUSED const char *path, const struct stat *status, int type, UNUSED struct FTW *place)
{
    cache_bytes += type == FTW_F ? (uint64_t)status->st_size : 0;
    return 0;
}

static int remove_file(const char *path, UNUSED const struct stat *status, int type, UNUSED struct FTW *place)
{
    if (type == FTW_F)
        unlink(path);
    return 0;
}

/* The library removes only what has not been used for a week. */
static void limit_cache(const char *cache)
{
    cache_bytes = 0;
    nftw(cache, add_size, FOLDERS_OPEN_MAX, FTW_PHYS);
    if (cache_bytes > CACHE_BYTES_MAX)
        nftw(cache, remove_file, FOLDERS_OPEN_MAX, FTW_PHYS);
}

static _Noreturn void give_up(const char *what, const char *why)
{
    log_error("debuginfod is not asked: %s: %s", what, why);
    _exit(EXIT_FAILURE);
}

static char *make_cache(void)
{
    char *cache = must_format("%s/ociperf-debuginfod-%u", getenv("TMPDIR") ?: "/var/tmp", geteuid());
    struct stat status;
    if ((mkdir(cache, 0700) < 0 && errno != EEXIST) || lstat(cache, &status) < 0)
        give_up(cache, strerror(errno));
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        give_up(cache, "another user made it; remove it");
    return cache;
}

_Noreturn void downloader_serve(int channel, const char *urls)
{
    prctl(PR_SET_NAME, "ociperf-fetch");
    int r = privileges_held() & CAPABILITY(SETUID) ? privileges_become_unused_id(DOWNLOADER_ID) : 0;
    r = r ?: privileges_keep(0);
    if (r < 0)
        give_up("cannot give up privileges", strerror(-r));

    const char *cache = make_cache();
    setenv("DEBUGINFOD_URLS", urls, true);
    setenv("DEBUGINFOD_CACHE_PATH", cache, true);
    setenv("DEBUGINFOD_MAXSIZE", FILE_BYTES_MAX, true);
    setenv("DEBUGINFOD_MAXTIME", DOWNLOAD_SECONDS_MAX, true);
    void *library = dlopen(LIBRARY, RTLD_NOW);
    begin_function *begin = library ? (begin_function *)dlsym(library, "debuginfod_begin") : NULL;
    find_function *find = library ? (find_function *)dlsym(library, "debuginfod_find_debuginfo") : NULL;
    void *client = begin && find ? begin() : NULL;
    if (!client)
        give_up(LIBRARY, "it cannot be loaded; install libdebuginfod1");

    for (;;) {
        char build_id[BUILD_ID_DIGITS_MAX + 1] = "";
        ssize_t size = recv(channel, build_id, BUILD_ID_DIGITS_MAX, 0);
        if (size <= 0 || strspn(build_id, "0123456789abcdef") != (size_t)size)
            _exit(EXIT_SUCCESS);
        limit_cache(cache);
        AUTO_CLOSE int fd = find(client, (const unsigned char *)build_id, 0, NULL);
        packet_send(channel, &(int){ MIN(fd, 0) }, sizeof(int), &fd, fd >= 0, 0);
    }
}
