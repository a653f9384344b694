#include "worker/processes/process.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"

#include <stdlib.h>
#include <string.h>

#define EXITED_LIFE SECOND

/* The kernel's own default limit, of all kinds of mappings. */
#define PROCESS_MAPPINGS_MAX 65536

void processes_init(struct processes *processes, struct binary_cache *cache)
{
    *processes = (struct processes){ .modules.cache = cache };
    TAILQ_INIT(&processes->live);
    TAILQ_INIT(&processes->exited);
}

static struct process_list *list_of(struct processes *processes, const struct process *process)
{
    return process->exited ? &processes->exited : &processes->live;
}

static void forget(struct processes *processes, struct process *process)
{
    if (!process)
        return;
    TAILQ_REMOVE(list_of(processes, process), process, link);
    table_remove_number(&processes->by_pid, (uint64_t)process->pid);
    for (size_t i = 0; i < process->mapping_count; i++)
        modules_unref(&processes->modules, process->mappings[i].module);
    processes->mapping_count -= process->mapping_count;
    if (process->jit.map)
        jit_map_free(process->jit.map);
    table_release(&process->late.frames, free);
    free(process->mappings);
    free(process);
}

void processes_release(struct processes *processes)
{
    FOREACH_SAFE(process, &processes->live, link)
        forget(processes, process);
    FOREACH_SAFE(process, &processes->exited, link)
        forget(processes, process);
    table_release(&processes->by_pid, NULL);
    table_release(&processes->modules.shared, NULL);
}

struct process *processes_find(const struct processes *processes, pid_t pid)
{
    return table_get_number(&processes->by_pid, (uint64_t)pid);
}

static struct process *renew(struct processes *processes, pid_t pid, uint64_t time)
{
    forget(processes, processes_find(processes, pid));
    struct process *process = NEW(struct process);
    *process = (struct process){ .pid = pid, .seen = time };
    TAILQ_INSERT_TAIL(&processes->live, process, link);
    table_put_number(&processes->by_pid, (uint64_t)pid, process);
    return process;
}

static void requeue(struct processes *processes, struct process *process, bool exited, uint64_t time)
{
    TAILQ_REMOVE(list_of(processes, process), process, link);
    process->exited = exited;
    process->seen = time;
    TAILQ_INSERT_TAIL(list_of(processes, process), process, link);
}

static bool is_too_full(const struct processes *processes)
{
    return processes->by_pid.count >= PROCESSES_MAX || processes->mapping_count >= MAPPINGS_MAX;
}

static void expire(struct processes *processes, uint64_t time)
{
    FOREACH_SAFE(process, &processes->exited, link) {
        if (process->seen + EXITED_LIFE > time && !is_too_full(processes))
            break;
        forget(processes, process);
    }
    FOREACH_SAFE(process, &processes->live, link) {
        if (!is_too_full(processes))
            break;
        forget(processes, process);
    }
}

struct process *processes_meet(struct processes *processes, const struct record *record)
{
    struct process *process = processes_find(processes, record->pid);
    bool is_ending =
        record->type == RECORD_EXIT || (record->type == RECORD_SAMPLE && record->sample.in_kernel);

    /* A first thread that runs after its exit is another process's, which came from outside. */
    if (!process || (process->exited && record->tid == record->pid && !is_ending)) {
        expire(processes, record->time);
        return renew(processes, record->pid, record->time);
    }
    requeue(processes, process, process->exited, record->time);
    return process;
}

static void apply_fork(struct processes *processes, const struct record *record)
{
    struct process *child = renew(processes, record->pid, record->time);
    const struct process *parent = processes_find(processes, record->parent.pid);
    child->began = record->time;
    if (!parent)
        return;

    child->complete = parent->complete;
    child->is_runtime = parent->is_runtime;
    for (size_t i = 0; i < parent->mapping_count; i++) {
        *ARRAY_APPEND(child->mappings, child->mapping_count) = parent->mappings[i];
        if (parent->mappings[i].module)
            parent->mappings[i].module->users++;
    }
    processes->mapping_count += child->mapping_count;
}

