#include "registry/lookup.h"

#include "lib/base/text.h"
#include "lib/model/lookup.h"
#include "lib/text/near_matches.h"

#define COMPARED_PAIRS_MAX 1000000 /* of letters, in search of a near name: about one slice of the loop */

bool run_answers_to(const struct run *run, const char *text)
{
    return container_match(run->container, text) != MATCH_NONE;
}

static void consider_names(const struct registry *registry, struct caller caller, bool running,
                           struct near_matches *nearest, size_t *pairs)
{
    for (const struct run *run = NULL; *pairs < COMPARED_PAIRS_MAX && (run = registry_next(registry, run));) {
        if ((run->state == RUN_RUNNING) != running || !caller_sees(caller, run->container->uid))
            continue;
        /* With as many parts as were typed. */
        const struct container *container = run->container;
        const char *slash = strchr(nearest->word, '/');
        struct full_name name =
            naming_full(slash != strrchr(nearest->word, '/') ? container->pod_namespace : NULL,
                        slash ? container->pod_name : NULL, container->name);
        *pairs += strlen(nearest->word) * strlen(name.text);
        near_matches_consider(nearest, name.text);
    }
}

static int fail_unknown(const struct registry *registry, const char *text, struct caller caller,
                        struct error *error)
{
    for (const struct run *run = NULL; (run = registry_next(registry, run));) {
        const struct container *container = run->container;
        if (container->pod_name && caller_sees(caller, container->uid) &&
            (text_equal(text, container->pod_name) ||
             text_equal(text, naming_full(NULL, container->pod_namespace, container->pod_name).text)))
            return FAIL(error, -ENOENT, "'%.256s' is a pod; name one of its containers, such as '%s'", text,
                        container_full_name(container).text);
    }

    struct near_matches nearest = { .word = text };
    size_t pairs = 0;
    consider_names(registry, caller, true, &nearest, &pairs);
    consider_names(registry, caller, false, &nearest, &pairs);

    if (nearest.count > 0)
        return FAIL(error, -ENOENT, "there is no container '%.256s'%s; did you mean '%s'?", text,
                    naming_scope(caller), nearest.names[0]);
    return FAIL(error, -ENOENT, "there is no container '%.256s'%s; `ociperf ls --all` lists them", text,
                naming_scope(caller));
}

int registry_lookup(const struct registry *registry, const char *text, struct caller caller, struct run **ret,
                    struct error *error)
{
    AUTO_LOOKUP struct lookup lookup = lookup_start(text, caller);
    for (const struct run *run = NULL; (run = registry_next(registry, run));)
        lookup_offer(&lookup, run_record_of(run), run->serial);
    if (lookup.count == 0)
        return fail_unknown(registry, text, caller, error);

    const struct lookup_match *match;
    int r = lookup_choose(&lookup, &match, error);
    if (r == 0)
        *ret = registry_find_serial(registry, match->key);
    return r;
}
