#include "lib/profile/quality.h"

#include "lib/base/memory.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/profile/remedies.h"
#include "lib/profile/scaffolding.h"

#include <inttypes.h>

#define SHARE_WORTH_A_HINT 0.05
#define ENOUGH_SAMPLES 100

/* The weight that one file lacks something for. */
struct lack {
    const char *file;
    const struct profile_entry *heaviest;
    double weight;
};

struct lacks {
    struct table by_key;
    double weight;
    const struct lack *worst;
};

struct census {
    struct lacks cut, unnamed;
    double limited, unrecorded, frames;
};

/* A profile's texts are interned, so `key` may be the address of one. */
static void count_lack(struct lacks *lacks, uintptr_t key, const char *file,
                       const struct profile_entry *entry)
{
    struct lack *lack = table_get_number(&lacks->by_key, key);
    if (!lack) {
        lack = NEW(struct lack);
        table_put_number(&lacks->by_key, key, lack);
    }
    if (!lack->heaviest || entry->weight > lack->heaviest->weight)
        *lack = (struct lack){ file, entry, lack->weight };
    lack->weight += (double)entry->weight;
    lacks->weight += (double)entry->weight;
    if (!lacks->worst || lack->weight > lacks->worst->weight)
        lacks->worst = lack;
}

static struct census take_census(const struct profile *profile)
{
    struct census census = { 0 };

    for (size_t i = 0; i < profile_entry_count(profile); i++) {
        const struct profile_entry *entry = profile_entry_at(profile, i);
        const struct profile_stack *stack = &entry->stack;
        const char *outermost = profile_frame_at(profile, stack->frames[stack->depth - 1])->file;
        bool is_limited = false;
        uint32_t frames[PROFILE_DEPTH_MAX];
        for (size_t j = 0, depth = scaffolding_fold(profile, stack, frames); j < depth; j++) {
            const struct profile_frame *frame = profile_frame_at(profile, frames[j]);
            if (!frame->name)
                count_lack(&census.unnamed, (uintptr_t)frame->file, frame->file, entry);
            is_limited |= text_equal(frame->file, PROFILE_LIMIT_FILE);
            census.frames += frame->is_inlined ? 0 : (double)entry->weight;
        }
        if (stack->cut)
            count_lack(&census.cut,
                       stack->cut_cause == CUT_BY_RULES ? (uintptr_t)outermost : stack->cut_cause, outermost,
                       entry);
        if (text_equal(profile_frame_at(profile, stack->frames[stack->depth - 1])->name ?: "",
                       PROFILE_UNRECORDED))
            census.unrecorded += (double)entry->weight;
        census.limited += is_limited ? (double)entry->weight : 0;
    }
    return census;
}

/* Only none shows as 0.0%. */
static double percent(double share)
{
    return share > 0 ? MAX(100 * share, 0.1) : 0;
}

struct profile_quality profile_quality_of(const struct profile_report *report)
{
    struct census census = take_census(report->profile);
    uint64_t samples = profile_samples(report->profile);
    double weight = MAX((double)profile_weight(report->profile), 1);
    struct profile_quality quality = { .cut = census.cut.weight / weight,
                                       .unnamed = census.unnamed.weight / MAX(census.frames, 1) };
    struct warnings *hints = &quality.hints;

    snprintf(quality.summary, sizeof quality.summary,
             "%" PRIu64 " sample%s, %" PRIu64 " lost, %.1f%% cut stacks, %.1f%% unnamed frames", samples,
             samples == 1 ? "" : "s", report->lost, percent(quality.cut), percent(quality.unnamed));

    if (report->lost_in_rings > 0)
        warnings_add(hints, "lost samples are in no share: the collector was held up for longer than its "
                            "rings last, so raise its ring-size");
    else if (samples == 0 && report->lost == 0 && !report->is_off_cpu)
        warnings_add(hints, "nothing was sampled, so the container was all but idle: record while it works, "
                            "or for longer");
    else if (samples < ENOUGH_SAMPLES && report->lost == 0 && !report->is_off_cpu)
        warnings_add(hints, "the shares of so few samples are rough: record for longer, raise the frequency, "
                            "or merge runs with image:REF");
    if (census.cut.worst && quality.cut >= SHARE_WORTH_A_HINT)
        remedy_cut(report, census.cut.worst->heaviest, census.cut.worst->file, hints);
    if (census.unnamed.worst && quality.unnamed >= SHARE_WORTH_A_HINT)
        remedy_unnamed(report, census.unnamed.worst->heaviest, census.unnamed.worst->file, hints);
    if (census.unrecorded / weight >= SHARE_WORTH_A_HINT)
        warnings_add(hints,
                     "%.1f%% of the time has no stack, so the functions that were off the CPU then have too "
                     "small a share: a higher frequency helps, up to 1,000 Hz",
                     percent(census.unrecorded / weight));
    if (census.limited > 0)
        warnings_add(hints,
                     "%.1f%% of the weight came after the profile had all the stacks or functions that it "
                     "can hold: record for a shorter time, or merge fewer runs",
                     percent(census.limited / weight));
    table_release(&census.cut.by_key, free);
    table_release(&census.unnamed.by_key, free);
    return quality;
}

void profile_quality_release(struct profile_quality *quality)
{
    warnings_release(&quality->hints);
}
