#include "storage/profile_search.h"

#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/model/lookup.h"
#include "storage/profile_folder.h"

static int find_run(const struct profile_folder *folder, const struct profile_query *query,
                    const struct run_record **ret, struct error *error)
{
    AUTO_LOOKUP struct lookup lookup = lookup_start(query->container, query->caller);
    for (size_t i = 0; i < folder->count; i++) {
        const struct run_record *run = &folder->profiles[i]->run;
        if (query->started == 0 || (run->started / MICROSECOND == query->started &&
                                    text_equal(run->container->id, query->container)))
            lookup_offer(&lookup, *run, i);
    }
    if (lookup.count == 0)
        return FAIL(error, -ENOENT, "no profile of a container '%.256s' is stored", query->container);

    const struct lookup_match *match;
    int r = lookup_choose(&lookup, &match, error);
    if (r == 0)
        *ret = &folder->profiles[match->key]->run;
    return r;
}

static bool is_wanted(const struct run_record *stored, const struct profile_query *query,
                      const struct run_record *run)
{
    const struct container *container = stored->container;
    if (run)
        return stored_runs_are_same(stored, run);
    return caller_sees(query->caller, container->uid) &&
           naming_is_image(container->image, container->image_id, query->image);
}

static bool is_in_time(const struct stored_profile *profile, const struct profile_query *query)
{
    return (query->from == 0 && (query->until ?: UINT64_MAX) == UINT64_MAX) ||
           (!profile->has_slices && profile->until > query->from && profile->from < query->until);
}

/*
 * A run has several profiles if the collector was restarted while it ran. Its latest, which comes first,
 * decides for all. `chosen` has the runs' starts.
 */
static bool choose(struct table *chosen, const struct run_record *stored, const struct profile_query *query)
{
    uint64_t start = stored->started / MICROSECOND;
    if (table_get_number(chosen, start))
        return true;
    if (query->limit > 0 && chosen->count >= query->limit)
        return false;
    table_put_number(chosen, start, chosen);
    return true;
}

static int explain_absence(const struct profile_folder *folder, const struct profile_query *query,
                           struct error *error)
{
    for (size_t i = folder->loss_count; i-- > 0 && folder->loss_count - i <= REMEMBERED_LOSSES;) {
        const struct profile_loss *loss = &folder->losses[i % REMEMBERED_LOSSES];
        const struct container *container = loss->run.container;
        if (query->image ? is_wanted(&loss->run, query, NULL)
                         : loss->run.started / MICROSECOND == query->started &&
                               text_equal(container->id, query->container))
            return FAIL(error, -ENODATA, "the profile of %.256s is lost: %s", container->name, loss->cause);
    }
    return FAIL(error, -ENOENT, "no profile of '%.256s' is stored", query->image ?: query->container);
}

static int choose_profiles(struct profile_folder *folder, const struct profile_query *query,
                           struct profile_findings *findings)
{
    const struct run_record *run = NULL;
    int r = profile_folder_load(folder, &findings->error);
    if (r == 0 && query->container)
        r = find_run(folder, query, &run, &findings->error);
    if (r < 0)
        return r == -ENOENT ? explain_absence(folder, query, &findings->error) : r;

    struct table chosen = { 0 };
    for (size_t i = 0; i < query->running_count; i++)
        table_put_number(&chosen, query->running[i], &chosen);

    uint64_t bytes = 0;
    for (size_t i = folder->count; i-- > 0;) {
        const struct stored_profile *profile = folder->profiles[i];
        if (profile->is_open || !is_in_time(profile, query) || !is_wanted(&profile->run, query, run) ||
            !choose(&chosen, &profile->run, query))
            continue;

        bytes += profile->size;
        if (findings->unread_count < FOUND_PROFILES_MAX && bytes <= FOUND_BYTES_MAX)
            *ARRAY_APPEND(findings->unread, findings->unread_count) = profile->number;
        else
            findings->left_out++;
    }
    table_release(&chosen, NULL);
    return 0;
}

static int read_page(const struct profile_folder *folder, const struct profile_query *query,
                     struct profile_findings *findings)
{
    for (uint64_t bytes = 0; findings->unread_count > 0 && bytes < PROFILE_PAGE_BYTES;) {
        const struct stored_profile *profile =
            profile_folder_find(folder, findings->unread[--findings->unread_count]);
        struct profile_part *part;
        if (profile && profile_folder_read(folder, profile, &part, &findings->error) == 0) {
            *ARRAY_APPEND(findings->parts, findings->count) = part;
            findings->has_read_any = true;
            bytes += profile->size;
        } else {
            findings->left_out++;
        }
    }
    if (findings->has_read_any)
        return 0;
    if (findings->left_out > 0 && findings->error.text[0])
        return -EBADMSG;
    return explain_absence(folder, query, &findings->error);
}

void profile_folder_search(struct profile_folder *folder, const struct profile_query *query,
                           struct profile_findings *findings)
{
    int r = findings->unread_count > 0 ? 0 : choose_profiles(folder, query, findings);
    findings->failure = r ?: read_page(folder, query, findings);
}

void profile_findings_drop_page(struct profile_findings *findings)
{
    while (findings->count > 0)
        profile_part_unref(findings->parts[--findings->count]);
    free(MOVE(findings->parts));
}

void profile_findings_release(struct profile_findings *findings)
{
    profile_findings_drop_page(findings);
    free(findings->unread);
}
