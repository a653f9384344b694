#include "daemon/recordings/slicing.h"

#include "daemon/recordings/worker_session.h"
#include "lib/base/memory.h"

static void store(struct recording *recording, const struct slice_span *span, const struct buffer *stacks)
{
    struct profile_header header = recording->header;
    header.steady_until = header.steady_started + (span->until - MIN(span->until, header.started));
    header.from = span->from;
    header.until = span->until;
    header.lost = header.lost_elsewhere = span->lost;
    header.has_slices = false;
    header.is_continuous = is_continuous(recording);
    if (recording->slicing.warnings_of_start > 0 && recording->slicing.has_stored) {
        header.warnings.texts += recording->slicing.warnings_of_start;
        header.warnings.count -= recording->slicing.warnings_of_start;
    }

    struct stored_slice *slice = NEW(struct stored_slice);
    *slice = (struct stored_slice){ container_ref(header.container),
                                    header.started,
                                    recording_slice_kind(recording),
                                    span->from,
                                    span->until,
                                    span->weight,
                                    .part = profile_part_new(&header, stacks, false) };
    recording->slicing.has_stored = true;
    slice_store_put(recording->recordings->parts.slices, slice);

    /* What still holds is said again, and a week's slices must not all tell of one bad moment. */
    if (is_continuous(recording)) {
        warnings_release(&recording->header.warnings);
        recording->has_symbolizer = false; /* the worker may have let it go */
        recording->openers = recording->openers <= OPENERS_MAX ? 0 : recording->openers;
    }
}

void slicing_cut(struct recording *recording, uint64_t until)
{
    struct slicing *slicing = &recording->slicing;
    struct slice_span span = slicing->open;
    if (span.until == 0)
        return;
    slicing->open = (struct slice_span){ 0 };
    slicing->last_cut = span.until = MAX(MIN(until, span.until), span.from + MICROSECOND);
    if (span.samples == 0) {
        store(recording, &span, &(struct buffer){ 0 });
        return;
    }
    worker_session_tell_blindness(recording);
    *(struct slice_span *)worker_session_post(recording, WORKER_CUT, sizeof span) = span;
    slicing->samples_awaited += span.samples;
    if (slicing->awaited++ == 0)
        slicing->awaited_from = span.from;
}

static struct slice_span *slice_at(struct recording *recording, uint64_t time)
{
    struct slicing *slicing = &recording->slicing;
    uint64_t length = recording->recordings->parts.rules.settings->continuous_slice;
    uint64_t wall = time + recording->recordings->wall_offset, start = wall / length * length;
    if (wall >= slicing->open.until || wall + length < slicing->open.from) /* or the clock was set back */
        slicing_cut(recording, UINT64_MAX);
    if (slicing->open.until == 0) {
        uint64_t earliest = slicing->last_cut ?: recording->header.from;
        slicing->open.from = earliest > start && earliest < start + length ? earliest : start;
        slicing->open.until = start + length;
    }
    return &slicing->open;
}

void slicing_count(struct recording *recording, uint64_t time, uint64_t weight)
{
    if (!recording->header.has_slices)
        return;
    struct slice_span *span = slice_at(recording, time);
    span->samples++;
    span->weight += weight;
}

void slicing_count_lost(struct recording *recording, uint64_t time, uint64_t samples)
{
    if (recording->header.has_slices && samples > 0)
        slice_at(recording, time)->lost += samples;
}

void slicing_take(struct recording *recording, const struct message *message)
{
    struct slicing *slicing = &recording->slicing;
    const struct slice_span *span = message_body(message);
    if (message->size < sizeof *span || slicing->awaited == 0 || span->until > INT64_MAX ||
        span->until - span->from > SLICE_LENGTH_MAX)
        return;
    store(recording, span,
          &(struct buffer){ .data = (char *)(span + 1), .length = message->size - sizeof *span });
    slicing->awaited--;
    slicing->awaited_from = span->until;
    slicing->samples_awaited -= MIN(span->samples, slicing->samples_awaited);
}

uint64_t slicing_lose(struct recording *recording, const char *why)
{
    struct slicing *slicing = &recording->slicing;
    uint64_t awaited = slicing->samples_awaited, open = slicing->open.samples;
    if (slicing->awaited > 0) {
        uint64_t from =
            MAX(MIN(slicing->awaited_from, slicing->last_cut - 1), slicing->last_cut - SLICE_LENGTH_MAX);
        warnings_add(&recording->header.warnings, "%s", why);
        store(recording, &(struct slice_span){ from, slicing->last_cut, .lost = awaited },
              &(struct buffer){ 0 });
    }
    slicing->open.lost += open;
    slicing->samples_awaited = slicing->awaited = slicing->open.samples = slicing->open.weight = 0;
    return awaited + open;
}

uint64_t slicing_stored_until(const struct recording *recording)
{
    const struct slicing *slicing = &recording->slicing;
    return slicing->awaited > 0      ? slicing->awaited_from
           : slicing->open.until > 0 ? slicing->open.from
                                     : UINT64_MAX;
}

enum slice_kind recording_slice_kind(const struct recording *recording)
{
    return recording->header.is_off_cpu ? SLICE_OFF_CPU
           : is_continuous(recording)   ? SLICE_CONTINUOUS
                                        : SLICE_ANNOTATED;
}
