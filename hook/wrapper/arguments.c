#include "wrapper/arguments.h"

#include "lib/base/macros.h"
#include "lib/base/text.h"

/* Before the verb. */
static const char *const flags_with_value[] = { "cgroup-manager", "criu", "log",     "log-format",
                                                "log-level",      "root", "rootless" };
static const char *const making_verbs[] = { "create", "restore", "run" };

static bool is_among(const char *word, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_equal(word, words[i]))
            return true;
    return false;
}

/* runc takes one dash or two before any flag. NULL for what is no flag. */
static const char *flag_name(const char *word)
{
    return text_after(word, "--") ?: text_after(word, "-");
}

const char *arguments_bundle(char *const *argv)
{
    char *const *word = argv + 1;
    for (const char *flag; *word && (flag = flag_name(*word)); word++)
        if (is_among(flag, flags_with_value, ARRAY_SIZE(flags_with_value)) && word[1])
            word++;
    if (!*word || !is_among(*word, making_verbs, ARRAY_SIZE(making_verbs)))
        return NULL;

    const char *bundle = "";
    for (word++; *word && !text_equal(*word, "--"); word++) {
        const char *flag = flag_name(*word);
        if (!flag)
            continue;
        if (text_equal(flag, "help") || text_equal(flag, "h"))
            return NULL;
        if (text_equal(flag, "bundle") || text_equal(flag, "b"))
            bundle = word[1] ? *++word : bundle;
        else /* the last form is crun's */
            bundle = text_after(flag, "bundle=") ?: text_after(flag, "b=") ?: text_after(*word, "-b") ?: bundle;
    }
    return *bundle ? bundle : ".";
}
