#include "worker/language_frames.h"

#include "lib/base/cursor.h"
#include "lib/languages/known.h"

/* Beyond every native frame but one that has no known end. */
#define PLACE_OUTERMOST (UINT64_MAX - 1)

static bool add_frame(struct language_frames *frames, const struct named_item *item, struct cursor *items,
                      struct profile *profile)
{
    struct profile_frame frame = { .file = languages[frames->chain.language].frame_file,
                                   .line = item->line,
                                   .is_inlined = item->is_inlined,
                                   .role = item->role };
    frame.name = cursor_string(items);
    frame.source = cursor_string(items);
    if (items->failed || frames->count == LANGUAGE_FRAMES_MAX)
        return false;
    frames->numbers[frames->count++] = profile_number_frame(profile, &frame);
    return true;
}

static bool add_item(struct language_frames *frames, struct cursor *items, struct profile *profile)
{
    struct named_item item;
    cursor_copy(items, &item, sizeof item);
    if (item.kind == ITEM_FRAME)
        return add_frame(frames, &item, items, profile);

    if (item.kind == ITEM_RESUME) {
        struct resume_point point;
        cursor_copy(items, &point, sizeof point);
        if (frames->resume_count < ARRAY_SIZE(frames->resume_points))
            frames->resume_points[frames->resume_count++] = point;
    }
    if (item.kind == ITEM_GUESS)
        frames->guess = item.place;
    while (item.kind == ITEM_PLACE && frames->placed < frames->count)
        frames->places[frames->placed++] = item.place;
    return !items->failed;
}

void language_frames_read(struct language_frames *frames, struct span answer, struct profile *profile)
{
    struct cursor items = cursor_make(answer.bytes, answer.size);
    cursor_copy(&items, &frames->chain, sizeof frames->chain);
    frames->count = frames->placed = frames->resume_count = 0;
    frames->guess = 0;

    bool is_sound = frames->chain.language > LANGUAGE_NONE && frames->chain.language < LANGUAGE_COUNT;
    while (is_sound && items.left > 0)
        is_sound = add_item(frames, &items, profile);
    frames->chain.is_whole &= is_sound;
}

bool language_frames_refute(struct language_frames *frames, const struct unwound *unwound)
{
    bool holds = !frames->guess;
    for (size_t i = 1; i < unwound->depth && !holds; i++)
        holds = unwound->addresses[i] + 1 == frames->guess;
    if (holds)
        return false;
    frames->count = frames->placed = 0;
    frames->resume_count = 1;
    frames->resume_points[0] = (struct resume_point){ .sp = UINT64_MAX };
    return true;
}

static uint64_t frame_size(const struct unwound *unwound, size_t i)
{
    return i + 1 < unwound->depth ? unwound->floors[i + 1] - unwound->floors[i] : 0;
}

/* The evaluator's rare paths lie apart from it, and have no name once it is stripped. Their frame is its own.
 */
static size_t find_calls(const struct language_frames *frames, const struct unwound *unwound,
                         uint64_t *places)
{
    const struct named_chain *chain = &frames->chain;
    uint64_t size = 0, above = frames->placed > 0 ? frames->places[frames->placed - 1] : 0;
    size_t count = 0;
    for (size_t i = 0; i < unwound->depth; i++)
        if (unwound->addresses[i] - chain->evaluator < chain->evaluator_size)
            size = MAX(size, frame_size(unwound, i));

    for (size_t i = 0; i < unwound->depth; i++) {
        bool is_call = unwound->addresses[i] - chain->evaluator < chain->evaluator_size ||
                       (size > 0 && frame_size(unwound, i) == size && unwound->is_interpreter[i]);
        if (is_call && unwound->floors[i] > above)
            places[count++] = unwound->floors[i];
    }
    return count;
}

void language_frames_place(struct language_frames *frames, const struct unwound *unwound, bool is_whole)
{
    uint64_t calls[UNWIND_DEPTH_MAX];
    size_t left = frames->count - frames->placed, count = left > 0 ? find_calls(frames, unwound, calls) : 0;

    /* The innermost call may not have announced its frame yet. */
    size_t next = is_whole && frames->chain.is_whole && count > left ? count - left : 0;
    for (; frames->placed < frames->count; next += frames->chain.has_call_for_each)
        frames->places[frames->placed++] = next < count ? calls[next] : PLACE_OUTERMOST;
}
