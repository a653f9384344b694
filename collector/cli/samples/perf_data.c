#include "cli/samples/perf_data.h"

#include "cli/profile/destination.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/samples/build_id.h"
#include "lib/samples/perf_record.h"
#include "lib/text/base64.h"

#include <signal.h>
#include <sys/utsname.h>

#define PENDING_MAX (256 * KIB)

/* These are from tools/perf/util/header.h and tools/lib/perf/include/perf/event.h. */
#define MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" */
#define RECORD_FINISHED_ROUND 68
#define CLOCK_DATA_VERSION 1

enum feature {
    FEATURE_HOSTNAME = 3,
    FEATURE_OSRELEASE = 4,
    FEATURE_ARCH = 6,
    FEATURE_EVENT_DESC = 12,
    FEATURE_CLOCK_DATA = 29
};

struct section {
    uint64_t offset, size;
};

struct file_start {
    uint64_t magic, header_size, attr_size;
    struct section attrs, data, event_types;
    uint64_t features[4];

    /* The header ends here, and the one event follows. */
    char attr[PERF_DATA_ATTR_SIZE];
    struct section ids;
};

struct perf_data {
    const char *name;
    struct draft draft;
    struct buffer pending;
    uint64_t written;
    struct buffer attr, event;
    uint64_t samples, lost_samples, lost_records;
    bool has_failed;
};

static void fail(struct perf_data *file, const char *reason)
{
    if (!file->has_failed)
        log_error("cannot write %s: %s", file->name, reason);
    file->has_failed = true;
}

static void flush(struct perf_data *file)
{
    int r = file_write_all(file->draft.fd, buffer_text(&file->pending), file->pending.length);
    if (r < 0)
        fail(file, strerror(-r));
    file->written += file->pending.length;
    buffer_truncate(&file->pending, 0);
}

static void decode(struct perf_data *file, json_object *item, struct buffer *out)
{
    const char *text = json_string(item, "base64");
    if (!text || base64_decode(out, text, strlen(text)) < 0)
        fail(file, "the collector's reply is malformed");
}

static void take_records(struct perf_data *file, json_object *item)
{
    struct perf_event_header header;
    size_t at = file->pending.length;
    decode(file, item, &file->pending);
    for (; at + sizeof header <= file->pending.length; at += MAX(header.size, sizeof header)) {
        memcpy(&header, file->pending.data + at, sizeof header);
        file->samples += header.type == PERF_RECORD_SAMPLE;
    }
    if (at != file->pending.length)
        fail(file, "the collector's reply is malformed");
    if (file->pending.length >= PENDING_MAX)
        flush(file);
}

static void take(void *context, UNUSED const char *line, json_object *item, UNUSED struct buffer *out)
{
    struct perf_data *file = context;
    const char *type = json_string(item, "type") ?: "";
    uint64_t count;
    if (file->has_failed)
        return;

    if (text_equal(type, "data")) {
        take_records(file, item);
    } else if (text_equal(type, "attr")) {
        decode(file, item, &file->attr);
        buffer_add_text(&file->event, json_string(item, "event") ?: "");
    } else if (text_equal(type, "lost")) {
        file->lost_samples += json_unsigned(item, "count", &count) ? count : 0;
        file->lost_records += json_unsigned(item, "records", &count) ? count : 0;
    } else if (text_equal(type, "ready") && file->attr.length != PERF_DATA_ATTR_SIZE) {
        fail(file, "the collector is of an older version: restart it");
    } else if (text_equal(type, "ready")) {
        log_info("recording to %s; Ctrl-C stops", file->name);
    }
    if (file->has_failed)
        raise(SIGTERM); /* which has the stream finish */
}

/* By its address and build id, perf names the kernel's functions after a reboot too, and no other kernel's.
 */
static void add_kernel(struct buffer *out)
{
    struct record record = { .type = RECORD_MMAP, .pid = -1, .text = "[kernel.kallsyms]_text" };
    uint64_t start = 0, end = 0;
    AUTO_FCLOSE FILE *symbols = file_open_stream(AT_FDCWD, "/proc/kallsyms");
    AUTO_FREE char *line = NULL;
    for (size_t capacity = 0; symbols && !end && getline(&line, &capacity, symbols) > 0;) {
        const char *name = strrchr(line, ' ') ?: "";
        if (text_equal(name, " _text\n") || (!start && text_equal(name, " _stext\n"))) {
            start = strtoull(line, NULL, 16);
            record.text = name[2] == 's' ? "[kernel.kallsyms]_stext" : "[kernel.kallsyms]_text";
        } else if (text_equal(name, " _etext\n")) {
            end = strtoull(line, NULL, 16);
        }
    }
    record.mmap = (struct record_mmap){ .start = start, .length = end - start, .offset = start };
    build_id_of_kernel(&record.mmap.file);
    if (start && end > start && record.mmap.file.build_id_size > 0)
        perf_record_add(out, &record);
}

