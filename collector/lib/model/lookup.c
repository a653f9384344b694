#include "lib/model/lookup.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"

struct lookup lookup_start(const char *typed, struct caller caller)
{
    const char *number = text_after(typed, OWNER_PREFIX) ?: "";
    size_t digits = strspn(number, "0123456789");
    uint64_t owner = strtoull(number, NULL, 10);
    if (digits == 0 || number[digits] != ':' || owner > UINT32_MAX || !caller_sees(caller, (uid_t)owner))
        return (struct lookup){ .typed = typed, .caller = caller };
    return (struct lookup){ .typed = number + digits + 1, .caller = { .uid = (uid_t)owner } };
}

static void drop_matches(struct lookup *lookup)
{
    while (lookup->count > 0)
        container_unref(lookup->matches[--lookup->count].record.container);
    free(MOVE(lookup->matches));
}

void lookup_release(struct lookup *lookup)
{
    drop_matches(lookup);
    while (lookup->claimant_count > 0)
        container_unref(lookup->claimants[--lookup->claimant_count]);
    free(MOVE(lookup->claimants));
}

/* A few letters start some id on any busy host, so they lay no claim to a name. */
static void note_claim(struct lookup *lookup, struct container *container, enum name_match kind)
{
    if (container->uid == lookup->caller.uid ||
        (kind == MATCH_PREFIX && strlen(lookup->typed) < SHORT_ID_DIGITS))
        return;
    for (size_t i = 0; i < lookup->claimant_count; i++)
        if (lookup->claimants[i]->uid == container->uid)
            return;
    *ARRAY_APPEND(lookup->claimants, lookup->claimant_count) = container_ref(container);
}

void lookup_offer(struct lookup *lookup, struct run_record record, uint64_t key)
{
    struct container *container = record.container;
    enum name_match kind = container_match(container, lookup->typed);
    unsigned rank = naming_rank(kind, container->uid == lookup->caller.uid);
    if (kind == MATCH_NONE || !caller_sees(lookup->caller, container->uid))
        return;
    note_claim(lookup, container, kind);
    if (lookup->count > 0 && rank > lookup->rank)
        return;

    if (rank < lookup->rank)
        drop_matches(lookup);
    lookup->kind = kind;
    lookup->rank = rank;
    *ARRAY_APPEND(lookup->matches, lookup->count) = (struct lookup_match){ run_record_ref(record), key };
}

static int fail_ambiguous(const struct lookup *lookup, bool only_running, struct error *error)
{
    AUTO_BUFFER struct buffer list = { 0 };
    size_t count = 0;
    for (size_t i = 0; i < lookup->count; i++) {
        const struct run_record *record = &lookup->matches[i].record;
        const struct container *container = record->container;
        if ((only_running && record->state != RUN_RUNNING) || count++ >= LOOKUP_LISTED_MAX)
            continue;
        buffer_add_text(&list, count > 1 ? ", " : "");
        if (container->pod_name)
            buffer_add_format(&list, "%.12s (%.84s)", container->id, container_full_name(container).text);
        else
            buffer_add_format(&list, "%.64s (%.32s)", container->id, container->name);
    }
    if (lookup->may_lack_matches)
        buffer_add_text(&list, " and perhaps more");
    else if (count > LOOKUP_LISTED_MAX)
        buffer_add_format(&list, " and %zu more", count - LOOKUP_LISTED_MAX);
    return FAIL(error, -ENOTUNIQ,
                "'%.64s' matches several containers; give a whole id or a name of its own: %s", lookup->typed,
                list.data);
}

bool lookup_is_contested(const struct lookup *lookup)
{
    return lookup->claimant_count > 1 && !naming_rank_is_own(lookup->rank);
}

static int fail_contested(const struct lookup *lookup, struct error *error)
{
    AUTO_BUFFER struct buffer list = { 0 };
    for (size_t i = 0; i < MIN(lookup->claimant_count, LOOKUP_LISTED_MAX); i++) {
        const struct container *container = lookup->claimants[i];
        buffer_add_format(&list, "%s" OWNER_PREFIX "%u:%.64s (%.32s)", i > 0 ? ", " : "", container->uid,
                          container->id, container->name);
    }
    if (lookup->claimant_count > LOOKUP_LISTED_MAX)
        buffer_add_format(&list, " and %zu more", lookup->claimant_count - LOOKUP_LISTED_MAX);
    return FAIL(error, -ENOTUNIQ, "'%.64s' matches containers of several users; give one of these: %s",
                lookup->typed, list.data);
}

/* Stored runs have no serial. */
static bool is_later(const struct run_record *a, const struct run_record *b)
{
    return a->serial != b->serial ? a->serial > b->serial : a->steady_started >= b->steady_started;
}

int lookup_choose(const struct lookup *lookup, const struct lookup_match **ret, struct error *error)
{
    const struct lookup_match *latest = lookup->matches, *running = NULL;
    size_t running_count = 0;
    if (lookup_is_contested(lookup))
        return fail_contested(lookup, error);

    for (size_t i = 0; i < lookup->count; i++) {
        const struct lookup_match *match = &lookup->matches[i];
        if (lookup->kind == MATCH_PREFIX &&
            (lookup->may_lack_matches || match->record.container->uid != latest->record.container->uid ||
             !text_equal(match->record.container->id, latest->record.container->id)))
            return fail_ambiguous(lookup, false, error);
        if (is_later(&match->record, &latest->record))
            latest = match;
        if (match->record.state == RUN_RUNNING) {
            running = match;
            running_count++;
        }
    }
    if (running_count > 1)
        return fail_ambiguous(lookup, true, error);
    *ret = running ?: latest;
    return 0;
}
