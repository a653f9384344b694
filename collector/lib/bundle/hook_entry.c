#include "lib/bundle/hook_entry.h"

#include "lib/base/cleanup.h"
#include "lib/base/text.h"
#include "lib/protocol/protocol.h"
#include "lib/text/json_output.h"

#include <sys/stat.h>

/* JSON holds only UTF-8, and a path that is nearly right would stop every container. */
static int check_utf8(const char *path, struct error *error)
{
    AUTO_FREE char *valid = text_valid_copy(path, strlen(path), SIZE_MAX - 1);
    if (!text_equal(valid, path))
        return FAIL(error, -EILSEQ, "the path %s is not UTF-8, so JSON cannot hold it: use another", path);
    return 0;
}

int hook_entry_check_paths(const struct hook_entry *entry, struct error *error)
{
    struct sockaddr_un address;
    int r = check_utf8(entry->program, error);
    if (r == 0)
        r = check_utf8(entry->socket, error);
    return r < 0 ? r : protocol_address(entry->socket, &address, error);
}

int hook_entry_check(const struct hook_entry *entry, struct error *error)
{
    struct stat status;

    if (!entry->program)
        return FAIL(error, -ENOENT, "cannot find this program's folder: is /proc mounted?");
    if (stat(entry->program, &status) < 0 || !S_ISREG(status.st_mode) || access(entry->program, X_OK) < 0)
        return FAIL(error, -ENOENT,
                    "there is no program %s, and a missing hook stops every container: put it beside ociperf",
                    entry->program);
    return hook_entry_check_paths(entry, error);
}

static void add_string(struct buffer *out, const char *before, const char *text)
{
    AUTO_BUFFER struct buffer quoted = { 0 };
    json_put_string(&quoted, NULL, text);
    buffer_add_format(out, "%s%s", before, quoted.data);
}

/* There is no "timeout": a runtime kills the container when that passes. The hook keeps its own deadline. */
void hook_entry_put(const struct hook_entry *entry, const char *stage, const char *separator,
                    struct buffer *out)
{
    add_string(out, "\"path\": ", entry->program);
    buffer_add_text(out, separator);
    add_string(out, "\"args\": [", HOOK_PROGRAM);
    add_string(out, ", ", stage);
    add_string(out, ", \"--socket\", ", entry->socket);
    buffer_add_char(out, ']');
}
