/* The configuration file, as it is and as an editor on Windows would save it. */
#include "daemon/config/config_file.h"
#include "events/vendor_events.h"
#include "support/fuzz.h"

#define PATH "ociperf.conf"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Checks one setting's value, and adds it to `out`. */
static void describe(const struct settings *settings, const struct setting *setting, struct buffer *out)
{
    const void *field = (const char *)settings + setting->offset;
    enum setting_kind kind = setting->kind;

    if (kind == SETTING_NUMBER || kind == SETTING_DURATION || kind == SETTING_SIZE) {
        uint64_t number = *(const uint64_t *)field;
        CHECK((number >= setting->least && number <= setting->most) || (number == 0 && !setting->fallback));
        buffer_add_unsigned(out, number);
    } else if (kind == SETTING_BOOLEAN) {
        buffer_add_unsigned(out, *(const bool *)field);
    } else if (kind == SETTING_PATH || kind == SETTING_EVENTS || kind == SETTING_EVENT_PATTERNS) {
        const char *text = *(char *const *)field;
        CHECK(!text || (!strpbrk(text, "\r\n") && (kind != SETTING_PATH || *text == '/')));
        buffer_add_text(out, text ?: "");
    } else if (kind == SETTING_PATHS) {
        const struct path_list *list = field;
        CHECK(list->count <= ARRAY_SIZE(list->paths));
        for (size_t i = 0; i < list->count; i++)
            buffer_add_text(out, list->paths[i]);
    }
    buffer_add_char(out, '\n');
}

/* Adds the settings to `outcome`, or the error. */
static bool parse(const char *bytes, size_t size, struct buffer *outcome)
{
    struct settings settings;
    struct error error = { "" };
    settings_init(&settings);
    bool taken = succeeded(config_parse(PATH, bytes, size, 0, &settings, &error), &error);

    CHECK(taken || text_after(error.text, memchr(bytes, '\0', size) ? PATH " " : PATH ":"));
    if (!taken)
        buffer_add_text(outcome, error.text);
    for (const struct setting *setting = all_settings; taken && setting->name; setting++)
        describe(&settings, setting, outcome);
    settings_release(&settings);
    return taken;
}

bool fuzz_input(const char *bytes, size_t size)
{
    AUTO_BUFFER struct buffer saved = { 0 }, first = { 0 }, second = { 0 };
    vendor_events_prepare();

    if (size < strlen(BYTE_ORDER_MARK) || memcmp(bytes, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) != 0)
        buffer_add_text(&saved, BYTE_ORDER_MARK);
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '\n' && (i == 0 || bytes[i - 1] != '\r'))
            buffer_add_char(&saved, '\r');
        buffer_add_char(&saved, bytes[i]);
    }
    buffer_add_text(&saved, " \r\n");

    bool taken = parse(bytes, size, &first);
    CHECK(parse(saved.data, saved.length, &second) == taken);
    CHECK(text_equal(buffer_text(&first), buffer_text(&second)));
    return taken;
}
