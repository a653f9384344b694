#include "cli/doctor/checks.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/bundle/hook_entry.h"
#include "lib/profile/functions.h"
#include "lib/protocol/protocol.h"

#include <ctype.h>
#include <sys/stat.h>

#define FILE_MAX (16 * MIB)
#define HOOK_FILES_MAX 1024

enum stage {
    STAGE_START,
    STAGE_STOP,
    STAGE_COUNT
};

/* A bundle, a hooks folder, or the usual folders, which an engine reads as one. */
struct place {
    struct checkup *checkup;
    const char *path;
    char *fix;
    bool is_bundle;
    bool calls_hook[STAGE_COUNT];
    size_t findings_before;
};

static const char *text_at(json_object *array, size_t index)
{
    return index < json_length(array) ? json_object_get_string(json_object_array_get_idx(array, index)) ?: ""
                                      : "";
}

static const char *socket_of(json_object *hook)
{
    json_object *arguments = json_member(hook, "args", json_type_array);
    json_object *environment = json_member(hook, "env", json_type_array);
    const char *socket = PROTOCOL_DEFAULT_SOCKET;

    for (size_t i = 0; i < json_length(environment); i++)
        socket = text_after(text_at(environment, i), "OCIPERF_SOCKET=") ?: socket;
    for (size_t i = 0; i < json_length(arguments); i++)
        socket = text_equal(text_at(arguments, i), "--socket") ? text_at(arguments, i + 1)
                                                               : text_after(text_at(arguments, i), "--socket=") ?: socket;
    return socket;
}

static bool is_same_socket(const char *theirs, const char *typed)
{
    AUTO_FREE char *ours = file_absolute_path(typed);
    struct stat a, b;
    return text_equal(theirs, ours) ||
           (stat(theirs, &a) == 0 && stat(ours, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino);
}

/* `ociperf setup` rewrites only its own files of a hooks folder, and would leave another as it is. */
static char *fix_for(const struct place *place, const char *file)
{
    const char *name = file_short_name(file);
    if (place->is_bundle || text_equal(name, "ociperf-prestart.json") ||
        text_equal(name, "ociperf-poststop.json"))
        return must_strdup(place->fix);
    return must_format("remove %s, then: %s", file, place->fix);
}

static void check_entry(struct place *place, const char *file, const char *stage_name, json_object *hook)
{
    struct checkup *checkup = place->checkup;
    const char *program = json_string(hook, "path") ?: "";
    if (!text_equal(file_short_name(program), HOOK_PROGRAM))
        return;

    enum stage stage = text_equal(stage_name, "poststop") ? STAGE_STOP : STAGE_START;
    const char *argument = text_at(json_member(hook, "args", json_type_array), 1);
    bool is_right_stage = text_equal(argument, stage_name) ||
                          (text_equal(argument, "prestart") && text_equal(stage_name, "createRuntime"));
    AUTO_FREE char *fix = fix_for(place, file);
    struct stat status;
    int code = stat(program, &status) < 0 ? errno : 0;

    place->calls_hook[stage] = true;
    if (code == EACCES)
        checkup_add(checkup, VERDICT_SKIPPED, "run this as root", "this user may not look at %s", program);
    else if (program[0] != '/' || code || !S_ISREG(status.st_mode) || !(status.st_mode & 0111))
        checkup_add(checkup, VERDICT_FAILED, fix, "%s calls %s, which %s%s", file, program,
                    code ? "is missing" : "cannot be executed",
                    stage == STAGE_START ? ": containers cannot start" : "");
    if (!is_right_stage)
        checkup_add(checkup, VERDICT_FAILED, fix, "%s calls the hook at %s with the argument '%s'", file,
                    stage_name, argument);
    if (!is_same_socket(socket_of(hook), checkup->invocation->socket))
        checkup_add(checkup, VERDICT_FAILED, fix, "%s sends %s to another socket, %s", file, stage_name,
                    socket_of(hook));
    if (stage == STAGE_START && json_member(hook, "timeout", json_type_int))
        checkup_add(checkup, VERDICT_FAILED, fix,
                    "%s gives the hook a timeout, at which the runtime kills the container", file);
}

static json_object *read_file(struct place *place, const char *file, const char *fix)
{
    json_object *root = NULL;
    struct error error;
    int r = json_parse_file(AT_FDCWD, file, FILE_MAX, json_type_object, &root, &error);

    if (r == -EACCES)
        checkup_add(place->checkup, VERDICT_SKIPPED, "run this as root", "%s", error.text);
    else if (r < 0)
        checkup_add(place->checkup, VERDICT_FAILED, fix, "%s", error.text);
    if (r < 0)
        place->calls_hook[STAGE_START] = place->calls_hook[STAGE_STOP] = true; /* for all we know */
    return root;
}

static void read_hook_file(struct place *place, const char *file)
{
    AUTO_JSON json_object *root =
        read_file(place, file, "repair or remove the file: podman and CRI-O start no container until then");
    json_object *stages = json_member(root, "stages", json_type_array);

    for (size_t i = 0; i < json_length(stages); i++)
        check_entry(place, file, text_at(stages, i), json_member(root, "hook", json_type_object));
}

static int is_json(const struct dirent *entry)
{
    return text_equal(strrchr(entry->d_name, '.') ?: "", ".json");
}

/* A file in `overriding`, which may be NULL, hides one of the same name. */
static void read_folder(struct place *place, const char *folder, const char *overriding)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_json, alphasort);

    if ((count < 0 && errno == EACCES) || count > HOOK_FILES_MAX) {
        checkup_add(place->checkup, VERDICT_SKIPPED, NULL, "%s %s", folder,
                    count < 0 ? "is closed to this user" : "has too many files to check them all");
        place->calls_hook[STAGE_START] = place->calls_hook[STAGE_STOP] = true;
    }
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *file = must_format("%s/%s", folder, entries[i]->d_name);
        AUTO_FREE char *other = overriding ? must_format("%s/%s", overriding, entries[i]->d_name) : NULL;
        if (i < HOOK_FILES_MAX && (!other || access(other, F_OK) < 0))
            read_hook_file(place, file);
        free(entries[i]);
    }
}

