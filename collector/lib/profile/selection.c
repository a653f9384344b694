#include "lib/profile/selection.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"

#include <fnmatch.h>

/* The kernel keeps so much of a name. */
#define TASK_NAME_LENGTH 15

#define NAMES_SHOWN_MAX 10

void profile_copy_entry(struct profile *to, const struct profile *from, const struct profile_entry *entry)
{
    uint32_t frames[PROFILE_DEPTH_MAX];
    struct profile_stack stack = entry->stack;
    for (size_t i = 0; i < stack.depth; i++)
        frames[i] = profile_number_frame(to, profile_frame_at(from, stack.frames[i]));
    stack.frames = frames;
    profile_add(to, &stack, entry->samples, entry->weight);
}

static bool is_name(const char *pattern, const char *name)
{
    return name && (strncmp(pattern, name, TASK_NAME_LENGTH) == 0 || fnmatch(pattern, name, 0) == 0);
}

static bool is_process(const char *pattern, const struct profile_stack *stack)
{
    AUTO_FREE char *pid = must_format("%u", stack->pid);
    return !pattern || is_name(pattern, stack->process) || (stack->pid > 0 && text_equal(pattern, pid));
}

/* Names the threads of that process or, if `thread` is NULL, the processes. */
static int fail_to_match(const struct profile *profile, const char *process, const char *thread,
                         struct error *error)
{
    AUTO_BUFFER struct buffer list = { 0 };
    struct table seen = { 0 };
    for (size_t i = 0; i < profile_entry_count(profile) && seen.count <= NAMES_SHOWN_MAX; i++) {
        const struct profile_stack *stack = &profile_entry_at(profile, i)->stack;
        const char *name = thread ? stack->comm : stack->process;
        if (!name || (thread && !is_process(process, stack)) || table_get(&seen, name, strlen(name)))
            continue;
        buffer_add_format(&list, "%s%.32s", seen.count > 0 ? ", " : "",
                          seen.count < NAMES_SHOWN_MAX ? name : "…");
        table_put(&seen, name, strlen(name), &seen);
    }
    table_release(&seen, NULL);
    if (list.length == 0)
        return FAIL(error, -ENOENT,
                    "the profile is from ociperf 0.1.0, which kept no processes: use --thread");
    return FAIL(error, -ENOENT, "no sample is of a %s '%.64s'; the profile has: %s",
                thread ? "thread" : "process", thread ?: process, list.data);
}

int profile_report_select(struct profile_report *report, const char *process, const char *thread,
                          struct error *error)
{
    const struct profile *whole = report->profile;
    if ((!process && !thread) || profile_entry_count(whole) == 0)
        return 0;

    AUTO(profile) *part = profile_new();
    bool has_process = false, lacks_pids = false;
    for (size_t i = 0; i < profile_entry_count(whole); i++) {
        const struct profile_entry *entry = profile_entry_at(whole, i);
        lacks_pids |= entry->stack.pid == 0;
        if (!is_process(process, &entry->stack))
            continue;
        has_process = true;
        if (!thread || is_name(thread, entry->stack.comm))
            profile_copy_entry(part, whole, entry);
    }
    if (profile_entry_count(part) == 0)
        return fail_to_match(whole, process, has_process ? thread : NULL, error);
    if (lacks_pids && process && !process[strspn(process, "0123456789")])
        warnings_add(&report->warnings, "samples whose pid is unknown are left out: give the process's name");
    profile_free(report->profile);
    report->profile = MOVE(part);
    return 0;
}
