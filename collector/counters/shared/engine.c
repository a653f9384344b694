#include "counters/shared/engine.h"

#include "counters/common/fit.h"
#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/kernel/perf_event.h"

#include <bpf/bpf.h>

void shared_engine_free(struct shared_engine *engine)
{
    while (engine->slot_count > 0)
        event_unref(engine->slots[--engine->slot_count]);
    event_list_release(&engine->lacking);
    free(engine->opened);
    free(engine);
}

DEFINE_AUTO(shared_engine, shared_engine_free)

static bool is_software(const struct event *event, uint64_t config)
{
    struct perf_event_attr attr;
    return event_attr(event, -1, &attr) && attr.type == PERF_TYPE_SOFTWARE && attr.config == config;
}

/* Tracepoints of the scheduler, and switches, may fire after the next task has taken over. */
static bool can_share(const struct event *event)
{
    return !event_is_tracepoint(event) && !is_software(event, PERF_COUNT_SW_CONTEXT_SWITCHES) &&
           !is_software(event, PERF_COUNT_SW_CGROUP_SWITCHES);
}

static bool is_same_event(const struct event *a, const struct event *b)
{
    struct perf_event_attr one, other;
    return a == b || (text_equal(a->name, b->name) && event_attr(a, -1, &one) && event_attr(b, -1, &other) &&
                      one.type == other.type && one.config == other.config && one.config1 == other.config1 &&
                      one.config2 == other.config2);
}

/* A slot, SLOT_SWITCHES or NO_SLOT. */
static int slot_of(const struct shared_engine *engine, const struct event *event)
{
    for (size_t i = 0; i < engine->slot_count; i++)
        if (is_same_event(engine->slots[i], event))
            return (int)i;
    /* The program counts switches itself, which is cheaper than an event. */
    return event_counts_switches(event) ? SLOT_SWITCHES : NO_SLOT;
}

bool shared_engine_lacks(const struct shared_engine *engine, const struct event *event)
{
    for (size_t i = 0; i < engine->lacking.count; i++)
        if (is_same_event(engine->lacking.events[i], event))
            return true;
    return false;
}

event_set shared_engine_covers(const struct shared_engine *engine, const struct group_plan *plan,
                               struct event *const *events, size_t count)
{
    event_set covered = 0;
    for (size_t group = 0; group < plan->count; group++) {
        event_set found = 0, lacking = 0;
        unsigned own_groups = 0;
        for (size_t i = 0; i < count; i++) {
            int slot = event_set_has(plan->groups[group], i) ? slot_of(engine, events[i]) : NO_SLOT;
            found |= (event_set)(slot != NO_SLOT) << i;
            lacking |= (event_set)shared_engine_lacks(engine, events[i]) << i;
            if (slot != NO_SLOT && slot != SLOT_SWITCHES)
                own_groups |= 1U << engine->slot_groups[slot];
        }
        if (group == 0 || (found == (plan->groups[group] & ~lacking) && __builtin_popcount(own_groups) == 1))
            covered |= found;
    }
    return covered;
}

static void choose_slots(struct shared_engine *engine, struct machine *machine,
                         const struct event_list *events)
{
    struct group_plan plan = group_plan_fit(machine, events);
    if (!(program_command(engine->program, -1, COMMAND_FEATURES, 0, 0) & FEATURE_EVENT_TIMES))
        plan.count = 1; /* multiplexing would go unnoticed, so each run opens its own hardware events */
    for (size_t group = 0; group < plan.count; group++) {
        uint8_t number = group == 0 ? 0 : (uint8_t)(engine->slot_count + 1);
        size_t first = engine->slot_count;
        for (size_t i = 0; i < events->count && engine->slot_count < SHARED_EVENTS_MAX; i++) {
            if (!event_set_has(plan.groups[group], i) || !can_share(events->events[i]))
                continue;
            const struct event *leader =
                group > 0 && engine->slot_count > first ? engine->slots[first] : NULL;
            if (machine_try(events->events[i], leader) < 0) {
                engine->lacking.events[engine->lacking.count++] = event_ref(events->events[i]);
            } else {
                engine->slot_groups[engine->slot_count] = number;
                engine->slots[engine->slot_count++] = event_ref(events->events[i]);
            }
        }
    }
}

static uint32_t slot_key(int cpu, size_t slot)
{
    return (uint32_t)((size_t)cpu * SHARED_SLOTS + slot);
}