static void add_u32(struct buffer *out, uint32_t number)
{
    buffer_add(out, &number, sizeof number);
}

static void add_string(struct buffer *out, const char *text)
{
    add_u32(out, (uint32_t)strlen(text) + 1);
    buffer_add(out, text, strlen(text) + 1);
}

static void add_feature(const struct perf_data *file, enum feature feature, struct buffer *out)
{
    struct utsname host = { 0 };
    uname(&host);
    switch (feature) {
    case FEATURE_HOSTNAME:
        add_string(out, host.nodename);
        break;
    case FEATURE_OSRELEASE:
        add_string(out, host.release);
        break;
    case FEATURE_ARCH:
        add_string(out, host.machine);
        break;
    case FEATURE_EVENT_DESC:
        add_u32(out, 1);
        add_u32(out, PERF_DATA_ATTR_SIZE);
        buffer_add(out, file->attr.data, file->attr.length);
        add_u32(out, 0); /* ids */
        add_string(out, buffer_text(&file->event));
        break;
    case FEATURE_CLOCK_DATA:
        add_u32(out, CLOCK_DATA_VERSION);
        add_u32(out, CLOCK_MONOTONIC);
        buffer_add(out, (uint64_t[]){ clock_wall(), clock_monotonic() }, 2 * sizeof(uint64_t));
        break;
    }
}

static void finish(struct perf_data *file)
{
    static const enum feature features[] = { FEATURE_HOSTNAME, FEATURE_OSRELEASE, FEATURE_ARCH,
                                             FEATURE_EVENT_DESC, FEATURE_CLOCK_DATA };

    /* The only round, as mappings come late. And perf takes a file with no record for a broken one. */
    struct perf_event_header round = { .type = RECORD_FINISHED_ROUND, .size = sizeof round };
    buffer_add(&file->pending, &round, sizeof round);
    flush(file);

    const size_t header_size = offsetof(struct file_start, attr);
    struct file_start start = { .magic = MAGIC,
                                .header_size = header_size,
                                .attr_size = sizeof start - header_size,
                                .attrs = { header_size, sizeof start - header_size },
                                .data = { sizeof start, file->written - sizeof start } };
    memcpy(start.attr, file->attr.data, sizeof start.attr);

    AUTO_BUFFER struct buffer bodies = { 0 };
    for (size_t i = 0; i < ARRAY_SIZE(features); i++) {
        size_t at = bodies.length;
        add_feature(file, features[i], &bodies);
        struct section section = { file->written + ARRAY_SIZE(features) * sizeof section + at,
                                   bodies.length - at };
        buffer_add(&file->pending, &section, sizeof section);
        start.features[0] |= UINT64_C(1) << features[i];
    }
    buffer_add(&file->pending, bodies.data, bodies.length);
    flush(file);

    if (lseek(file->draft.fd, 0, SEEK_SET) < 0)
        fail(file, strerror(errno));
    buffer_add(&file->pending, &start, sizeof start);
    flush(file);
}

static void release(struct perf_data *file)
{
    draft_release(&file->draft);
    buffer_release(&file->pending);
    buffer_release(&file->attr);
    buffer_release(&file->event);
}

int perf_data_record(const struct invocation *invocation, struct buffer *request, uint64_t duration,
                     const char *name)
{
    AUTO_DESTINATION struct destination destination = NO_DESTINATION;
    struct error error;
    if (destination_prepare(&destination, name, &error) < 0) {
        log_error("%s", error.text);
        return EXIT_FAILURE;
    }
    if (!destination.path)
        return usage_error(invocation->command,
                           "--output: perf.data is binary and its header is written last, "
                           "so name a regular file other than standard output");

    __attribute__((cleanup(release))) struct perf_data file = { .name = name };
    int r = draft_open(&file.draft, &destination);
    if (r < 0) {
        fail(&file, strerror(-r));
        return EXIT_FAILURE;
    }
    buffer_add(&file.pending, &(struct file_start){ 0 }, sizeof(struct file_start));
    if (geteuid() == 0)
        add_kernel(&file.pending);

    struct stream_reader reader = {
        .take = take, .context = &file, .duration = duration, .prints_nothing = true
    };
    if (stream_follow(invocation, request, &reader) != EXIT_SUCCESS)
        return EXIT_FAILURE;
    if (file.attr.length != PERF_DATA_ATTR_SIZE)
        fail(&file, "the collector did not describe the event");
    if (!file.has_failed)
        finish(&file);
    if (!file.has_failed && (r = draft_commit(&file.draft, &destination)) < 0)
        fail(&file, strerror(-r));
    if (file.has_failed)
        return EXIT_FAILURE;

    if (file.lost_samples + file.lost_records > 0)
        log_warning("%ju samples and %ju other records were lost: lower the frequency",
                    (uintmax_t)file.lost_samples, (uintmax_t)file.lost_records);
    log_info("wrote %ju samples to %s", (uintmax_t)file.samples, name);
    return EXIT_SUCCESS;
}
