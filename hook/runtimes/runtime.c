#include "runtimes/runtime.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/bundle/hook_entry.h"

typedef int parser(const char *text, size_t length, struct state *state, struct error *error);

static int read_file(const char *directory, const char *name, parser *parse, struct state *state,
                     struct error *error)
{
    AUTO_FREE char *path = must_format("%s/%s", directory, name);
    AUTO_BUFFER struct buffer text = { 0 };

    int r = file_read_at(AT_FDCWD, path, RUNTIME_FILE_MAX, &text);
    if (r == -ENOENT || r == -ENOTDIR || r == -EISDIR)
        return FAIL(error, -ENOENT, "there is no file %s", name);
    if (r < 0)
        return file_explain(r, name, RUNTIME_FILE_MAX, error);

    state->has_hook |= strstr(buffer_text(&text), HOOK_PROGRAM) != NULL;
    r = parse(buffer_text(&text), text.length, state, error);
    if (r < 0)
        error_prefix(error, "%s", name);
    return r;
}

static int read_crun(const char *directory, struct state *state, struct error *error)
{
    int r = read_file(directory, "status", crun_parse_status, state, error);
    if (r < 0)
        return r;

    /* Without its annotations, a container that asked to be left alone would be counted. */
    r = read_file(directory, "config.json", crun_parse_config, state, error);
    return r == -ENOENT && access(directory, F_OK) == 0 ? -ENODATA : r;
}

int runtime_read_state(const char *directory, const char *id, struct state *ret, struct error *error)
{
    AUTO_STATE struct state state = { 0 };

    int r = read_file(directory, "state.json", runc_parse_state, &state, error);
    if (r == -ENOENT)
        r = read_crun(directory, &state, error);
    if (r == 0)
        r = state_set_id(&state, id, strlen(id), error);
    if (r < 0)
        return r;

    *ret = state;
    state = (struct state){ 0 };
    return 0;
}
