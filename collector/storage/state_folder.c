#include "storage/state_folder.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/kernel/boot.h"
#include "storage/reserve.h"
#include "storage/state_input.h"
#include "storage/state_output.h"

#include <sys/file.h>
#include <sys/stat.h>

#define CPU_TIME_WORTH_A_WRITE (50 * MILLISECOND)
#define SET_ASIDE_MAX 100000

/* What a power cut can cost. Waiting for the disk at each interval would slow its other users. */
#define SYNC_INTERVAL (30 * SECOND)

struct state_folder {
    char *path;
    char *file;
    char *lock_file;
    char *boot_id;
    char *synced_file; /* a second name for the last file that surely reached the disk */
    uint64_t next_sync;
    int lock_fd;
    uint64_t lock_touched; /* by the last collector */
    bool must_set_aside;
    struct command_key command_key;

    /* What the file has. */
    struct buffer header;
    struct buffer text;
    uint64_t cpu_time;
    struct stat status;
};

void state_folder_free(struct state_folder *folder)
{
    close_fd(&folder->lock_fd);
    buffer_release(&folder->header);
    buffer_release(&folder->text);
    free(folder->synced_file);
    free(folder->boot_id);
    free(folder->lock_file);
    free(folder->file);
    free(folder->path);
    free(folder);
}

DEFINE_AUTO(state_folder, state_folder_free)

static bool is_still(const char *path, const struct stat *known)
{
    struct stat now;
    return lstat(path, &now) == 0 && now.st_dev == known->st_dev && now.st_ino == known->st_ino &&
           now.st_size == known->st_size;
}

static uint64_t time_of_change(const char *path)
{
    struct stat status;
    return lstat(path, &status) < 0
               ? 0
               : (uint64_t)status.st_mtim.tv_sec * SECOND + (uint64_t)status.st_mtim.tv_nsec;
}

