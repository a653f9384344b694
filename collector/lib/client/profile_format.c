#include "lib/client/profile_format.h"

#include "lib/client/profile_change.h"
#include "lib/profile/flame_graph.h"
#include "lib/profile/folded.h"
#include "lib/profile/pprof.h"

#include <strings.h>

static const struct {
    const char *name;
    const char *suffixes[6]; /* then NULL */
} formats[] = {
    [PROFILE_TOP] = { "top", { ".txt", ".top" } },
    [PROFILE_FOLDED] = { "folded", { ".folded", ".collapsed" } },
    [PROFILE_PPROF] = { "pprof", { ".pprof", ".pb.gz", ".pprof.gz", ".pb", ".prof" } },
    [PROFILE_HTML] = { "html", { ".html", ".htm" } },
};

bool profile_format_named(const char *name, enum profile_format *ret)
{
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        if (strcasecmp(formats[i].name, name) == 0) {
            *ret = (enum profile_format)i;
            return true;
        }
    }
    return false;
}

bool profile_format_of_path(const char *path, enum profile_format *ret)
{
    size_t length = strlen(path);
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        for (const char *const *suffix = formats[i].suffixes; *suffix; suffix++) {
            if (length >= strlen(*suffix) && strcasecmp(path + length - strlen(*suffix), *suffix) == 0) {
                *ret = (enum profile_format)i;
                return true;
            }
        }
    }
    return false;
}

void profile_render(const struct profile_report *report, enum profile_format format,
                    struct table_options table, struct buffer *out)
{
    switch (format) {
    case PROFILE_TOP:
        (report->base ? profile_change_write : profile_table_write)(report, table, out);
        break;
    case PROFILE_FOLDED:
        folded_write(report, out);
        break;
    case PROFILE_PPROF:
        pprof_write_report(report, out);
        break;
    case PROFILE_HTML:
        flame_graph_write(report, out);
        break;
    }
}
