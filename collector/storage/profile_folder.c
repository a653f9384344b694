#include "storage/profile_folder.h"

#include "lib/base/atomic_file.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/text/json_input.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <zlib.h>

#define FORMAT_VERSION 1
#define HEADER_SIZE_MAX (256 * KIB)
#define HEADER_READ_STEP (4 * KIB)
#define FILE_SIZE_MAX (HEADER_SIZE_MAX + 1 + PROFILE_DATA_MAX)
#define NUMBER_DIGITS 12

static void stored_profile_free(struct stored_profile *profile)
{
    container_unref(profile->run.container);
    if (profile->unwritten)
        profile_part_unref(profile->unwritten);
    free(profile);
}
DEFINE_AUTO(stored_profile, stored_profile_free)

static void loss_release(struct profile_loss *loss)
{
    container_unref(loss->run.container);
    free(loss->cause);
}

static void note_loss(struct profile_folder *folder, const struct stored_profile *profile, const char *cause)
{
    struct profile_loss *loss = &folder->losses[folder->loss_count % REMEMBERED_LOSSES];
    if (folder->loss_count++ >= REMEMBERED_LOSSES)
        loss_release(loss);
    *loss = (struct profile_loss){ run_record_ref(profile->run), must_strdup(cause) };
}

bool stored_runs_are_same(const struct run_record *a, const struct run_record *b)
{
    return a->started == b->started && a->container->uid == b->container->uid &&
           text_equal(a->container->id, b->container->id);
}

void profile_folder_release(struct profile_folder *folder)
{
    for (size_t i = 0; i < folder->count; i++)
        stored_profile_free(folder->profiles[i]);
    for (size_t i = 0; i < MIN(folder->loss_count, REMEMBERED_LOSSES); i++)
        loss_release(&folder->losses[i]);
    user_usage_release(&folder->users_bytes);
    user_usage_release(&folder->users_files);
    free(folder->profiles);
    free(folder->path);
}

static char *name_of(const struct stored_profile *profile)
{
    return must_format("%0*" PRIu64 "-%08" PRIx32 ".profile", NUMBER_DIGITS, profile->number,
                       profile->checksum);
}

static char *path_of(const struct profile_folder *folder, const struct stored_profile *profile)
{
    AUTO_FREE char *name = name_of(profile);
    return must_format("%s/%s", folder->path, name);
}

/* What follows a profile's name in `text`, or NULL if it starts with none. */
static const char *parse_name(const char *text, struct stored_profile *profile)
{
    if (strspn(text, "0123456789") != NUMBER_DIGITS || text[NUMBER_DIGITS] != '-')
        return NULL;
    profile->number = strtoull(text, NULL, 10);
    profile->checksum = (uint32_t)strtoul(text + NUMBER_DIGITS + 1, NULL, 16);
    AUTO_FREE char *name = name_of(profile);
    return text_after(text, name);
}

static int parse_header(const char *text, size_t length, struct stored_profile *profile, struct error *error)
{
    AUTO_JSON json_object *header = NULL;
    if (length > HEADER_SIZE_MAX)
        return FAIL(error, -EFBIG, "its header is longer than the limit of %zu bytes", HEADER_SIZE_MAX);
    int r = json_parse(text, length, json_type_object, &header, error);
    if (r < 0)
        return r;

    uint64_t version = 0;
    if (json_unsigned(header, "version", &version) && version > FORMAT_VERSION)
        return FAIL(error, -EPROTONOSUPPORT, "it has version %" PRIu64 ", which needs a newer ociperfd",
                    version);

    json_object *container = json_member(header, "container", json_type_object);
    const char *id = json_string(container, "id");
    const char *name = json_string(container, "name");
    const char *image = json_string(container, "image");
    const char *image_id = json_string(header, "image_id");
    uint64_t uid, started, until = 0;
    if (version != FORMAT_VERSION || !id || !name || !image || !json_unsigned(container, "uid", &uid) ||
        uid > UINT32_MAX || !json_time(header, "started", &started))
        return FAIL(error, -EBADMSG, "its header does not say whose it is");

    profile->run = (struct run_record){
        .container = container_new((uid_t)uid, id, name, image),
        .state = RUN_ENDED,
        .started = started,
    };
    if (!json_unsigned(header, "steady_started", &profile->run.steady_started))
        profile->run.steady_started = profile->run.started;
    json_time(header, "from", &profile->from);
    json_time(header, "until", &until);
    if (!json_unsigned(header, "steady_until", &profile->run.steady_ended))
        profile->run.steady_ended = profile->run.steady_started + (until - MIN(until, started));
    profile->until = until;
    profile->has_slices = json_boolean(header, "sliced");
    profile->is_checkpoint = json_boolean(header, "checkpoint");
    pod_from_json(container, profile->run.container);
    profile->run.container->image_id = image_id ? must_strdup(image_id) : NULL;
    return 0;
}

