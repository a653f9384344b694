#include "lib/profile/flame_graph.h"

#include "lib/base/text.h"
#include "lib/profile/functions.h"
#include "lib/profile/quality.h"
#include "lib/profile/scaffolding.h"
#include "lib/text/base64.h"
#include "lib/text/json_output.h"

#include <flame_graph_page.h>

static void put_printable(struct buffer *out, const char *key, const char *text)
{
    AUTO_FREE char *printable = text_printable_copy(text);
    json_put_string(out, key, printable);
}

static void put_texts(struct buffer *out, const char *key, const struct warnings *texts)
{
    json_open_array(out, key);
    for (size_t i = 0; i < texts->count; i++)
        put_printable(out, NULL, texts->texts[i]);
    json_close_array(out);
}

static void put_description(struct buffer *out, const struct profile_report *report)
{
    AUTO_QUALITY struct profile_quality quality = profile_quality_of(report);

    put_printable(out, "title", profile_report_title(report));
    put_printable(out, "event", report->event);
    json_put_boolean(out, "weighsTime", report->weighs_time);
    json_put_unsigned(out, "runs", report->runs);
    json_put_unsigned(out, "leastFrequency", report->least_frequency);
    json_put_unsigned(out, "mostFrequency", report->most_frequency);
    json_put_unsigned(out, "meanFrequency", profile_report_mean_frequency(report));
    json_put_boolean(out, "showsRuntime", report->shows_runtime);
    json_put_boolean(out, "isOfImage", report->asked_image);
    json_put_seconds(out, "from", report->from);
    json_put_unsigned(out, "sampledTime", report->sampled_time);
    json_put_unsigned(out, "lost", report->lost);
    json_put_fixed(out, "cut", (uint64_t)(quality.cut * 1e9), 9);
    json_put_fixed(out, "unnamed", (uint64_t)(quality.unnamed * 1e9), 9);
    put_texts(out, "warnings", &report->warnings);
    put_texts(out, "hints", &quality.hints);

    json_open_array(out, "labels");
    json_object_object_foreach(report->labels, key, value) {
        json_open_array(out, NULL);
        put_printable(out, NULL, key);
        put_printable(out, NULL, json_object_get_string(value));
        json_close_array(out);
    }
    json_close_array(out);
}

/* A class of page/flame_graph.css. */
static const char *kind_of(const struct function *function)
{
    if (text_equal(function->file, PROFILE_LIMIT_FILE))
        return "missing";
    if (!function->is_named)
        return "unnamed";
    if (text_equal(function->file, PROFILE_KERNEL_FILE))
        return "kernel";
    if (language_of_frame_file(function->file) != LANGUAGE_NONE)
        return "language";
    if (text_equal(function->file, "[jit]"))
        return "jit";
    return file_is_program(function->file) ? "program" : "library";
}

static void put_function(struct buffer *out, const char *name, const char *file, const char *kind)
{
    json_open_array(out, NULL);
    json_put_string(out, NULL, name);
    json_put_string(out, NULL, file);
    json_put_string(out, NULL, kind);
    json_close_array(out);
}

/*
 * A function is [name, file, kind]. A stack is [weight, samples, comm or container, outermost function, …],
 * with the complement of the number of a function that is folded away.
 */
static void put_stacks(struct buffer *out, const struct profile_report *report)
{
    const struct profile *profile = report->profile;
    AUTO(functions) *functions = functions_new(profile, report->shows_lines);

    json_open_array(out, "functions");
    for (size_t i = 0; i < functions->count; i++)
        put_function(out, functions->items[i].name, functions->items[i].file, kind_of(&functions->items[i]));
    put_function(out, CUT_STACK_NAME, "The outermost callers are missing.", "missing");
    json_close_array(out);

    json_open_array(out, "stacks");
    for (size_t i = 0; i < profile_entry_count(profile); i++) {
        const struct profile_entry *entry = profile_entry_at(profile, i);
        json_open_array(out, NULL);
        json_put_unsigned(out, NULL, entry->weight);
        json_put_unsigned(out, NULL, entry->samples);
        put_printable(out, NULL, profile_report_container_of(report, &entry->stack) ?: entry->stack.comm);
        if (entry->stack.cut)
            json_put_unsigned(out, NULL, functions->count);
        bool stays[PROFILE_DEPTH_MAX];
        scaffolding_mark(profile, &entry->stack, stays);
        for (size_t j = entry->stack.depth; j-- > 0;) {
            char number[16];
            int function = (int)functions->of_frame[entry->stack.frames[j]];
            snprintf(number, sizeof number, "%d", stays[j] ? function : ~function);
            json_put_raw(out, NULL, number);
        }
        json_close_array(out);
    }
    json_close_array(out);
}

/* Without a `<`, no name can end the element that the data stands in. */
static void add_data(struct buffer *out, const struct profile_report *report)
{
    AUTO_BUFFER struct buffer json = { 0 };
    json_open_object(&json, NULL);
    put_description(&json, report);
    put_stacks(&json, report);
    if (report->base) {
        json_open_object(&json, "base");
        put_description(&json, report->base);
        put_stacks(&json, report->base);
        json_put_string(&json, "unit", report->is_by_second ? "second" : "run");
        json_put_fixed(&json, "divisor",
                       (uint64_t)(1e6 * profile_report_divisor(report->base, report->is_by_second)), 6);
        json_put_fixed(&json, "newDivisor",
                       (uint64_t)(1e6 * profile_report_divisor(report, report->is_by_second)), 6);
        json_close_object(&json);
    }
    json_close_object(&json);

    for (char *rest = json.data; rest;) {
        buffer_add_text(out, strsep(&rest, "<"));
        if (rest)
            buffer_add_text(out, "\\u003c");
    }
}

static void fill_in(struct buffer *out, const char *slot, const struct profile_report *report)
{
    if (text_equal(slot, "style"))
        buffer_add_text(out, flame_graph_css);
    else if (text_equal(slot, "style_hash"))
        base64_add(out, flame_graph_css_sha256, sizeof flame_graph_css_sha256);
    else if (text_equal(slot, "script"))
        buffer_add_text(out, flame_graph_js);
    else if (text_equal(slot, "script_hash"))
        base64_add(out, flame_graph_js_sha256, sizeof flame_graph_js_sha256);
    else
        add_data(out, report);
}

void flame_graph_write(const struct profile_report *report, struct buffer *out)
{
    AUTO_BUFFER struct buffer markup = { 0 };
    buffer_add_text(&markup, flame_graph_html);

    /* The markup has its slots as @name@. */
    for (char *rest = markup.data; rest;) {
        buffer_add_text(out, strsep(&rest, "@"));
        if (rest)
            fill_in(out, strsep(&rest, "@"), report);
    }
}