static void read_bundle(struct place *place)
{
    static const char *const stages[] = { "prestart",       "createRuntime", "createContainer",
                                          "startContainer", "poststart",     "poststop" };
    AUTO_FREE char *file = must_format("%s/config.json", place->path);
    AUTO_JSON json_object *root = read_file(place, file, "name a bundle's folder, or repair its config.json");

    for (size_t i = 0; i < ARRAY_SIZE(stages); i++) {
        json_object *hooks =
            json_member(json_member(root, "hooks", json_type_object), stages[i], json_type_array);
        for (size_t j = 0; j < json_length(hooks); j++)
            check_entry(place, file, stages[i], json_object_array_get_idx(hooks, j));
    }
}

/* So that a fix can be pasted into a shell. */
static void add_option(struct buffer *command, const char *flag, const char *value)
{
    bool is_plain = true;
    for (const char *at = value; *at; at++)
        is_plain &= isalnum((unsigned char)*at) || strchr("/._-", *at);

    buffer_add_format(command, " %s %s", flag, is_plain ? "" : "'");
    for (const char *at = value; *at; at++)
        if (*at == '\'')
            buffer_add_text(command, "'\\''");
        else
            buffer_add_char(command, *at);
    buffer_add_text(command, is_plain ? "" : "'");
}

static struct place place_begin(struct checkup *checkup, const char *flag, const char *path)
{
    struct buffer fix = { 0 };

    buffer_add_text(&fix, "ociperf setup");
    add_option(&fix, flag, path);
    if (!text_equal(checkup->invocation->socket, PROTOCOL_DEFAULT_SOCKET))
        add_option(&fix, "--socket", checkup->invocation->socket);
    return (struct place){
        .checkup = checkup, .path = path, .fix = buffer_take(&fix), .findings_before = checkup->count
    };
}

static void place_end(struct place *place, enum verdict if_unused)
{
    bool starts = place->calls_hook[STAGE_START], stops = place->calls_hook[STAGE_STOP];

    if (!starts && !stops)
        checkup_add(place->checkup, if_unused, place->fix, "nothing in %s calls the hook", place->path);
    else if (!starts || !stops)
        checkup_add(place->checkup, VERDICT_FAILED, place->fix, "nothing in %s calls the hook at %s",
                    place->path, starts ? "poststop" : "prestart");
    else if (place->checkup->count == place->findings_before)
        checkup_add(place->checkup, VERDICT_OK, NULL, "%s calls the hook at prestart and poststop",
                    place->path);
    free(place->fix);
}

static void check_usual_folders(struct checkup *checkup)
{
    static const char packaged[] = "/usr/share/containers/oci/hooks.d",
                      local[] = "/etc/containers/oci/hooks.d";
    static const char *const engines[] = { "/usr/bin/podman", "/usr/local/bin/podman", "/usr/bin/crio",
                                           "/usr/local/bin/crio" };
    bool has_engine = false;
    for (size_t i = 0; i < ARRAY_SIZE(engines); i++)
        has_engine |= access(engines[i], F_OK) == 0;

    /* The fix must name the folder whose files win. */
    bool is_local = access("/etc/containers/oci/hooks.d/ociperf-prestart.json", F_OK) == 0;
    struct place place = place_begin(checkup, "--hooks-dir", is_local ? local : packaged);
    read_folder(&place, packaged, local);
    read_folder(&place, local, NULL);
    place_end(&place, has_engine ? VERDICT_FAILED : VERDICT_NOTE);
}

void check_hooks(struct checkup *checkup, const struct words *folders, const struct words *bundles)
{
    if (folders->count + bundles->count == 0 && !checkup->is_node)
        check_usual_folders(checkup);
    for (size_t i = 0; i < folders->count; i++) {
        struct place place = place_begin(checkup, "--hooks-dir", folders->items[i]);
        read_folder(&place, place.path, NULL);
        place_end(&place, VERDICT_FAILED);
    }
    for (size_t i = 0; i < bundles->count; i++) {
        struct place place = place_begin(checkup, "--bundle", bundles->items[i]);
        place.is_bundle = true;
        read_bundle(&place);
        place_end(&place, VERDICT_FAILED);
    }
}
