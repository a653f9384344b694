#include "lib/kernel/processor.h"

#include "lib/base/cleanup.h"
#include "lib/base/macros.h"
#include "lib/base/text.h"

static const char *const keys[] = { "vendor_id", "cpu family", "model", "CPU implementer", "CPU part" };

struct processor_kind processor_kind_parse(FILE *cpuinfo)
{
    struct processor_kind kind = { "" };
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; cpuinfo && getline(&line, &size, cpuinfo) > 1;) {
        char *value = line;
        const char *key = text_trim(strsep(&value, ":"));
        size_t length = strlen(kind.name);
        for (size_t i = 0; value && i < ARRAY_SIZE(keys); i++)
            if (text_equal(key, keys[i]))
                snprintf(kind.name + length, sizeof kind.name - length, "%s%s", length > 0 ? "-" : "",
                         text_trim(value));
    }
    return *kind.name ? kind : (struct processor_kind){ "unknown" };
}

struct processor_kind processor_kind_read(void)
{
    FILE *cpuinfo = fopen("/proc/cpuinfo", "re");
    struct processor_kind kind = processor_kind_parse(cpuinfo);
    if (cpuinfo)
        fclose(cpuinfo);
    return kind;
}
