#include "cli/diff/pairing.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/client/run_object.h"

#define COMMANDS_LISTED_MAX 3

/* A side's runs by command. A pairing takes the runs of those that it compares. */
struct commands {
    struct selection *items;
    size_t count;
};

static const char *digest_of(json_object *run)
{
    return run_command_text(run, "digest") ?: "";
}

char *selection_name(const struct selection *selection)
{
    json_object *run = selection->runs[0];
    if (!*digest_of(run))
        return must_strdup("an unknown command");
    return must_format("%.64s (%.16s)", run_command_text(run, "program") ?: "", digest_of(run));
}

static struct selection *find_command(const struct commands *commands, const char *digest)
{
    for (size_t i = 0; i < commands->count; i++)
        if (commands->items[i].runs && text_equal(digest_of(commands->items[i].runs[0]), digest))
            return &commands->items[i];
    return NULL;
}

static struct commands commands_of(const struct reply *reply)
{
    struct commands commands = { 0 };
    for (size_t i = 0; i < reply->count; i++) {
        json_object *run = reply->runs[i].object;
        struct selection *selection = find_command(&commands, digest_of(run));
        if (!selection)
            *(selection = ARRAY_APPEND(commands.items, commands.count)) = (struct selection){ 0 };
        *ARRAY_APPEND(selection->runs, selection->count) = run;
    }
    return commands;
}

static void pair(struct comparison *comparison, struct selection *before, struct selection *after)
{
    *ARRAY_APPEND(comparison->pairings, comparison->pairing_count) =
        (struct pairing){ .sides = { *before, *after } };
    *before = *after = (struct selection){ 0 };
}

/* Those that no pairing has taken. */
static char *list_commands(const struct commands *commands)
{
    struct buffer list = { 0 };
    size_t count = 0;
    for (size_t i = 0; i < commands->count; i++) {
        AUTO_FREE char *name = commands->items[i].runs ? selection_name(&commands->items[i]) : NULL;
        if (name && count++ < COMMANDS_LISTED_MAX)
            buffer_add_format(&list, "%s%s", count > 1 ? ", " : "", name);
    }
    if (count > COMMANDS_LISTED_MAX)
        buffer_add_format(&list, " and %zu more", count - COMMANDS_LISTED_MAX);
    return count > 0 ? buffer_take(&list) : NULL;
}

static int pair_only_commands(struct comparison *comparison, struct commands *sides, struct error *error)
{
    AUTO_FREE char *before = list_commands(&sides[BEFORE]), *after = list_commands(&sides[AFTER]);
    if (sides[BEFORE].count != 1 || sides[AFTER].count != 1)
        return FAIL(error, -ENOENT,
                    "the sides have no command in common: run the same in both, or narrow each to one with "
                    "--limit or --since. %.64s ran %s; %.64s ran %s",
                    comparison->sides[BEFORE].typed, before, comparison->sides[AFTER].typed, after);
    if (!text_equal(before, after))
        warnings_add(&comparison->notes, "the sides have no command in common, so %s is compared with %s",
                     before, after);
    pair(comparison, sides[BEFORE].items, sides[AFTER].items);
    return 0;
}

static void note_left_out(struct comparison *comparison, const struct side *side,
                          const struct commands *commands)
{
    AUTO_FREE char *list = list_commands(commands);
    if (list)
        warnings_add(&comparison->notes, "left out of %.64s, as the other side did not run the same: %s",
                     side->typed, list);

    /* It may have been the latest run of any command. */
    const struct selection *unknown = find_command(commands, "");
    for (size_t i = 0; unknown && i < unknown->count; i++)
        if (text_equal(run_text(unknown->runs[i], "state"), "refused"))
            for (size_t j = 0; j < comparison->pairing_count; j++)
                warnings_add(&comparison->pairings[j].flaws, "%.128s was not counted: %s",
                             run_text(unknown->runs[i], "name"), run_text(unknown->runs[i], "error"));
}

int pairings_make(struct comparison *comparison, struct error *error)
{
    struct commands sides[SIDE_COUNT] = { commands_of(&comparison->sides[BEFORE].reply),
                                          commands_of(&comparison->sides[AFTER].reply) };
    for (size_t i = 0; i < sides[BEFORE].count; i++) {
        const char *digest = digest_of(sides[BEFORE].items[i].runs[0]);
        struct selection *after = *digest ? find_command(&sides[AFTER], digest) : NULL;
        if (after)
            pair(comparison, &sides[BEFORE].items[i], after);
    }
    int r = comparison->pairing_count > 0 ? 0 : pair_only_commands(comparison, sides, error);

    for (size_t side = 0; side < SIDE_COUNT; side++) {
        note_left_out(comparison, &comparison->sides[side], &sides[side]);
        for (size_t i = 0; i < sides[side].count; i++)
            free(sides[side].items[i].runs);
        free(sides[side].items);
    }
    return r;
}