void processes_apply(struct processes *processes, const struct record *record)
{
    expire(processes, record->time);
    if (record->type == RECORD_FORK && record->pid != record->parent.pid) {
        apply_fork(processes, record);
    } else if (record->type == RECORD_COMM && record->is_exec) {
        struct process *process = renew(processes, record->pid, record->time);
        process->complete = process->in_exec = process->lacks_program = true;
        process->began = record->time;
    } else if (record->type == RECORD_MMAP) {
        process_map(processes, processes_meet(processes, record), record);
    } else if (record->type == RECORD_EXIT && record->pid == record->tid) {
        requeue(processes, processes_meet(processes, record), true, record->time);
    }
}

/* The place of the first mapping that ends above the address. */
static size_t first_above(const struct process *process, uint64_t address)
{
    size_t low = 0, high = process->mapping_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (process->mappings[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

const struct mapping *process_find_mapping(const struct process *process, uint64_t address)
{
    size_t place = first_above(process, address);
    return place < process->mapping_count && process->mappings[place].start <= address
               ? &process->mappings[place]
               : NULL;
}

static struct mapping part_of(struct mapping mapping, uint64_t start, uint64_t end)
{
    if (mapping.module)
        mapping.module->users++;
    return (struct mapping){ start, end, mapping.offset + (start - mapping.start), mapping.time,
                             mapping.module };
}

/* Takes the mapping's module. */
static void insert(struct processes *processes, struct process *process, struct mapping mapping)
{
    uint64_t start = mapping.start, end = mapping.end;
    size_t first = first_above(process, start), past = first;
    while (past < process->mapping_count && process->mappings[past].start < end)
        past++;

    struct mapping parts[3];
    size_t count = 0;
    if (past > first && process->mappings[first].start < start)
        parts[count++] = part_of(process->mappings[first], process->mappings[first].start, start);
    if (process->mapping_count < PROCESS_MAPPINGS_MAX)
        parts[count++] = mapping;
    else
        modules_unref(&processes->modules, mapping.module);
    if (past > first && process->mappings[past - 1].end > end)
        parts[count++] = part_of(process->mappings[past - 1], end, process->mappings[past - 1].end);

    size_t old_count = process->mapping_count, new_count = old_count - (past - first) + count;
    for (size_t i = first; i < past; i++)
        modules_unref(&processes->modules, process->mappings[i].module);
    while (process->mapping_count < new_count)
        (void)ARRAY_APPEND(process->mappings, process->mapping_count);
    memmove(&process->mappings[first + count], &process->mappings[past], (old_count - past) * sizeof *parts);
    memcpy(&process->mappings[first], parts, count * sizeof *parts);
    process->mapping_count = new_count;
    processes->mapping_count += new_count - old_count;
}

void process_map(struct processes *processes, struct process *process, const struct record *mmap)
{
    uint64_t start = mmap->mmap.start, end = start + mmap->mmap.length;
    if (end <= start)
        return;
    struct module *module = modules_take(&processes->modules, mmap->text, &mmap->mmap.file);
    if (module && process->lacks_program) {
        module->is_program = true;
        process->lacks_program = false;
    }

    AUTO_FREE struct mapping *copies = NULL;
    size_t copy_count = 0;
    for (size_t i = first_above(process, start);
         !module && i < process->mapping_count && process->mappings[i].start < end; i++) {
        const struct mapping *old = &process->mappings[i];
        struct module *copy = modules_take_copy(&processes->modules, module_unless_generated(old->module));
        uint64_t from = MAX(start, old->start);
        if (copy)
            *ARRAY_APPEND(copies, copy_count) =
                (struct mapping){ from, MIN(end, old->end), old->offset + (from - old->start), old->time,
                                  copy };
    }
    insert(processes, process, (struct mapping){ start, end, mmap->mmap.offset, mmap->time, module });
    for (size_t i = 0; i < copy_count; i++)
        insert(processes, process, copies[i]);
}