/* A deleted folder takes the lock with it. */
static int keep_lock(struct state_folder *folder)
{
    struct stat held;
    if (folder->lock_fd >= 0 && fstat(folder->lock_fd, &held) == 0 && is_still(folder->lock_file, &held))
        return 0;
    close_fd(&folder->lock_fd);

    int r = file_make_directories(folder->path, 0755);
    if (r < 0)
        return r;
    AUTO_CLOSE int fd = open(folder->lock_file, O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return -EBUSY;
    folder->lock_fd = MOVE_FD(fd);
    folder->next_sync = 0;
    return 0;
}

int state_folder_open(const char *path, struct state_folder **ret, struct error *error)
{
    AUTO(state_folder) *folder = NEW(struct state_folder);
    *folder = (struct state_folder){
        must_strdup(path), must_format("%s/state", path),        must_format("%s/lock", path),
        boot_id_read(),    must_format("%s/state.synced", path), .lock_fd = -1
    };

    folder->lock_touched = time_of_change(folder->lock_file);
    int r = keep_lock(folder);
    if (r == -EBUSY)
        return FAIL(error, r, "another collector uses %s: stop it, or choose another --state-dir", path);
    if (r < 0 && r != -EROFS && r != -ENOSPC && r != -EDQUOT)
        return FAIL(error, r,
                    "cannot use the state folder %s: %m; run as root, or choose another --state-dir", path);
    folder->command_key = command_key_load(path);
    *ret = MOVE(folder);
    return 0;
}

const char *state_folder_file(const struct state_folder *folder)
{
    return folder->file;
}

struct command_key state_folder_command_key(const struct state_folder *folder)
{
    return folder->command_key;
}

/* An idle collector leaves the state as it is, and touches only the lock. */
uint64_t state_folder_last_alive(const struct state_folder *folder)
{
    return MAX(time_of_change(folder->file), folder->lock_touched);
}

static int set_aside(struct state_folder *folder)
{
    for (unsigned number = 1; number <= SET_ASIDE_MAX; number++) {
        AUTO_FREE char *path = must_format("%s.unusable-%u", folder->file, number);
        struct stat status;
        if (lstat(path, &status) == 0)
            continue;
        if (rename(folder->file, path) == 0)
            log_warning("the unusable state is set aside as %s", path);
        else if (errno != ENOENT)
            return -errno;
        folder->must_set_aside = false;
        return 0;
    }
    return -EEXIST;
}

static int load(const char *path, struct saved_state *ret, struct error *error)
{
    AUTO_BUFFER struct buffer contents = { 0 };
    *ret = (struct saved_state){ 0 };
    int r = file_read_at(AT_FDCWD, path, STATE_SIZE_MAX, &contents);
    return r < 0 ? FAIL(error, r, "%m")
                 : saved_state_parse(buffer_text(&contents), contents.length, ret, error);
}

void state_folder_load(struct state_folder *folder, struct saved_state *ret)
{
    struct error error, ignored;
    int r = load(folder->file, ret, &error);
    if (r == 0 || r == -ENOENT)
        return;
    folder->must_set_aside = true;
    if (r != -EPROTONOSUPPORT && load(folder->synced_file, ret, &ignored) == 0)
        log_warning("cannot use %s, so the totals go on from %s: %s", folder->file, folder->synced_file,
                    error.text);
    else
        log_error("cannot use %s, so the totals start from 0: %s", folder->file, error.text);
}

static bool is_saved(const struct state_folder *folder, const struct snapshot *snapshot)
{
    struct health health = snapshot->health;
    if (health.cpu_time - folder->cpu_time >= CPU_TIME_WORTH_A_WRITE)
        return false;

    AUTO_BUFFER struct buffer header = { 0 };
    health.cpu_time = folder->cpu_time;
    state_put_header(&snapshot->state, folder->boot_id, &health, &header);
    return text_equal(buffer_text(&header), buffer_text(&folder->header)) &&
           text_equal(buffer_text(&snapshot->state.text), buffer_text(&folder->text)) &&
           is_still(folder->file, &folder->status);
}

static void keep_as_synced(struct state_folder *folder)
{
    AUTO_FREE char *temporary = must_format("%s.tmp", folder->synced_file);
    unlink(temporary);
    if (link(folder->file, temporary) == 0)
        rename(temporary, folder->synced_file);
    folder->next_sync = clock_monotonic() + SYNC_INTERVAL;
}

static int save(struct state_folder *folder, struct snapshot *snapshot)
{
    int r = keep_lock(folder);
    if (r == 0 && folder->must_set_aside)
        r = set_aside(folder);
    if (r < 0)
        return r;
    if (!snapshot->is_last && is_saved(folder, snapshot)) {
        snapshot->health.cpu_time = folder->cpu_time;
        futimens(folder->lock_fd, NULL);
        return 0;
    }

    /* Before any digest that was made with it. A disk that fails here fails for the state too. */
    command_key_save(&folder->command_key, folder->path);

    struct atomic_file file;
    buffer_release(&folder->header);
    buffer_release(&folder->text);
    state_put_header(&snapshot->state, folder->boot_id, &snapshot->health, &folder->header);
    atomic_file_begin(&file, folder->file, 0600);
    state_put(&folder->header, &snapshot->state, &file.pending, &file);
    bool syncs = snapshot->is_last || clock_monotonic() >= folder->next_sync;
    r = atomic_file_commit(&file, syncs);
    if (r < 0 || lstat(folder->file, &folder->status) < 0) {
        buffer_release(&folder->header);
        return r;
    }
    if (syncs)
        keep_as_synced(folder);
    if (syncs && !snapshot->is_last)
        reserve_fill(folder->path, 2 * (uint64_t)folder->status.st_size);
    folder->cpu_time = snapshot->health.cpu_time;
    folder->text = snapshot->state.text;
    snapshot->state.text = (struct buffer){ 0 };
    return 0;
}

int state_folder_save(struct state_folder *folder, struct snapshot *snapshot)
{
    int r = save(folder, snapshot);
    if (!snapshot->is_last || (r != -ENOSPC && r != -EDQUOT))
        return r;
    reserve_release(folder->path);
    return save(folder, snapshot);
}
