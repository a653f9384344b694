#include "lib/profile/remedies.h"

#include "lib/base/text.h"
#include "lib/profile/functions.h"
#include "lib/protocol/size_limits.h"

#include <fnmatch.h>

/* For where BPF cannot name a language's functions. The first whose pattern fits the name of one of a
 * process's files. */
static const struct runtime {
    const char *file;
    const char *for_names;
    const char *for_callers; /* of its generated code */
    bool is_interpreter;     /* so names for the file itself would say little */
} runtimes[] = {
    { "libjvm.so",
      "Java's methods have no names: that takes BPF and Java 11, 17, 21 or 25; or from Java 17, add "
      "-XX:+UnlockDiagnosticVMOptions "
      "-XX:+DumpPerfMapAtExit, or run `jcmd PID Compiler.perfmap` in the container during the profile",
      "Java's compiled code hides its callers: add -XX:+PreserveFramePointer", false },
    { "@(node|nodejs|libnode.so*)", "JavaScript functions have no names: run node with --perf-basic-prof",
      NULL, false },
    { "?(lib)python3.@(1[2-9]|[2-9][0-9])*", "Python's functions have no names: `python -X perf` adds them",
      "with -X perf a stack ends at its innermost Python function: leave that out for the callers in C",
      true },
    { "?(lib)python[23]*",
      "Python's functions have no names: that takes Python 3.9 and BPF, or Python 3.12 and `python -X perf`",
      NULL, true },
};

static const struct runtime *runtime_of_file(const char *file)
{
    for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
        if (fnmatch(runtimes[i].file, file_short_name(file), FNM_EXTMATCH) == 0)
            return &runtimes[i];
    return NULL;
}

/* A stack that is cut in generated code has no frame of the runtime, so the process's others tell. */
static const struct runtime *runtime_of_process(const struct profile *profile, const char *process)
{
    const struct runtime *found = NULL;
    const char *last_file = NULL; /* texts are interned */
    for (size_t i = 0; i < profile_entry_count(profile) && !found; i++) {
        const struct profile_stack *stack = &profile_entry_at(profile, i)->stack;
        for (size_t j = 0; stack->process == process && j < stack->depth && !found; j++) {
            const char *file = profile_frame_at(profile, stack->frames[j])->file;
            if (file != last_file)
                found = runtime_of_file(last_file = file);
        }
    }
    return found ?: runtime_of_file(process && text_equal(process, "java") ? "libjvm.so" : process ?: "");
}

static bool has_language_frames(const struct profile *profile, const char *process)
{
    for (size_t i = 0; i < profile_entry_count(profile); i++) {
        const struct profile_stack *stack = &profile_entry_at(profile, i)->stack;
        for (size_t j = 0; stack->process == process && j < stack->depth; j++)
            if (language_of_frame_file(profile_frame_at(profile, stack->frames[j])->file) != LANGUAGE_NONE)
                return true;
    }
    return false;
}

/* A warning then says why, and symbols in the file would not have helped. */
static bool is_unread(const struct profile_report *report, const char *file)
{
    for (size_t i = 0; i < report->warnings.count; i++)
        if (text_after(text_after(report->warnings.texts[i], file) ?: "", " has no names") ||
            text_after(report->warnings.texts[i], "no more of its files are read"))
            return true;
    return false;
}

void remedy_unnamed(const struct profile_report *report, const struct profile_entry *entry, const char *file,
                    struct warnings *hints)
{
    bool is_generated = text_equal(file, "[jit]");
    const struct runtime *runtime =
        is_generated ? runtime_of_process(report->profile, entry->stack.process) : runtime_of_file(file);

    if (text_equal(file, PROFILE_KERNEL_FILE))
        warnings_add(hints, "the kernel's frames lack names: the collector needs the addresses in "
                            "/proc/kallsyms, which kernel.kptr_restrict=2 hides");
    else if (language_of_frame_file(file) != LANGUAGE_NONE)
        warnings_add(hints,
                     "unnamed frames in %s are of code that was gone or replaced before it could be read",
                     file);
    else if (runtime && has_language_frames(report->profile, entry->stack.process))
        return; /* what remains is its start, and its own threads */
    else if (runtime && (is_generated || runtime->is_interpreter))
        warnings_add(hints, "%s", runtime->for_names);
    else if (is_generated)
        warnings_add(hints, "generated code has the most unnamed frames: see whether its runtime can write "
                            "/tmp/perf-PID.map");
    else if (file[0] == '/' && !is_unread(report, file))
        warnings_add(hints,
                     "%.300s has the most unnamed frames: leave it unstripped, or put its debug symbols in "
                     "the image",
                     file);
}

void remedy_cut(const struct profile_report *report, const struct profile_entry *entry, const char *file,
                struct warnings *hints)
{
    enum cut_cause cause = entry->stack.cut_cause;
    const struct runtime *runtime = cause == CUT_BY_RULES && text_equal(file, "[jit]")
                                        ? runtime_of_process(report->profile, entry->stack.process)
                                        : NULL;
    if (cause == CUT_BY_SIZE && report->stack_size < STACK_SIZE_MAX)
        warnings_add(
            hints,
            "cut stacks are deeper than a sample's copy: raise the collector's stack-size, to at most %zuKiB",
            STACK_SIZE_MAX / KIB);
    else if (cause == CUT_BY_SIZE)
        warnings_add(
            hints, "cut stacks are deeper than the most that a sample can copy: SELF is right all the same");
    else if (runtime && runtime->for_callers && !has_language_frames(report->profile, entry->stack.process))
        warnings_add(hints, "%s", runtime->for_callers);
    else if (cause == CUT_BY_RULES && file[0] == '/')
        warnings_add(hints,
                     "most cut stacks end in %.300s, in code with neither unwind tables nor frame pointers: "
                     "build it with -fasynchronous-unwind-tables",
                     file);
}