/* The map holds the events, so their descriptors are closed again. */
static int fill_slots(const struct shared_engine *engine, int cpu, uint32_t *slots, uint32_t *timed_slots)
{
    int fds[SHARED_SLOTS], leader = -1, r = 0;
    size_t count = 0;

    for (size_t slot = 0; slot < SHARED_SLOTS && r >= 0; slot++) {
        struct perf_event_attr attr = DUMMY_EVENT_ATTR;
        bool is_event = slot < engine->slot_count;
        uint8_t group = is_event ? engine->slot_groups[slot] : 0;
        if (group == 0 || slot == 0 || group != engine->slot_groups[slot - 1])
            leader = -1;
        if (is_event ? !event_attr(engine->slots[slot], cpu, &attr) : slot != SHARED_SENTINEL_SLOT)
            continue;
        attr.pinned |= !is_event;

        int fd = r = perf_event_open_cpu(&attr, cpu, leader);
        if (fd < 0)
            break;
        fds[count++] = fd;
        leader = leader < 0 ? fd : leader;
        r = bpf_map_update_elem(engine->program->fds[PART_EVENTS], &(uint32_t){ slot_key(cpu, slot) }, &fd,
                                BPF_ANY);
        *slots |= (uint32_t)is_event << slot;
        *timed_slots |= (uint32_t)(group != 0) << slot;
    }
    while (count > 0)
        close_fd(&fds[--count]);
    return r;
}

static int open_cpu(const struct shared_engine *engine, int cpu)
{
    uint32_t slots = 0, timed_slots = 0;
    program_command(engine->program, cpu, COMMAND_CONFIGURE, 0, 0);
    for (size_t slot = 0; slot < SHARED_SLOTS; slot++)
        bpf_map_delete_elem(engine->program->fds[PART_EVENTS], &(uint32_t){ slot_key(cpu, slot) });

    int r = fill_slots(engine, cpu, &slots, &timed_slots);
    if (r >= 0)
        r = (int)program_command(engine->program, cpu, COMMAND_CONFIGURE, slots, timed_slots);
    return r == -ENODEV || r == -ENXIO ? 0 : r; /* that CPU has just gone offline */
}

/*
 * The sentinel is pinned, so the kernel refuses to read it once its CPU has been offline. Its clock would not
 * tell: without a stable TSC, that also stands still while a tick is late.
 */
static bool still_counts(const struct shared_engine *engine, int cpu)
{
    return program_command(engine->program, cpu, COMMAND_PROBE, 0, 0) == 1;
}

static int open_cpus(struct shared_engine *engine, bool all, struct error *error)
{
    const struct online_cpus *online = &engine->machine->cpus;
    for (size_t i = 0; i < online->count; i++) {
        if (!all && still_counts(engine, online->cpus[i].number))
            continue;
        int r = open_cpu(engine, online->cpus[i].number);
        if (r < 0)
            return FAIL(error, r, "cannot open the shared engine's events on CPU %d: %m",
                        online->cpus[i].number);
        if (!all)
            engine->opened[online->cpus[i].number] = clock_monotonic();
    }
    engine->followed = online->changed;
    return 0;
}

int shared_engine_follow_cpus(struct shared_engine *engine, struct error *error)
{
    return engine->followed == engine->machine->cpus.changed ? 0 : open_cpus(engine, false, error);
}

static void make_label(const struct shared_engine *engine, char label[SHARED_LABEL_SIZE])
{
    AUTO_BUFFER struct buffer text = { 0 };
    for (size_t i = 0; i < engine->slot_count; i++) {
        struct perf_event_attr attr = { 0 };
        event_attr(engine->slots[i], -1, &attr);
        buffer_add_format(&text, "%s %u %llx %llx %llx %u\n", engine->slots[i]->name, attr.type, attr.config,
                          attr.config1, attr.config2, engine->slot_groups[i]);
    }
    snprintf(label, SHARED_LABEL_SIZE, "events\n%s", buffer_text(&text));
}

int shared_engine_start(const struct program *program, struct machine *machine,
                        const struct event_list *events, struct shared_engine **ret, struct error *error)
{
    AUTO(shared_engine) *engine = NEW(struct shared_engine);
    engine->program = program;
    engine->machine = machine;
    engine->opened = NEW_ARRAY(uint64_t, possible_cpus());
    choose_slots(engine, machine, events);

    const int *fds = engine->program->fds;
    char label[SHARED_LABEL_SIZE] = "", earlier[SHARED_LABEL_SIZE];
    make_label(engine, label);
    engine->resumes = bpf_map_lookup_elem(fds[PART_LABEL], &(uint32_t){ 0 }, earlier) == 0 &&
                      memcmp(label, earlier, sizeof label) == 0;

    /* Until all CPUs have the new events, the slots are neither the old label's nor the new one's. */
    if (!engine->resumes)
        bpf_map_update_elem(fds[PART_LABEL], &(uint32_t){ 0 }, (char[SHARED_LABEL_SIZE]){ 0 }, BPF_ANY);

    int r = open_cpus(engine, !engine->resumes || !program->is_inherited, error);
    if (r < 0)
        return r;
    bpf_map_update_elem(fds[PART_LABEL], &(uint32_t){ 0 }, label, BPF_ANY);
    *ret = MOVE(engine);
    return 0;
}
