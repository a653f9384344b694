/* A bundle's config.json, to which the hooks are added, and from which they are taken again. */
#include "lib/bundle/bundle_hooks.h"
#include "support/fuzz.h"

static const struct hook_entry entry = { "/usr/libexec/" HOOK_PROGRAM, "/run/other.sock" };

static json_object *hooks_in(const struct buffer *config, const char *stage)
{
    AUTO_JSON json_object *root = json_tokener_parse(config->data);
    return json_object_get(json_member(json_member(root, "hooks", json_type_object), stage, json_type_array));
}

/* As json-c reads the two texts, the stage has kept its hooks, and ours follows them. */
static void check_stage(const struct buffer *without, const struct buffer *with, const char *stage)
{
    AUTO_JSON json_object *before = hooks_in(without, stage);
    AUTO_JSON json_object *after = hooks_in(with, stage);
    size_t count = json_length(before);
    CHECK(json_length(after) == count + 1);
    CHECK(text_equal(json_string(json_object_array_get_idx(after, count), "path") ?: "", entry.program));
    for (size_t i = 0; i < count; i++)
        CHECK(text_equal(json_object_to_json_string(json_object_array_get_idx(before, i)),
                         json_object_to_json_string(json_object_array_get_idx(after, i))));
}

static bool set(const char *bytes, size_t size, const struct hook_entry *wanted, struct buffer *ret)
{
    struct error error = { "" };
    buffer_add(ret, bytes, size);
    return succeeded(bundle_hooks_set(ret, wanted, &error), &error);
}

bool fuzz_input(const char *bytes, size_t size)
{
    AUTO_BUFFER struct buffer without = { 0 }, with = { 0 }, again = { 0 };
    if (!set(bytes, size, NULL, &without))
        return false;

    CHECK(set(without.data, without.length, &entry, &with));
    if (!strstr(with.data, "\\u0000")) { /* json-c cuts a key there, and runtimes do not */
        check_stage(&without, &with, "prestart");
        check_stage(&without, &with, "poststop");
    }
    CHECK(set(with.data, with.length, NULL, &again) && text_equal(again.data, without.data));
    return true;
}
