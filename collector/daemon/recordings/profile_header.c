#include "daemon/recordings/profile_header.h"

#include "exporters/sample_json.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/kernel/steady_clock.h"
#include "lib/text/json_output.h"

#define PROFILE_VERSION 1

void profile_header_release(struct profile_header *header)
{
    container_unref(header->container);
    event_unref(header->event);
    warnings_release(&header->warnings);
}

void profile_header_extend(struct profile_header *header)
{
    header->until = header->from + (clock_monotonic() - header->monotonic_from);
    header->steady_until = steady_clock_now();
}

struct profile_part *profile_part_new(const struct profile_header *header, const struct buffer *stacks,
                                      bool is_checkpoint)
{
    AUTO_FREE char *container = sample_json_container(header->container);
    struct buffer out = { 0 };
    json_open_object(&out, NULL);
    json_put_unsigned(&out, "version", PROFILE_VERSION);
    json_put_raw(&out, "container", container);
    json_put_string(&out, "image_id", header->container->image_id);
    json_put_fixed(&out, "started", header->started / MICROSECOND, 6);
    json_put_unsigned(&out, "steady_started", header->steady_started);
    json_put_fixed(&out, "from", header->from / MICROSECOND, 6);
    json_put_fixed(&out, "until", header->until / MICROSECOND, 6);
    json_put_unsigned(&out, "steady_until", header->steady_until);
    if (is_checkpoint)
        json_put_boolean(&out, "checkpoint", true);
    if (header->is_running)
        json_put_boolean(&out, "running", true);
    if (header->has_slices)
        json_put_boolean(&out, "sliced", true);
    if (header->is_continuous)
        json_put_boolean(&out, "continuous", true);
    json_put_string(&out, "event", header->is_off_cpu ? PROTOCOL_OFF_CPU : header->event->name);
    json_put_string(&out, "unit",
                    header->is_off_cpu || event_is_clock(header->event) ? "nanoseconds" : "events");
    json_put_unsigned(&out, "frequency", header->frequency);
    json_put_unsigned(&out, "stack_size", header->stack_size);
    json_put_unsigned(&out, "lost", header->lost);
    json_put_unsigned(&out, "lost_elsewhere", header->lost_elsewhere);
    warnings_put_json(&header->warnings, &out);
    json_close_object(&out);

    struct profile_part *part = NEW(struct profile_part);
    part->header = buffer_take(&out);
    buffer_add(&part->data, buffer_text(stacks), stacks->length);
    return part;
}
