#include "lib/profile/profile.h"

#include "lib/base/memory.h"
#include "lib/base/table.h"

#include <stddef.h>
#include <string.h>

/* Of the limits, this many stacks are kept for an innermost frame whose callers no longer fit. */
#define SHORT_STACKS_RESERVED 16384
#define SHORT_STACK_DEPTH 2

/* What a text or a frame's name costs against PROFILE_TEXT_MAX, beside its bytes. */
#define TEXT_OVERHEAD 8

enum {
    FRAME_TOO_MANY_FUNCTIONS,
    FRAME_TOO_MANY_STACKS,
    FRAME_NONE
};

static const char unknown_comm[] = "[unknown]";

/* Keys have no padding, and end with the last item in use. Texts are interned, so their addresses do. */
struct frame_key {
    const char *file;
    const char *build_id;
    const char *source;
    uint64_t offset;
    uint32_t line;
    uint32_t serial;
    uint8_t role;
    bool is_inlined;
    char name[PROFILE_NAME_MAX + 1];
};

struct stack_key {
    const char *comm;
    const char *process;
    const char *container;
    uint32_t pid;
    uint16_t cut;
    uint16_t cut_cause;
    uint32_t frames[PROFILE_DEPTH_MAX];
};

struct numbered_frame {
    struct profile_frame frame;
    uint32_t number;
    uint32_t without_line; /* the number of the same frame with none */
};

struct profile {
    struct table texts;
    size_t text_size;
    const char *container;

    struct table frame_index;
    struct numbered_frame **frames;
    size_t frame_count;

    struct table entry_index;
    struct profile_entry **entries;
    size_t entry_count;
    size_t stack_frames;

    uint64_t samples;
    uint64_t weight;
};

static bool charge_text(struct profile *profile, size_t length)
{
    if (profile->text_size + length + TEXT_OVERHEAD > PROFILE_TEXT_MAX)
        return false;
    profile->text_size += length + TEXT_OVERHEAD;
    return true;
}

/* NULL if the text is new and there is no room for it. */
static const char *intern(struct profile *profile, const char *text)
{
    size_t length = strnlen(text, PROFILE_NAME_MAX);
    char *copy = table_get(&profile->texts, text, length);
    if (!copy && charge_text(profile, length)) {
        copy = must_strndup(text, length);
        table_put(&profile->texts, text, length, copy);
    }
    return copy;
}

struct profile *profile_new(void)
{
    static const struct profile_frame fixed[] = {
        [FRAME_TOO_MANY_FUNCTIONS] = { .name = "[too many functions]", .file = PROFILE_LIMIT_FILE },
        [FRAME_TOO_MANY_STACKS] = { .name = "[too many stacks]", .file = PROFILE_LIMIT_FILE },
        [FRAME_NONE] = { .file = "[unknown]" },
    };
    struct profile *profile = NEW(struct profile);
    intern(profile, unknown_comm);
    for (size_t i = 0; i < ARRAY_SIZE(fixed); i++)
        profile_number_frame(profile, &fixed[i]);
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    table_release(&profile->texts, free);
    table_release(&profile->frame_index, free);
    table_release(&profile->entry_index, free);
    free(profile->frames);
    free(profile->entries);
    free(profile);
}

