#include "daemon/system/engine_choice.h"

#include "counters/common/machine.h"
#include "daemon/system/inherited.h"
#include "events/event_list.h"
#include "lib/base/log.h"
#include "lib/kernel/descriptors.h"

#include <bpf/bpf.h>

static struct fdstore_name name_of_part(unsigned layout, size_t part)
{
    struct fdstore_name name;
    snprintf(name.text, sizeof name.text, "bpf%c-%c", (char)('0' + layout), (char)('a' + part));
    return name;
}

static size_t count_default_events(const struct settings *settings)
{
    AUTO_EVENT_LIST struct event_list events = { 0 };
    struct warnings warnings = { 0 };
    struct machine machine = { .has_pmu = true };
    event_list_parse(settings->events ?: machine_default_events(&machine), &events, &warnings);
    warnings_release(&warnings);

    size_t count = 0;
    for (size_t i = 0; i < events.count; i++) {
        size_t first = i;
        while (first > 0 && events.groups[i] != 0 && events.groups[first - 1] == events.groups[i])
            first--;
        count += machine_try(events.events[i], first < i ? events.events[first] : NULL) == 0;
    }
    return MAX(count, 1);
}

static size_t parts_of(unsigned layout)
{
    return layout == 1 ? LAYOUT_1_PARTS : layout ? PROGRAM_PARTS : 0;
}

/* Parts that are not taken are removed from the store like any other leftovers. */
static struct program take_inherited(unsigned layout)
{
    for (size_t i = 0; i < parts_of(layout); i++)
        if (inherited_find(name_of_part(layout, i).text) < 0)
            return (struct program){ 0 };
    struct program program = { .layout = layout, .is_inherited = true };
    for (size_t i = 0; i < PROGRAM_PARTS; i++)
        program.fds[i] = inherited_take(name_of_part(layout, i).text);
    return program;
}

static bool can_go_on(const struct program *program, uint32_t capacity, bool is_shared)
{
    char label[SHARED_LABEL_SIZE];
    return program->layout == LAYOUT_VERSION && program_map_size(program, PART_WATCHED) >= capacity &&
           bpf_map_lookup_elem(program->fds[PART_LABEL], &(uint32_t){ 0 }, label) == 0 &&
           is_shared == (*label != 0);
}

int engine_choose(const struct settings *settings, struct engine_choice *ret, struct error *error)
{
    size_t budget = budget_of_process().limit, needed = 0;
    if (settings->engine == ENGINE_AUTO)
        needed = settings->max_containers *
                 (RUN_OWN_DESCRIPTORS + possible_cpus() * count_default_events(settings));
    *ret = (struct engine_choice){ .is_shared = settings->engine == ENGINE_SHARED || needed > budget };
    for (unsigned layout = LAYOUT_VERSION; layout > 0 && !ret->earlier.layout; layout--)
        ret->earlier = take_inherited(layout);

    uint32_t capacity = (uint32_t)settings->max_containers;
    if (can_go_on(&ret->earlier, capacity, ret->is_shared)) {
        ret->program = ret->earlier;
        ret->earlier.layout = 0;
        return 0;
    }
    int r = program_load(capacity, &ret->program, error);
    if (r == 0)
        return 0;

    if (ret->is_shared)
        error_prefix(error, "the shared engine cannot run");
    if (settings->engine == ENGINE_SHARED)
        return r;
    if (ret->is_shared)
        log_warning("%s. The cgroup engine counts instead; for max-containers it would need %zu descriptors, "
                    "and has %zu",
                    error->text, needed, budget);
    else
        log_warning("some numbers stay unknown without BPF: %s", error->text);
    ret->is_shared = false;
    return 0;
}

/* All old parts go before a new one comes: a mix of both would pass for a program, and count nothing. */
void engine_store_program(struct fdstore *store, const struct program *program, const struct program *earlier)
{
    if (program->is_inherited) {
        fdstore_note_kept(store, PROGRAM_PARTS);
        return;
    }
    bool is_clear = true;
    for (unsigned layout = 1; layout <= LAYOUT_VERSION; layout++) {
        for (size_t i = 0; i < parts_of(layout); i++) {
            AUTO_CLOSE int stale = inherited_take(name_of_part(layout, i).text);
            if (stale >= 0 || layout == earlier->layout)
                is_clear = is_clear && fdstore_put_now(store, name_of_part(layout, i).text, -1) == 0;
        }
    }
    for (size_t i = 0; i < parts_of(program->layout) && is_clear; i++)
        fdstore_put_now(store, name_of_part(program->layout, i).text, program->fds[i]);
}