static int read_header(int folder_fd, const char *name, struct stored_profile *profile, struct error *error)
{
    struct stat status;
    AUTO_CLOSE int fd = openat(folder_fd, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return FAIL(error, -errno, "%m");
    if (!S_ISREG(status.st_mode))
        return FAIL(error, -EINVAL, "it is no regular file");
    profile->size = (uint64_t)status.st_size;

    AUTO_BUFFER struct buffer text = { 0 };
    while (text.length <= HEADER_SIZE_MAX) {
        char *room = buffer_reserve(&text, HEADER_READ_STEP);
        ssize_t size = read(fd, room, HEADER_READ_STEP);
        if (size < 0)
            return FAIL(error, -errno, "%m");
        if (size == 0)
            break;
        buffer_commit(&text, (size_t)size);
        const char *end = memchr(room, '\n', (size_t)size);
        if (end)
            return parse_header(text.data, (size_t)(end - text.data), profile, error);
    }
    return FAIL(error, -EBADMSG, "it has no header line");
}

static void enter(struct profile_folder *folder, struct stored_profile *profile)
{
    *ARRAY_APPEND(folder->profiles, folder->count) = profile;
    folder->size += profile->size;
    user_usage_add(&folder->users_bytes, profile->run.container->uid, profile->size);
    user_usage_add(&folder->users_files, profile->run.container->uid, 1);
}

static uint64_t part_of(uint64_t whole, unsigned percent)
{
    return whole / 100 * percent + whole % 100 * percent / 100;
}

/* Gives why the profile must go, "" if that is no loss, or NULL if it stays. */
typedef const char *removal_rule(const struct profile_folder *folder, const struct stored_profile *profile,
                                 const void *userdata);

static const char *past_own_limit(const struct profile_folder *folder, const struct stored_profile *profile,
                                  UNUSED const void *userdata)
{
    uid_t uid = profile->run.container->uid;
    return user_usage_of(&folder->users_bytes, uid) > part_of(folder->size_limit, folder->user_percent) ||
                   user_usage_of(&folder->users_files, uid) >
                       part_of(STORED_PROFILES_MAX, folder->user_percent)
               ? "its owner's newer ones have taken its room; raise max-user-storage to keep more"
               : NULL;
}

#define CROWDED_OUT "newer ones have taken its room; raise profile-storage to keep more"

static const char *past_users_limit(const struct profile_folder *folder, const struct stored_profile *profile,
                                    UNUSED const void *userdata)
{
    return profile->run.container->uid != 0 && (folder->users_bytes.of_all_users > folder->size_limit / 2 ||
                                                folder->users_files.of_all_users > STORED_PROFILES_MAX / 2)
               ? CROWDED_OUT
               : NULL;
}

static const char *past_host_limit(const struct profile_folder *folder,
                                   UNUSED const struct stored_profile *profile, UNUSED const void *userdata)
{
    if (folder->size > folder->size_limit)
        return CROWDED_OUT;
    return folder->count > STORED_PROFILES_MAX ? "only the latest 10,000 are kept" : NULL;
}

static const char *past_memory_limit(const struct profile_folder *folder,
                                     const struct stored_profile *profile, const void *write_failure)
{
    return profile->unwritten && folder->unwritten_bytes > UNWRITTEN_BYTES_MAX ? write_failure : NULL;
}

static bool is_replaced_by(const struct stored_profile *profile, const struct stored_profile *later)
{
    return profile->is_checkpoint && profile->number < later->number && profile->from == later->from &&
           stored_runs_are_same(&profile->run, &later->run);
}

/* A file stays until what replaces it has one. */
static const char *replaced(UNUSED const struct profile_folder *folder, const struct stored_profile *profile,
                            const void *userdata)
{
    const struct stored_profile *later = userdata;
    return is_replaced_by(profile, later) && (profile->unwritten || !later->unwritten) ? "" : NULL;
}

static void stop_waiting(struct profile_folder *folder, struct stored_profile *profile)
{
    profile_part_unref(MOVE(profile->unwritten));
    folder->unwritten_count--;
    folder->unwritten_bytes -= profile->size;
}

/* The oldest is judged first. */
static void remove_by(struct profile_folder *folder, removal_rule *rule, const void *userdata)
{
    for (size_t i = 0, kept = 0, count = folder->count; i < count; i++) {
        const char *cause = rule(folder, folder->profiles[i], userdata);
        if (!cause) {
            folder->profiles[kept++] = folder->profiles[i];
            continue;
        }
        AUTO(stored_profile) *profile = folder->profiles[i];
        AUTO_FREE char *path = path_of(folder, profile);
        if (profile->unwritten)
            stop_waiting(folder, profile);
        else if (unlink(path) < 0 && errno != ENOENT)
            log_warning("cannot remove the old profile %s: %m", path);
        if (*cause && !profile->is_open)
            note_loss(folder, profile, cause);
        user_usage_remove(&folder->users_bytes, profile->run.container->uid, profile->size);
        user_usage_remove(&folder->users_files, profile->run.container->uid, 1);
        folder->size -= profile->size;
        folder->count--;
    }
}

static void remove_oldest(struct profile_folder *folder)
{
    remove_by(folder, past_own_limit, NULL);
    remove_by(folder, past_users_limit, NULL);
    remove_by(folder, past_host_limit, NULL);
}

/* A crash can come between writing a profile and removing the checkpoint that it replaces. */
static void remove_replaced(struct profile_folder *folder)
{
    for (size_t i = 0; i < folder->count;) {
        size_t later = folder->profiles[i]->is_checkpoint ? i + 1 : folder->count;
        while (later < folder->count && !is_replaced_by(folder->profiles[i], folder->profiles[later]))
            later++;
        if (later < folder->count)
            remove_by(folder, replaced, folder->profiles[later]);
        else
            i++;
    }
}

static int load_file(struct profile_folder *folder, int folder_fd, const char *name, struct error *error)
{
    AUTO(stored_profile) *profile = NEW(struct stored_profile);
    const char *suffix = parse_name(name, profile);
    if (suffix && text_equal(suffix, ".tmp"))
        unlinkat(folder_fd, name, 0); /* a write that a crash cut short */
    if (!suffix || *suffix)
        return 0;

    folder->last_number = MAX(folder->last_number, profile->number);
    int r = read_header(folder_fd, name, profile, error);
    if (r < 0)
        error_prefix(error, "%s", name);
    else
        enter(folder, MOVE(profile));
    return r;
}

static int compare_numbers(const void *left, const void *right)
{
    uint64_t a = (*(struct stored_profile *const *)left)->number;
    uint64_t b = (*(struct stored_profile *const *)right)->number;
    return (a > b) - (a < b);
}

int profile_folder_load(struct profile_folder *folder, struct error *error)
{
    if (folder->loaded)
        return 0;
    AUTO_CLOSEDIR DIR *listing = opendir(folder->path);
    if (!listing && errno != ENOENT)
        return FAIL(error, -errno, "cannot read the stored profiles in %s: %m", folder->path);

    size_t passed_over = 0;
    struct error reason = { 0 };
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        passed_over += load_file(folder, dirfd(listing), entry->d_name, &reason) < 0;
    if (passed_over > 0)
        log_warning("%zu of the files in %s cannot be used, and are left as they are, such as %s",
                    passed_over, folder->path, reason.text);

    if (folder->profiles) {
        qsort(folder->profiles, folder->count, sizeof(struct stored_profile *), compare_numbers);
        remove_replaced(folder);
        remove_oldest(folder);
    }
    folder->loaded = true;
    return 0;
}

static uint32_t checksum_of(const struct buffer *contents)
{
    return (uint32_t)crc32_z(0, (const Bytef *)contents->data, contents->length);
}

static int write_file(const struct profile_folder *folder, struct stored_profile *profile,
                      struct error *error)
{
    const struct profile_part *part = profile->unwritten;
    int r = file_make_directories(folder->path, 0700);
    if (r < 0)
        return FAIL(error, r, "cannot make %s: %m", folder->path);

    struct buffer contents = { 0 };
    buffer_add(&contents, part->header, strcspn(part->header, "\n"));
    buffer_add_char(&contents, '\n');
    buffer_add(&contents, buffer_text(&part->data), part->data.length);
    profile->checksum = checksum_of(&contents);

    AUTO_FREE char *path = path_of(folder, profile);
    struct atomic_file file;
    atomic_file_begin(&file, path, 0600);
    file.pending = contents;
    r = atomic_file_commit(&file, true);
    return r < 0 ? FAIL(error, r, "cannot write %s: %m", path) : 0;
}

int profile_folder_write(struct profile_folder *folder, struct error *error)
{
    while (folder->unwritten_count > 0) {
        struct stored_profile **oldest = folder->profiles;
        while (!(*oldest)->unwritten)
            oldest++;
        int r = write_file(folder, *oldest, error);
        if (r < 0) {
            remove_by(folder, past_memory_limit, error->text);
            return r;
        }
        stop_waiting(folder, *oldest);
        remove_by(folder, replaced, *oldest);
    }
    return 0;
}

static int check_size(const struct profile_folder *folder, const struct stored_profile *profile,
                      struct error *error)
{
    if (profile->size > MIN(folder->size_limit, FILE_SIZE_MAX))
        return FAIL(error, -EFBIG,
                    "that of %.256s takes %" PRIu64 " bytes; raise profile-storage to keep such",
                    profile->run.container->name, profile->size);
    if (profile->run.container->uid != 0 && profile->size > part_of(folder->size_limit, folder->user_percent))
        return FAIL(error, -EDQUOT,
                    "that of %.256s takes %" PRIu64 " bytes; raise max-user-storage to keep such",
                    profile->run.container->name, profile->size);
    return 0;
}

/* Its last checkpoint is then all that there is of it. */
static void give_up(struct profile_folder *folder, struct stored_profile *profile, const char *cause)
{
    profile->number = UINT64_MAX;
    for (size_t i = 0; i < folder->count; i++)
        folder->profiles[i]->is_open &= !is_replaced_by(folder->profiles[i], profile);
    note_loss(folder, profile, cause);
}

int profile_folder_add(struct profile_folder *folder, struct profile_part *part, struct error *error)
{
    AUTO(stored_profile) *profile = NEW(struct stored_profile);
    size_t header_length = strcspn(part->header, "\n");
    int r = parse_header(part->header, header_length, profile, error);
    if (r < 0)
        return r;

    profile->size = header_length + 1 + part->data.length;
    r = profile_folder_load(folder, error) ?: check_size(folder, profile, error);
    if (r < 0 && !profile->is_checkpoint)
        give_up(folder, profile, error->text);
    if (r < 0)
        return r;

    profile->number = ++folder->last_number;
    profile->is_open = profile->is_checkpoint;
    profile->unwritten = profile_part_ref(part);
    folder->unwritten_count++;
    folder->unwritten_bytes += profile->size;
    enter(folder, profile);
    remove_by(folder, replaced, MOVE(profile));
    r = profile_folder_write(folder, error);
    remove_oldest(folder);
    return r;
}

const struct stored_profile *profile_folder_find(const struct profile_folder *folder, uint64_t number)
{
    struct stored_profile *wanted = &(struct stored_profile){ .number = number };
    struct stored_profile **found =
        bsearch(&wanted, folder->profiles, folder->count, sizeof(struct stored_profile *), compare_numbers);
    return found ? *found : NULL;
}

int profile_folder_read(const struct profile_folder *folder, const struct stored_profile *profile,
                        struct profile_part **ret, struct error *error)
{
    if (profile->unwritten) {
        *ret = profile_part_ref(profile->unwritten);
        return 0;
    }
    AUTO_FREE char *path = path_of(folder, profile);
    AUTO(profile_part) *part = NEW(struct profile_part);
    int r = file_read_at(AT_FDCWD, path, FILE_SIZE_MAX, &part->data);
    if (r < 0)
        return FAIL(error, r, "cannot read the stored profile %s: %m", path);

    const char *end = strchr(buffer_text(&part->data), '\n');
    if (!end || checksum_of(&part->data) != profile->checksum)
        return FAIL(error, -EBADMSG, "the stored profile %s is damaged: its checksum is wrong", path);

    size_t header_length = (size_t)(end - part->data.data);
    part->header = must_strndup(part->data.data, header_length);
    buffer_drop(&part->data, header_length + 1);
    *ret = MOVE(part);
    return 0;
}
