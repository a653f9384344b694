#include "worker/slices/merge.h"

#include "lib/base/cursor.h"
#include "lib/base/memory.h"
#include "lib/profile/pprof.h"
#include "lib/profile/selection.h"
#include "lib/sandbox/confinement.h"

/* By their functions from the innermost, so that a stack stands in for those that are most like it. */
static int compare_entries(const void *left, const void *right, void *profile)
{
    const struct profile_stack *a = &((const struct profile_entry *)left)->stack;
    const struct profile_stack *b = &((const struct profile_entry *)right)->stack;
    for (size_t i = 0; i < MIN(a->depth, b->depth); i++) {
        const struct profile_frame *first = profile_frame_at(profile, a->frames[i]);
        const struct profile_frame *second = profile_frame_at(profile, b->frames[i]);
        int order = first == second ? 0 : strcmp(first->name ?: first->file, second->name ?: second->file);
        if (order != 0)
            return order;
    }
    return (a->depth > b->depth) - (a->depth < b->depth);
}

static uint64_t next_random(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return *state >> 11;
}

static struct profile *thin_out(struct profile *whole)
{
    size_t count = profile_entry_count(whole);
    AUTO_FREE struct profile_entry *entries = NEW_ARRAY(struct profile_entry, count + 1);
    for (size_t i = 0; i < count; i++)
        entries[i] = *profile_entry_at(whole, i);
    qsort_r(entries, count, sizeof *entries, compare_entries, whole);

    struct profile *thin = profile_new();
    struct profile_entry group = { .weight = 0 };
    uint64_t random = profile_weight(whole), step = profile_weight(whole) / (MERGED_STACKS_MAX - 1) + 1;
    for (size_t i = 0; i < count; i++) {
        if (entries[i].weight >= step) {
            profile_copy_entry(thin, whole, &entries[i]);
            continue;
        }
        group.samples += entries[i].samples;
        group.weight += entries[i].weight;
        if (group.weight == entries[i].weight || next_random(&random) % group.weight < entries[i].weight)
            group.stack = entries[i].stack;
        if (group.weight >= step) {
            profile_copy_entry(thin, whole, &group);
            group.samples = group.weight = 0;
        }
    }
    if (group.samples + group.weight > 0)
        profile_copy_entry(thin, whole, &group);
    return thin;
}

void merge_slices(struct span slices, struct buffer *out)
{
    AUTO(profile) *whole = profile_new();
    for (struct cursor rest = cursor_make(slices.bytes, slices.size); rest.left > 0;) {
        size_t size = cursor_u32(&rest);
        const void *bytes = cursor_bytes(&rest, size);
        confinement_blame(0);
        if (rest.failed || pprof_read_stacks(bytes, size, whole, &(struct error){ 0 }) < 0)
            return;

        /* Before the profile is so full that it gives up lines or callers. */
        if (profile_entry_count(whole) > (rest.left > 0 ? 8 * MERGED_STACKS_MAX : MERGED_STACKS_MAX) ||
            profile_is_crowded(whole)) {
            AUTO(profile) *thick = whole;
            whole = thin_out(thick);
        }
    }
    pprof_write_stacks(whole, out);
}
