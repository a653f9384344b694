#include "storage/command_key.h"

#include "lib/base/atomic_file.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/text/json_input.h"

#include <sha2.h>

#define KEY_VERSION 1

static char *path_in(const char *folder)
{
    return must_format("%s/command-key", folder);
}

static int read_key(const char *path, struct command_key *ret, struct error *error)
{
    AUTO_JSON json_object *file = NULL;
    int r = json_parse_file(AT_FDCWD, path, KIB, json_type_object, &file, error);
    if (r < 0)
        return r;
    uint64_t version;
    const char *digits = json_string(file, "key") ?: "";
    if (!json_unsigned(file, "version", &version) || version != KEY_VERSION ||
        strlen(digits) != COMMAND_KEY_DIGITS)
        return FAIL(error, -EBADMSG, "%s is no key of format %d", path, KEY_VERSION);
    stpcpy(ret->digits, digits);
    return 0;
}

struct command_key command_key_load(const char *folder)
{
    AUTO_FREE char *path = path_in(folder), *aside = must_format("%s.unusable", path);
    struct command_key key;
    struct error error;
    int r = read_key(path, &key, &error);
    if (r == 0)
        return key;
    if (r == -EBADMSG || r == -EFBIG) {
        log_warning("commands get new digests, and the old key is set aside as %s: %s", aside, error.text);
        rename(path, aside);
    } else if (r != -ENOENT) {
        log_warning("commands get other digests until a restart can read %s: %s", path, error.text);
    }

    uint8_t random[COMMAND_KEY_DIGITS / 2];
    arc4random_buf(random, sizeof random);
    SHA256Data(random, sizeof random, key.digits);
    return key;
}

int command_key_save(const struct command_key *key, const char *folder)
{
    AUTO_FREE char *path = path_in(folder);
    if (access(path, F_OK) == 0)
        return 0;
    struct atomic_file file;
    atomic_file_begin(&file, path, 0600);
    buffer_add_format(&file.pending, "{\"version\":%d,\"key\":\"%s\"}\n", KEY_VERSION, key->digits);
    return atomic_file_commit(&file, true);
}

/* Only a quarter of the sum is shown, so it cannot be extended. */
void command_key_digest(const struct command_key *key, uid_t owner, const char *hash,
                        char ret[COMMAND_DIGEST_DIGITS + 1])
{
    AUTO_FREE char *text = must_format("%s %u %s", key->digits, owner, hash);
    char sum[SHA256_DIGEST_STRING_LENGTH];
    SHA256Data((const uint8_t *)text, strlen(text), sum);
    *(char *)mempcpy(ret, sum, COMMAND_DIGEST_DIGITS) = '\0';
}
