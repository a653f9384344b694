#include "worker/late_names.h"

#include "lib/base/memory.h"

struct late_frame {
    uint64_t address;
    uint64_t first_sampled;
    uint32_t number;
    bool was_missing; /* from a map that was written after its first sample */
};

uint32_t late_names_frame(struct session *session, struct process *process,
                          const struct worker_record *sample, uint64_t address)
{
    struct late_names *late = &process->late;
    late->own_pid = sample->thread.own_pid ?: late->own_pid;
    late->first_sampled = late->first_sampled ?: sample->record.time;
    late->last_sampled = sample->record.time;
    struct late_frame *frame = table_get_number(&late->frames, address);
    if (frame)
        return frame->number;

    uint32_t serial = (uint32_t)profile_frame_count(session->profile);
    uint32_t number = profile_number_frame(
        session->profile, &(struct profile_frame){ .file = "[jit]", .offset = address, .serial = serial });
    if (number == serial) { /* else the profile is full */
        frame = NEW(struct late_frame);
        *frame = (struct late_frame){ address, sample->record.time, number,
                                      sample->record.time < late->map_written };
        table_put_number(&late->frames, address, frame);
    }
    return number;
}

typedef bool frame_judge(struct late_frame *frame, const void *userdata);

static void drop_frames(struct late_names *late, frame_judge *is_done, const void *userdata)
{
    AUTO_FREE uint64_t *addresses = NULL;
    size_t count = 0;
    struct table_cursor cursor = { 0 };
    for (struct late_frame *frame; (frame = table_next(&late->frames, &cursor));)
        if (is_done(frame, userdata))
            *ARRAY_APPEND(addresses, count) = frame->address;
    while (count > 0)
        free(table_remove_number(&late->frames, addresses[--count]));
}

struct arrival {
    struct profile *profile;
    const struct process *process;
    bool is_new;
};

static bool settle(struct late_frame *frame, const void *userdata)
{
    const struct arrival *arrival = userdata;
    struct jit_map *map = arrival->process->jit.map;
    struct symbol symbol;

    /* Its code was gone by the time of the earlier map, so what the new one has there is other code. */
    if (arrival->is_new && frame->was_missing)
        return true;
    if (!jit_map_symbol(map, frame->address, &symbol)) {
        frame->was_missing = frame->first_sampled < arrival->process->late.map_written;
        return false;
    }
    if (!jit_map_is_reused(map, frame->address))
        profile_name_frame(arrival->profile, frame->number, symbol.name);
    return true;
}

void late_names_apply(struct session *session, struct process *process, bool is_new, uint64_t written)
{
    uint64_t lead = clock_wall() - clock_monotonic();
    process->late.map_written = written - MIN(written, lead);
    drop_frames(&process->late, settle, &(struct arrival){ session->profile, process, is_new });
}

struct remapping {
    const struct process *process;
    uint64_t start, end;
};

/* When a mapping grows, as a JIT's code cache does, the kernel reports all of it again. */
static bool is_replaced(struct late_frame *frame, const void *userdata)
{
    const struct remapping *new = userdata;
    if (frame->address < new->start || frame->address >= new->end)
        return false;
    const struct mapping *old = process_find_mapping(new->process, frame->address);
    return !old || new->start > old->start || new->end < old->end ||
           new->end - new->start == old->end - old->start;
}

static bool awaits_map(const struct process *process, uint64_t time)
{
    return process->late.frames.count > 0 && process->late.map_read < time &&
           process->jit.fresh_until != UINT64_MAX;
}

const struct process *late_names_before_record(struct session *session, const struct record *record)
{
    struct process *process = processes_find(&session->processes, record->pid);
    if (process && record->type == RECORD_MMAP)
        drop_frames(
            &process->late, is_replaced,
            &(struct remapping){ process, record->mmap.start, record->mmap.start + record->mmap.length });
    bool ends = process && record->type == RECORD_EXIT && record->tid == record->pid;
    return ends && awaits_map(process, record->time) ? process : NULL;
}

const struct process *late_names_before_report(const struct session *session, uint64_t asked)
{
    struct table_cursor cursor = { 0 };

    /* Once a process has ended, a newer map under its pid is another's. */
    for (const struct process *process; (process = table_next(&session->processes.by_pid, &cursor));)
        if (awaits_map(process, process->exited ? process->late.last_sampled : asked))
            return process;
    return NULL;
}

void late_names_forget(struct session *session)
{
    struct table_cursor cursor = { 0 };
    for (struct process *process; (process = table_next(&session->processes.by_pid, &cursor));)
        table_release(&process->late.frames, free);
}