uint32_t profile_number_frame(struct profile *profile, const struct profile_frame *frame)
{
    bool is_named = frame->name && *frame->name;
    struct frame_key key;
    key.file = intern(profile, frame->file);
    key.build_id = intern(profile, frame->build_id ?: "");
    key.source = frame->source && *frame->source && is_named ? intern(profile, frame->source) : NULL;
    key.offset = frame->offset;
    key.serial = frame->serial;
    key.role = frame->role < ROLE_COUNT ? (uint8_t)frame->role : ROLE_PLAIN;
    key.line = key.source ? frame->line : 0;
    key.is_inlined = frame->is_inlined && is_named;
    if (!key.file || !key.build_id)
        return FRAME_TOO_MANY_FUNCTIONS;

    const char *name = frame->name ?: "";
    size_t length = strnlen(name, PROFILE_NAME_MAX);
    memcpy(key.name, name, length);
    key.name[length] = '\0';
    size_t key_size = offsetof(struct frame_key, name) + length + 1;

    struct numbered_frame *known = table_get(&profile->frame_index, &key, key_size);
    if (known)
        return known->number;

    uint32_t without_line = (uint32_t)profile->frame_count;
    if (key.line > 0) {
        struct profile_frame whole_function = *frame;
        whole_function.line = 0;
        without_line = profile_number_frame(profile, &whole_function);
        if (profile->frame_count >= PROFILE_FRAMES_MAX / 2 || profile->text_size >= PROFILE_TEXT_MAX / 2 ||
            !charge_text(profile, length))
            return without_line;
    } else if (profile->frame_count == PROFILE_FRAMES_MAX || !charge_text(profile, length)) {
        return FRAME_TOO_MANY_FUNCTIONS;
    }

    struct numbered_frame *added = NEW(struct numbered_frame);
    table_put(&profile->frame_index, &key, key_size, added);
    const char *own = table_own_key(&profile->frame_index, &key, key_size);
    added->frame = (struct profile_frame){ length > 0 ? own + offsetof(struct frame_key, name) : NULL,
                                           key.file,
                                           key.build_id,
                                           key.offset,
                                           key.source,
                                           key.line,
                                           key.is_inlined,
                                           key.serial,
                                           key.role };
    added->without_line = without_line;
    added->number = (uint32_t)profile->frame_count;
    *ARRAY_APPEND(profile->frames, profile->frame_count) = added;
    return added->number;
}

void profile_set_container(struct profile *profile, const char *container)
{
    profile->container = intern(profile, container);
}

void profile_name_frame(struct profile *profile, uint32_t number, const char *name)
{
    struct profile_frame *frame = &profile->frames[number]->frame;
    if (!frame->name && (frame->name = intern(profile, name)))
        frame->offset = 0;
}

static size_t stack_key_size(size_t depth)
{
    return offsetof(struct stack_key, frames) + depth * sizeof(uint32_t);
}

static struct profile_entry *add_entry(struct profile *profile, const struct stack_key *key, size_t depth)
{
    size_t key_size = stack_key_size(depth);
    struct profile_entry *entry = NEW(struct profile_entry);
    table_put(&profile->entry_index, key, key_size, entry);
    const char *own = table_own_key(&profile->entry_index, key, key_size);
    const void *frames = own + offsetof(struct stack_key, frames);
    entry->stack = (struct profile_stack){ key->comm,      frames,       depth,    key->cut,
                                           key->cut_cause, key->process, key->pid, key->container };
    profile->stack_frames += depth;
    *ARRAY_APPEND(profile->entries, profile->entry_count) = entry;
    return entry;
}

/* NULL if the stack is new, and would leave room for fewer than `spare` short ones. */
static struct profile_entry *entry_of(struct profile *profile, const struct stack_key *key, size_t depth,
                                      size_t spare)
{
    struct profile_entry *entry = table_get(&profile->entry_index, key, stack_key_size(depth));
    if (entry || profile->entry_count + 1 + spare > PROFILE_STACKS_MAX ||
        profile->stack_frames + depth + spare * SHORT_STACK_DEPTH > PROFILE_STACK_FRAMES_MAX)
        return entry;
    return add_entry(profile, key, depth);
}

