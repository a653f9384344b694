#include "events/event_names.h"

#include "events/generic_events.h"
#include "events/tracepoints.h"
#include "events/vendor_events.h"
#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

/* On many models it counts a slower clock. The kernel knows how each counts at the nominal frequency. */
#define ARCHITECTURAL_REFERENCE_CYCLES 0x013c

#define UNCORE_ADVICE                                                                                        \
    "counts for a whole socket or device, so it cannot be counted for a container; use 'perf stat -a'"

/* `pmu` is NULL for an event that all CPUs have. */
static void add_encoding(struct resolved_event *event, const struct pmus *pmus, const struct pmu *pmu,
                         uint32_t type, const uint64_t config[3])
{
    bool some_cpus = pmu && pmu->has_cpus && pmus->core_count > 1;
    event->encodings[event->count++] =
        (struct encoding){ type, { config[0], config[1], config[2] }, some_cpus ? &pmu->cpus : NULL };
}

static void add_plain(struct resolved_event *event, enum event_kind kind, uint32_t type, uint64_t config)
{
    event->kind = kind;
    add_encoding(event, NULL, NULL, type, (uint64_t[3]){ config });
}

/*
 * Intel's hybrid PMUs are chosen by a type in the upper half. Arm's refuse that before Linux 6.6, and need
 * none: the kernel takes the one that has the event's CPU.
 */
