#include "exporters/sample_perf.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/samples/build_id.h"
#include "lib/samples/perf_record.h"
#include "lib/text/base64.h"
#include "lib/text/json_output.h"

/* Past this many threads or cgroups, all are told again. */
#define TOLD_MAX 65536

void sample_perf_release(struct sample_perf *perf)
{
    table_release(&perf->threads, free);
    table_release(&perf->cgroups, NULL);
}

void sample_perf_put_event(const struct event *event, uint64_t frequency, struct buffer *out)
{
    struct perf_event_attr attr = { 0 };
    event_attr(event, -1, &attr);
    attr.freq = true;
    attr.sample_freq = frequency;
    /* perf refuses a tracepoint without the description of its fields, which these samples do not have. */
    if (attr.type == PERF_TYPE_TRACEPOINT)
        attr.type = PERF_TYPE_RAW;
    perf_record_describe(&attr);

    AUTO_BUFFER struct buffer text = { 0 };
    base64_add(&text, &attr, PERF_DATA_ATTR_SIZE);
    json_open_object(out, NULL);
    json_put_string(out, "type", "attr");
    json_put_string(out, "event", event->name);
    json_put_string(out, "base64", buffer_text(&text));
    json_close_line(out);
}

bool sample_perf_shows(enum record_type type)
{
    return type != RECORD_LOST && type != RECORD_THROTTLE;
}

static void put_data(const struct buffer *records, struct buffer *out)
{
    buffer_add_text(out, "{\"type\":\"data\",\"base64\":\"");
    base64_add(out, buffer_text(records), records->length);
    buffer_add_text(out, "\"}\n");
}

static struct thread_tags *told_of(struct sample_perf *perf, pid_t tid)
{
    struct thread_tags *told = table_get_number(&perf->threads, (uint64_t)tid);
    if (told)
        return told;
    if (perf->threads.count >= TOLD_MAX)
        table_release(&perf->threads, free);
    told = NEW(struct thread_tags);
    table_put_number(&perf->threads, (uint64_t)tid, told);
    return told;
}

static void add(struct sample_perf *perf, const struct record *record, struct buffer *records)
{
    if (record->type == RECORD_COMM) {
        snprintf(told_of(perf, record->tid)->name, TASK_NAME_SIZE, "%s", record->text);
    } else if (record->type == RECORD_NAMESPACES) {
        told_of(perf, record->tid)->namespaces = record->namespaces;
    } else if (record->type == RECORD_FORK || record->type == RECORD_EXIT) {
        free(table_remove_number(&perf->threads, (uint64_t)record->tid));
    } else if (record->type == RECORD_CGROUP) {
        if (perf->cgroups.count >= TOLD_MAX)
            table_release(&perf->cgroups, NULL);
        table_put_number(&perf->cgroups, record->cgroup_id, perf);
    }
    perf_record_add(records, record);
}

/* perf takes these from earlier records, which may be from before the recording, or lost. */
static void add_tags(struct sample_perf *perf, const struct observation *observation, struct buffer *records)
{
    const struct record *sample = observation->record;
    const struct thread_tags *tags = observation->thread, *told = told_of(perf, sample->tid);
    struct record record = {
        .cpu = sample->cpu, .time = sample->time, .pid = sample->pid, .tid = sample->tid
    };

    if (tags->has_name && !text_equal(tags->name, told->name)) {
        record.type = RECORD_COMM;
        record.text = tags->name;
        record.is_exec = false;
        add(perf, &record, records);
    }
    if (tags->has_namespaces && memcmp(&tags->namespaces, &told->namespaces, sizeof told->namespaces) != 0) {
        record.type = RECORD_NAMESPACES;
        record.namespaces = tags->namespaces;
        add(perf, &record, records);
    }
    if (observation->cgroup_path && !table_get_number(&perf->cgroups, sample->sample.cgroup_id)) {
        record.type = RECORD_CGROUP;
        record.text = observation->cgroup_path;
        record.cgroup_id = sample->sample.cgroup_id;
        add(perf, &record, records);
    }
}

/* With no build id to check, perf would take names from whatever file the host has at that path. */
static void add_mapping(const struct sample_perf *perf, struct record record, struct buffer *records)
{
    AUTO_FREE char *path = NULL;
    if (text_equal(record.text, "[vdso]"))
        build_id_of_vdso(&record.mmap.file);
    else if (record_maps_anonymous_memory(&record))
        record.text = "//anon";
    else if (record.mmap.file.build_id_size == 0 && *record.text != '[')
        path = must_format("/no-build-id/%ju/%s", (uintmax_t)perf->cgroup_id,
                           record.text + (*record.text == '/'));
    record.text = path ?: record.text;

    /* [vsyscall] would pass for a module of the kernel. */
    if ((int64_t)record.mmap.start >= 0)
        perf_record_add(records, &record);
}

void sample_perf_put_record(struct sample_perf *perf, const struct observation *observation,
                            struct buffer *out)
{
    AUTO_BUFFER struct buffer records = { 0 };
    struct record record = *observation->record;
    perf->latest_time = MAX(perf->latest_time, record.time);

    if (record.type == RECORD_SAMPLE) {
        add_tags(perf, observation, &records);
        if (record_has_kernel_address(&record) && !perf->shows_kernel_addresses)
            record.sample.ip = 0;
    } else if (record.type == RECORD_EXIT) { /* its parent may be the host's */
        record.parent.pid = record.parent.tid = record.pid;
    }
    if (record.type == RECORD_MMAP)
        add_mapping(perf, record, &records);
    else
        add(perf, &record, &records);
    put_data(&records, out);
}

void sample_perf_put_loss(struct sample_perf *perf, uint64_t samples, uint64_t records, struct buffer *out)
{
    AUTO_BUFFER struct buffer losses = { 0 };
    perf_record_add_loss(&losses, perf->latest_time ?: clock_monotonic(), samples, records);
    put_data(&losses, out);
}