static struct profile_entry *entry_past_limits(struct profile *profile, struct stack_key *key)
{
    key->cut = false;
    key->cut_cause = CUT_UNKNOWN;
    key->frames[1] = FRAME_TOO_MANY_STACKS;
    if (key->frames[0] != FRAME_TOO_MANY_STACKS) {
        struct profile_entry *entry = entry_of(profile, key, SHORT_STACK_DEPTH, 1);
        if (entry)
            return entry;
    }
    key->comm = intern(profile, unknown_comm);
    key->process = NULL;
    key->pid = 0;
    key->frames[0] = FRAME_TOO_MANY_STACKS;
    struct profile_entry *own = key->container ? entry_of(profile, key, 1, 1) : NULL;
    if (own)
        return own;
    key->container = NULL;
    return table_get(&profile->entry_index, key, stack_key_size(1)) ?: add_entry(profile, key, 1);
}

bool profile_is_crowded(const struct profile *profile)
{
    return profile->entry_count >= (PROFILE_STACKS_MAX - SHORT_STACKS_RESERVED) / 4 ||
           profile->stack_frames >= PROFILE_STACK_FRAMES_MAX / 4;
}

bool profile_frames_are_crowded(const struct profile *profile)
{
    return profile->frame_count >= PROFILE_FRAMES_MAX / 4 || profile->text_size >= PROFILE_TEXT_MAX / 4;
}

/* Each short process would have stacks of its own. */
static void drop_pid_if_crowded(const struct profile *profile, struct stack_key *key, size_t depth)
{
    if (profile_is_crowded(profile) && !table_get(&profile->entry_index, key, stack_key_size(depth)))
        key->pid = 0;
}

static void drop_lines_if_crowded(const struct profile *profile, struct stack_key *key, size_t depth)
{
    if ((profile->entry_count < (PROFILE_STACKS_MAX - SHORT_STACKS_RESERVED) / 2 &&
         profile->stack_frames < PROFILE_STACK_FRAMES_MAX / 2) ||
        table_get(&profile->entry_index, key, stack_key_size(depth)))
        return;
    for (size_t i = 0; i < depth; i++)
        key->frames[i] = profile->frames[key->frames[i]]->without_line;
}

void profile_add(struct profile *profile, const struct profile_stack *stack, uint64_t samples,
                 uint64_t weight)
{
    struct stack_key key;
    size_t depth = MIN(stack->depth, PROFILE_DEPTH_MAX);
    key.comm = intern(profile, stack->comm && *stack->comm ? stack->comm : unknown_comm)
                   ?: intern(profile, unknown_comm);
    key.cut = stack->cut || depth != stack->depth || depth == 0;
    key.cut_cause = (uint16_t)(stack->cut ? stack->cut_cause : CUT_UNKNOWN);
    key.process = stack->process && *stack->process ? intern(profile, stack->process) : NULL;
    key.container = stack->container ? intern(profile, stack->container) : profile->container;
    key.pid = stack->pid;
    key.frames[0] = FRAME_NONE;
    if (depth > 0)
        memcpy(key.frames, stack->frames, depth * sizeof(uint32_t));
    drop_pid_if_crowded(profile, &key, depth);
    drop_lines_if_crowded(profile, &key, depth);

    struct profile_entry *entry =
        entry_of(profile, &key, MAX(depth, 1), SHORT_STACKS_RESERVED) ?: entry_past_limits(profile, &key);
    samples = MIN(samples, INT64_MAX - profile->samples);
    weight = MIN(weight, INT64_MAX - profile->weight);
    entry->samples += samples;
    entry->weight += weight;
    profile->samples += samples;
    profile->weight += weight;
}

size_t profile_frame_count(const struct profile *profile)
{
    return profile->frame_count;
}

const struct profile_frame *profile_frame_at(const struct profile *profile, size_t number)
{
    return &profile->frames[number]->frame;
}

size_t profile_entry_count(const struct profile *profile)
{
    return profile->entry_count;
}

const struct profile_entry *profile_entry_at(const struct profile *profile, size_t number)
{
    return profile->entries[number];
}

uint64_t profile_samples(const struct profile *profile)
{
    return profile->samples;
}

uint64_t profile_weight(const struct profile *profile)
{
    return profile->weight;
}