static void add_generic_on(struct resolved_event *event, const struct pmus *pmus, const struct pmu *pmu,
                           const struct generic_event *generic)
{
    uint64_t chooser = text_after(pmu->name, "cpu_") ? (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT : 0;
    add_encoding(event, pmus, pmu, generic->type, (uint64_t[3]){ generic->config | chooser });
}

static void resolve_generic(struct event_catalog *catalog, const struct generic_event *generic,
                            struct resolved_event *event)
{
    stpcpy(event->name, generic->name);
    if (generic->type == PERF_TYPE_SOFTWARE) {
        add_plain(event, EVENT_SOFTWARE, generic->type, generic->config);
        return;
    }
    const struct pmus *pmus = event_catalog_pmus(catalog);
    event->kind = generic->type == PERF_TYPE_HARDWARE ? EVENT_HARDWARE : EVENT_CACHE;
    for (size_t i = 0; i < pmus->core_count; i++)
        add_generic_on(event, pmus, pmus->cores[i], generic);
    if (event->count == 0)
        add_plain(event, event->kind, generic->type, generic->config);
}

static void resolve_raw(const struct pmus *pmus, uint64_t config, struct resolved_event *event)
{
    event->kind = EVENT_RAW;
    if (pmus->core_count <= 1)
        add_plain(event, EVENT_RAW, PERF_TYPE_RAW, config);
    else
        for (size_t i = 0; i < pmus->core_count; i++)
            add_encoding(event, pmus, pmus->cores[i], pmus->cores[i]->type, (uint64_t[3]){ config });
}

static int add_terms(const struct pmus *pmus, struct pmu *pmu, const char *text, struct resolved_event *event,
                     struct error *error)
{
    if (pmu->role == PMU_UNCORE)
        return FAIL(error, -EXDEV, "%s is an uncore PMU: it " UNCORE_ADVICE, pmu->name);
    if (pmu->role == PMU_INTERNAL)
        return FAIL(
            error, -EINVAL,
            "the PMU %s takes no terms here: name an event, such as page-faults or sched:sched_switch",
            pmu->name);
    event->kind = pmu->role == PMU_CORE ? EVENT_PMU : pmu->role == PMU_KERNEL ? EVENT_SOFTWARE : EVENT_OTHER;
    pmu_describe(pmu);

    struct generic_event generic;
    if (pmu->role == PMU_CORE && !pmu_files_find(&pmu->aliases, text) && generic_event_find(text, &generic) &&
        generic.type != PERF_TYPE_SOFTWARE) {
        add_generic_on(event, pmus, pmu, &generic);
        return 0;
    }

    struct pmu_terms terms;
    int r = pmu_terms_parse(pmu, text, &terms, error);
    if (r < 0)
        return r;
    stpcpy(event->label, terms.label);
    add_encoding(event, pmus, pmu, pmu->type, terms.config);
    return 0;
}

static int explain_unknown_pmu(const struct pmus *pmus, const char *name, struct error *error)
{
    if (strcasecmp(name, "cpu") == 0 && pmus->core_count == 0)
        return FAIL(error, -ENOENT, "this machine has no hardware counters");
    if (strcasecmp(name, "cpu") == 0)
        return FAIL(error, -ENOENT, "this machine has no PMU cpu: its processor has %s%s%s",
                    pmus->cores[0]->name, pmus->core_count > 1 ? " and " : "",
                    pmus->core_count > 1 ? pmus->cores[1]->name : "");

    struct near_matches nearest = { .word = name };
    for (size_t i = 0; i < pmus->count; i++) {
        /* perf takes "imc" and "uncore_imc" for all of uncore_imc_0, uncore_imc_1 and so on. */
        const char *full = pmus->items[i].name;
        const char *rest = text_after(full, name) ?: text_after(text_after(full, "uncore_") ?: full, name);
        if (pmus->items[i].role == PMU_UNCORE && rest && (!*rest || *rest == '_'))
            return FAIL(error, -EXDEV, "%s is an uncore PMU: it " UNCORE_ADVICE, name);
        near_matches_consider(&nearest, full);
    }
    if (nearest.count > 0)
        return FAIL(error, -ENOENT, "this machine has no PMU %s; did you mean '%s'?", name, nearest.names[0]);
    return FAIL(error, -ENOENT, "this machine has no PMU %s; 'ociperf events' lists what it has", name);
}

static int resolve_terms(const struct pmus *pmus, struct resolved_event *event, struct error *error)
{
    char *end = event->name;
    for (const char *at = event->name; *at; at++)
        if (!strchr(" \t\r\n", *at))
            *end++ = (char)(*at == ';' ? ',' : *at);
    *end = '\0';

    AUTO_FREE char *copy = must_strdup(event->name);
    char *rest = copy;
    const char *name = strsep(&rest, "/");
    const char *terms = strsep(&rest, "/");
    if (!*name || !rest || *rest)
        return FAIL(error, -EINVAL, "write a PMU's event as pmu/term=value,term=value/ or pmu/name/");
    struct pmu *pmu = pmus_find(pmus, name);
    return pmu ? add_terms(pmus, pmu, terms, event, error) : explain_unknown_pmu(pmus, name, error);
}

static bool has_alias(struct pmu *pmu, const char *name)
{
    pmu_describe(pmu);
    return pmu_files_find(&pmu->aliases, name) != NULL;
}

/* An uncore alias is found only with its PMU: a server has hundreds of those to read. */
static bool takes_bare_names(const struct pmu *pmu)
{
    return pmu->role != PMU_UNCORE && pmu->role != PMU_INTERNAL;
}

/* This and the next two leave the event without encodings if they do not know the name. */
static int resolve_alias(const struct pmus *pmus, struct resolved_event *event, struct error *error)
{
    int r = 0;
    for (size_t i = 0; i < pmus->core_count && r == 0; i++)
        if (has_alias(pmus->cores[i], event->name))
            r = add_terms(pmus, pmus->cores[i], event->name, event, error);
    for (size_t i = 0; i < pmus->count && r == 0 && event->count == 0; i++)
        if (takes_bare_names(&pmus->items[i]) && has_alias(&pmus->items[i], event->name))
            r = add_terms(pmus, &pmus->items[i], event->name, event, error);
    return r;
}

static int resolve_tracepoint(const char *folder, struct resolved_event *event, struct error *error)
{
    uint64_t id = 0;
    int r = tracepoint_id(folder, event->name, &id);
    if (r == 0)
        add_plain(event, EVENT_TRACEPOINT, PERF_TYPE_TRACEPOINT, id);
    return r == 0 || r == -ENOENT ? 0 : FAIL(error, r, "cannot read its number in %s: %m", folder);
}

/* `pmu` is NULL unless the processor has several kinds of core. */
static void add_vendor(struct resolved_event *event, const struct pmus *pmus, const struct pmu *pmu,
                       const struct vendor_encoding *found)
{
    struct generic_event generic;
    if (!found->is_architectural || found->config[0] != ARCHITECTURAL_REFERENCE_CYCLES)
        add_encoding(event, pmus, pmu, pmu ? pmu->type : found->type, found->config);
    else if (generic_event_find("ref-cycles", &generic) && pmu)
        add_generic_on(event, pmus, pmu, &generic);
    else
        add_encoding(event, pmus, NULL, generic.type, (uint64_t[3]){ generic.config });
}

static int resolve_vendor(const struct pmus *pmus, struct resolved_event *event, struct error *error)
{
    struct vendor_encoding found[CORE_KINDS_MAX + 1];
    int count = vendor_event_encode(event->name, found, pmus->core_count > 1 ? ARRAY_SIZE(found) : 1, error);
    if (count == -EXDEV)
        return FAIL(error, count, "it is an uncore event: it " UNCORE_ADVICE);
    if (count < 0)
        return count == -ENOENT ? 0 : count;

    event->kind = EVENT_VENDOR;
    if (pmus->core_count <= 1) {
        add_vendor(event, pmus, NULL, &found[0]);
        return 0;
    }
    for (size_t kind = 0; kind < pmus->core_count; kind++) {
        for (int i = 0; i < count; i++) {
            if (found[i].is_architectural || found[i].type == pmus->cores[kind]->type) {
                add_vendor(event, pmus, pmus->cores[kind], &found[i]);
                break;
            }
        }
    }
    if (event->count == 0)
        return FAIL(error, -ENOTSUP,
                    "libpfm4 does not say which kind of core has it: write it as %s/event=NUMBER/",
                    pmus->cores[0]->name);
    return 0;
}

static void consider_names(const struct pmus *pmus, const char *tracepoints, struct near_matches *nearest)
{
    struct generic_event generic;
    for (size_t cursor = 0; generic_event_next(&cursor, &generic);)
        near_matches_consider(nearest, generic.name);
    for (size_t i = 0; i < pmus->count; i++)
        if (takes_bare_names(&pmus->items[i]))
            name_list_consider(&pmus->items[i].aliases.names, nearest);
    if (tracepoints)
        tracepoints_consider(tracepoints, nearest);
    vendor_events_consider(nearest);
}

static int resolve_by_search(struct event_catalog *catalog, bool suggests, struct resolved_event *event,
                             struct error *error)
{
    const struct pmus *pmus = event_catalog_pmus(catalog);
    const char *colon = strchr(event->name, ':');
    bool like_tracepoint = colon && !strchr(colon + 1, ':');
    AUTO_FREE char *tracepoints = NULL;
    struct error no_tracefs;

    int r = resolve_alias(pmus, event, error);
    if (like_tracepoint && tracepoints_folder(catalog->tracefs_roots, &tracepoints, &no_tracefs) == 0 &&
        r == 0 && event->count == 0)
        r = resolve_tracepoint(tracepoints, event, error);
    if (r < 0 || event->count > 0)
        return r;
    r = resolve_vendor(pmus, event, error);
    /* libpfm4 finds fault with a misspelt mask as it does with a bad value. */
    if (event->count > 0 || (r < 0 && (r != -EINVAL || strchr(event->name, '='))))
        return r;

    struct near_matches nearest = { .word = event->name };
    if (suggests)
        consider_names(pmus, tracepoints, &nearest);
    if (nearest.count > 0 && strcasecmp(nearest.names[0], event->name) != 0)
        return FAIL(error, -ENOENT, "there is no such event; did you mean '%s'?", nearest.names[0]);
    if (r < 0)
        return r;
    if (like_tracepoint && !tracepoints)
        return FAIL(error, -ENOENT, "%s", no_tracefs.text);
    return FAIL(error, -ENOENT, "there is no such event; 'ociperf events' lists this machine's%s",
                vendor_events_load() ? "" : ", and vendors' names need libpfm4, which is not installed");
}

static int check_modifiers(const char *name, struct error *error)
{
    AUTO_FREE char *stem = must_strndup(name, strcspn(name, ":"));
    const char *rest = name + strlen(stem);
    struct generic_event generic;
    uint64_t config;
    if (*rest && (generic_event_find(stem, &generic) || raw_event_parse(stem, &config)))
        return FAIL(error, -EINVAL, NOT_A_MODIFIER, rest);
    return 0;
}

int event_resolve(struct event_catalog *catalog, const char *name, bool suggests, struct resolved_event *ret,
                  struct error *error)
{
    struct generic_event generic;
    uint64_t config;

    *ret = (struct resolved_event){ 0 };
    if (strlen(name) > EVENT_NAME_MAX)
        return FAIL(error, -ENAMETOOLONG, "it is longer than %d bytes", EVENT_NAME_MAX);
    stpcpy(ret->name, name);

    if (generic_event_find(name, &generic))
        resolve_generic(catalog, &generic, ret);
    else if (raw_event_parse(name, &config))
        resolve_raw(event_catalog_pmus(catalog), config, ret);
    else if (strchr(name, '/'))
        return resolve_terms(event_catalog_pmus(catalog), ret, error);
    else
        return check_modifiers(name, error) ?: resolve_by_search(catalog, suggests, ret, error);
    return 0;
}

bool event_reveals_host(const struct resolved_event *resolved)
{
#ifdef __x86_64__
    /* AnyThread: it also counts what the core's other thread does. */
    for (size_t i = 0; i < resolved->count; i++)
        if (resolved->encodings[i].type >= PERF_TYPE_RAW && resolved->encodings[i].config[0] & UINT64_C(1)
                                                                                                   << 21)
            return true;
#endif
    return resolved->kind == EVENT_TRACEPOINT || resolved->kind == EVENT_OTHER;
}

struct event *event_from_resolved(const struct resolved_event *resolved, const char *modifiers)
{
    const char *stem = resolved->label[0] ? resolved->label : resolved->name;
    AUTO_FREE char *name =
        must_format("%s%s%s", stem, *modifiers && !strchr(stem, '/') ? ":" : "", modifiers);
    struct event *event = event_new(name);

    for (size_t i = 0; i < resolved->count; i++)
        event_add_encoding(event, resolved->encodings[i]);
    event->needs_counter = resolved->kind != EVENT_SOFTWARE && resolved->kind != EVENT_TRACEPOINT;
    event->reveals_host = event_reveals_host(resolved);
    event->exclude_user = text_equal(modifiers, "k");
    event->exclude_kernel = text_equal(modifiers, "u");
    return event;
}
