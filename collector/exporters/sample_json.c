#include "exporters/sample_json.h"

#include "lib/base/clock.h"
#include "lib/model/run_json.h"
#include "lib/text/json_output.h"

#include <inttypes.h>
#include <stdio.h>

char *sample_json_container(const struct container *container)
{
    struct buffer out = { 0 };
    json_open_object(&out, NULL);
    json_put_string(&out, "id", container->id);
    json_put_string(&out, "name", container->name);
    json_put_string(&out, "image", container->image);
    json_put_unsigned(&out, "uid", container->uid);
    pod_put_json(container, &out);
    labels_put_json(container, &out);
    json_close_object(&out);
    return buffer_take(&out);
}

bool sample_json_shows(enum record_type type)
{
    return type == RECORD_SAMPLE || type == RECORD_NAMESPACES || type == RECORD_CGROUP;
}

static void put_pid(struct buffer *out, const char *key, pid_t pid)
{
    if (pid > 0)
        json_put_unsigned(out, key, (uint64_t)pid);
    else
        json_put_null(out, key);
}

static void put_cgroup(struct buffer *out, uint64_t id, const char *path)
{
    json_open_object(out, "cgroup");
    json_put_unsigned(out, "id", id);
    json_put_string(out, "path", path);
    json_close_object(out);
}

static void put_task(struct buffer *out, const struct record *record,
                     const struct task_namespaces *namespaces)
{
    put_pid(out, "pid", record->pid);
    put_pid(out, "tid", record->tid);
    json_open_object(out, "namespaces");
    for (size_t i = 0; namespaces && i < NAMESPACE_KINDS; i++)
        if (namespaces->pairs[i].inode != 0)
            namespace_put_json(namespace_kinds[i], namespaces->pairs[i].device, namespaces->pairs[i].inode,
                               out);
    json_close_object(out);
}

static void put_sample(const struct sample_context *context, const struct observation *observation,
                       struct buffer *out)
{
    const struct record *record = observation->record;
    const struct thread_tags *thread = observation->thread;
    char ip[32];
    snprintf(ip, sizeof ip, "\"0x%" PRIx64 "\"",
             record_has_kernel_address(record) && !context->shows_kernel_addresses ? 0 : record->sample.ip);

    put_cgroup(out, record->sample.cgroup_id, observation->cgroup_path);
    put_task(out, record, thread->has_namespaces ? &thread->namespaces : NULL);
    put_pid(out, "container_pid", thread->own_pid);
    json_put_string(out, "comm", thread->has_name ? thread->name : NULL);
    json_put_unsigned(out, "cpu", record->cpu);
    json_put_string(out, "event", context->event);
    json_put_unsigned(out, "period", record->sample.period);
    json_put_raw(out, "ip", ip);
}

void sample_json_put_record(const struct sample_context *context, const struct observation *observation,
                            struct buffer *out)
{
    static const char *const names[] = {
        [RECORD_SAMPLE] = "sample", [RECORD_NAMESPACES] = "namespaces", [RECORD_CGROUP] = "cgroup"
    };
    const struct record *record = observation->record;

    json_open_object(out, NULL);
    json_put_string(out, "type", names[record->type]);
    if (record->synthesized)
        json_put_boolean(out, "synthesized", true);
    else
        json_put_fixed(out, "time", (record->time + *context->wall_offset) / MICROSECOND, 6);
    json_put_raw(out, "container", context->container);

    if (record->type == RECORD_SAMPLE)
        put_sample(context, observation, out);
    else if (record->type == RECORD_NAMESPACES)
        put_task(out, record, &record->namespaces);
    else
        put_cgroup(out, record->cgroup_id, record->text);
    json_close_line(out);
}

void sample_json_put_loss(const struct sample_context *context, uint64_t samples, uint64_t records,
                          struct buffer *out)
{
    json_open_object(out, NULL);
    json_put_string(out, "type", "lost");
    json_put_raw(out, "container", context->container);
    json_put_unsigned(out, "count", samples);
    json_put_unsigned(out, "records", records);
    json_close_line(out);
}
