#include "daemon/config/config_file.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/text/near_matches.h"

#define CONFIG_VERSION "1"

struct reader {
    struct settings *settings;
    struct settings unused; /* takes what flags override */
    uint64_t overridden;
    size_t line;
    size_t first_lines[SETTINGS_MAX];
};

static int set_key(struct reader *reader, const char *key, const char *value, struct error *error)
{
    struct near_matches nearest = { .word = key };
    size_t place = 0;
    for (; all_settings[place].name && !text_equal(all_settings[place].name, key); place++)
        near_matches_consider(&nearest, all_settings[place].name);

    const struct setting *setting = &all_settings[place];
    if (!setting->name && nearest.count > 0)
        return FAIL(error, -EINVAL, "there is no setting '%.64s'; did you mean '%s'?", key, nearest.names[0]);
    if (!setting->name)
        return FAIL(error, -EINVAL, "there is no setting '%.64s'; `ociperfd --help` lists them", key);
    if (reader->first_lines[place] != 0 && setting->kind != SETTING_PATHS)
        return FAIL(error, -EINVAL, "%s is already set on line %zu: keep one of the two", key,
                    reader->first_lines[place]);
    reader->first_lines[place] = reader->line;

    int r = settings_set(reader->overridden >> place & 1 ? &reader->unused : reader->settings, setting, value,
                         error);
    if (r < 0)
        error_prefix(error, "%s", key);
    return r;
}

static int read_line(struct reader *reader, char *line, struct error *error)
{
    char *key, *value;
    int r = config_text_split(line, &key, &value, error);
    if (r <= 0)
        return r;

    if (!text_equal(key, "version"))
        return set_key(reader, key, value, error);
    if (!text_equal(value, CONFIG_VERSION))
        return FAIL(error, -EINVAL,
                    "this collector reads version " CONFIG_VERSION ", not '%.16s': upgrade ociperf", value);
    return 0;
}

int config_parse(const char *path, const char *bytes, size_t length, uint64_t overridden,
                 struct settings *settings, struct error *error)
{
    if (memchr(bytes, '\0', length))
        return FAIL(error, -EINVAL, "%s holds NUL bytes, as UTF-16 does: save it as UTF-8", path);

    AUTO_FREE char *text = must_strndup(bytes, length);
    struct reader reader = { .settings = settings, .overridden = overridden };
    char *rest = config_text_start(text);
    int r = 0;

    for (char *line; r == 0 && (line = config_text_line(&rest));) {
        reader.line++;
        r = read_line(&reader, line, error);
    }
    settings_release(&reader.unused);
    if (r < 0)
        error_prefix(error, "%s:%zu", path, reader.line);
    return r;
}

int config_read(const char *path, uint64_t overridden, struct settings *settings, struct error *error)
{
    const char *chosen = path ?: CONFIG_DEFAULT_PATH;
    AUTO_BUFFER struct buffer contents = { 0 };
    AUTO_CLOSE int fd = open(chosen, O_RDONLY | O_CLOEXEC);
    int r = fd < 0 ? -errno : file_read_all(fd, CONFIG_SIZE_MAX, &contents);

    if (r == -ENOENT && !path)
        return 0;
    if (r == -EFBIG)
        return FAIL(error, r, "%s is larger than the limit of %zu bytes", chosen, CONFIG_SIZE_MAX);
    if (r < 0)
        return FAIL(error, r, "cannot read the configuration %s: %m", chosen);
    return config_parse(chosen, buffer_text(&contents), contents.length, overridden, settings, error);
}
