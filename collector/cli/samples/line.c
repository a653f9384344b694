#include "cli/samples/line.h"

#include "lib/base/text.h"
#include "lib/client/run_object.h"
#include "lib/terminal/figure.h"
#include "lib/terminal/output.h"

#include <inttypes.h>
#include <stdio.h>

#define UNKNOWN "?"

static struct figure number_of(json_object *object, const char *key)
{
    struct figure figure = { UNKNOWN };
    uint64_t number;
    if (json_unsigned(object, key, &number))
        snprintf(figure.text, sizeof figure.text, "%" PRIu64, number);
    return figure;
}

static struct figure time_of(json_object *item)
{
    struct figure figure = { "synthesized" };
    double seconds;
    if (json_number(item, "time", &seconds))
        snprintf(figure.text, sizeof figure.text, "%.6f", seconds);
    return figure;
}

static const char *text_of(json_object *object, const char *key)
{
    return json_string(object, key) ?: UNKNOWN;
}

static void add_sample(const char *name, json_object *item, struct buffer *out)
{
    const char *ip = text_of(item, "ip");
    uint64_t cpu = 0;
    json_unsigned(item, "cpu", &cpu);

    output_add_line(out, "%-16s %17s: %15s %7s/%-7s [%03" PRIu64 "] %10s %s: %16s %s", name,
                    time_of(item).text, text_of(item, "comm"), number_of(item, "pid").text,
                    number_of(item, "tid").text, cpu, number_of(item, "period").text, text_of(item, "event"),
                    text_after(ip, "0x") ?: ip,
                    text_of(json_member(item, "cgroup", json_type_object), "path"));
}

static void add_cgroup(const char *name, json_object *item, struct buffer *out)
{
    json_object *cgroup = json_member(item, "cgroup", json_type_object);
    output_add_line(out, "%-16s %17s: %15s %s %s", name, time_of(item).text, "CGROUP",
                    number_of(cgroup, "id").text, text_of(cgroup, "path"));
}

static void add_namespaces(const char *name, json_object *item, struct buffer *out)
{
    json_object *namespaces = json_member(item, "namespaces", json_type_object);
    AUTO_BUFFER struct buffer inodes = { 0 };

    if (namespaces) {
        json_object_object_foreach(namespaces, kind, pair)
            buffer_add_format(&inodes, " %s:%s", kind, number_of(pair, "inode").text);
    }
    output_add_line(out, "%-16s %17s: %15s %7s/%-7s%s", name, time_of(item).text, "NAMESPACES",
                    number_of(item, "pid").text, number_of(item, "tid").text, buffer_text(&inodes));
}

void sample_line_add(json_object *item, struct buffer *out)
{
    const char *type = text_of(item, "type");
    struct full_name full = run_full_name(json_member(item, "container", json_type_object));
    const char *name = *full.text ? full.text : UNKNOWN;

    if (text_equal(type, "sample"))
        add_sample(name, item, out);
    else if (text_equal(type, "cgroup"))
        add_cgroup(name, item, out);
    else if (text_equal(type, "namespaces"))
        add_namespaces(name, item, out);
    else if (text_equal(type, "lost"))
        output_add_line(out, "%-16s %34s samples: %s, other records: %s", name, "LOST",
                        number_of(item, "count").text, number_of(item, "records").text);
    else if (text_equal(type, "ready"))
        output_add_line(out, "# ready");
}
