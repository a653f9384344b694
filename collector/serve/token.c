#include "serve/token.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/text/base64.h"

#include <strings.h>
#include <sys/random.h>
#include <sys/stat.h>

#define RANDOM_BYTES 32

static bool is_one_word(const char *text)
{
    for (; *text; text++)
        if (*text <= ' ' || *text > '~')
            return false;
    return true;
}

int token_read(const char *path, struct token *ret, struct error *error)
{
    AUTO_BUFFER struct buffer contents = { 0 };
    int r = file_read_at(AT_FDCWD, path, 2 * (size_t)TOKEN_MAX, &contents);
    if (r == -EINVAL)
        return FAIL(error, r, "the token file %s is not a regular file", path);
    if (r < 0 && r != -EFBIG)
        return FAIL(error, r, "cannot read the token file %s: %m", path);

    bool is_text = r == 0 && contents.length > 0 && strlen(contents.data) == contents.length;
    const char *text = is_text ? text_trim(contents.data) : "";
    size_t length = strlen(text);
    if (length < TOKEN_MIN || length > TOKEN_MAX || !is_one_word(text))
        return FAIL(error, -EINVAL,
                    "the token file %s must hold one word of %d to %d ASCII characters, such as "
                    "`openssl rand -hex 32` prints",
                    path, TOKEN_MIN, TOKEN_MAX);

    struct stat status;
    if (stat(path, &status) == 0 && (status.st_mode & S_IROTH))
        log_warning("every user may read the token file %s: use chmod o-r", path);
    *ret = (struct token){ .length = length };
    memcpy(ret->text, text, length);
    return 0;
}

static const char *folder_in(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value == '/' ? value : NULL;
}

/* systemd sets the first, for StateDirectory=. */
static char *own_path(void)
{
    const char *folder;
    if ((folder = folder_in("STATE_DIRECTORY")))
        return must_format("%.*s/token", (int)strcspn(folder, ":"), folder);
    if ((folder = folder_in("XDG_STATE_HOME")))
        return must_format("%s/ociperf/token", folder);
    return (folder = folder_in("HOME")) ? must_format("%s/.local/state/ociperf/token", folder) : NULL;
}

/* The file appears whole. Of two servers that start together, both get the first one's. */
static int make_file(const char *path)
{
    unsigned char bytes[RANDOM_BYTES];
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return -errno;
    AUTO_BUFFER struct buffer text = { 0 };
    for (size_t i = 0; i < sizeof bytes; i++)
        buffer_add_format(&text, "%02x", bytes[i]);
    buffer_add_char(&text, '\n');

    int r = file_make_parent(path, 0700);
    if (r < 0)
        return r;
    AUTO_FREE char *temporary = must_format("%s.XXXXXX", path);
    AUTO_CLOSE int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return -errno;
    r = file_write_all(fd, text.data, text.length);
    if (r == 0 && (fsync(fd) < 0 || (link(temporary, path) < 0 && errno != EEXIST)))
        r = -errno;
    unlink(temporary);
    return r;
}

int token_keep_own(struct token *ret, char **ret_path, struct error *error)
{
    AUTO_FREE char *path = own_path();
    if (!path)
        return FAIL(error, -ENOENT, "there is no folder to keep a token in: set HOME, or give --token-file");

    struct stat status;
    int r = lstat(path, &status) == 0 ? 0 : make_file(path);
    if (r < 0 || lstat(path, &status) < 0)
        return FAIL(error, r ?: -errno,
                    "cannot keep a token in %s: %m; set XDG_STATE_HOME, or give --token-file", path);
    if (status.st_uid != geteuid() || (status.st_mode & (S_IRWXG | S_IRWXO)))
        return FAIL(
            error, -EPERM,
            "others may know the token in %s, as the file is not this user's alone: delete it to get a "
            "new one, or name it with --token-file",
            path);
    r = token_read(path, ret, error);
    if (r == 0)
        *ret_path = MOVE(path);
    return r;
}

/* Its time depends on nothing but the length of what was offered. */
static bool matches(const struct token *token, const char *offered, size_t length)
{
    volatile size_t difference = token->length ^ length;
    for (size_t i = 0; i < TOKEN_MAX; i++)
        difference |= (unsigned char)(token->text[i] ^ (i < length ? offered[i] : 0));
    return difference == 0;
}

static const char *after_scheme(const char *authorization, const char *scheme)
{
    size_t length = strlen(scheme);
    if (strncasecmp(authorization, scheme, length) != 0 || authorization[length] != ' ')
        return NULL;
    return authorization + length + strspn(authorization + length, " ");
}

bool token_admits(const struct token *token, const char *authorization)
{
    const char *bearer = after_scheme(authorization, "Bearer");
    if (bearer)
        return matches(token, bearer, strlen(bearer));

    const char *basic = after_scheme(authorization, "Basic");
    AUTO_BUFFER struct buffer pair = { 0 };
    if (!basic || base64_decode(&pair, basic, strlen(basic)) < 0)
        return false;
    const char *colon = strchr(buffer_text(&pair), ':');
    return colon && matches(token, colon + 1, pair.length - (size_t)(colon + 1 - pair.data));
}
