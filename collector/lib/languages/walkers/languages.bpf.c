/* Runs at each sample of a profile. It writes the thread's chain into the ring, and then trims the sample. */
#include "lib/languages/walkers/java.bpf.h"
#include "lib/languages/walkers/javascript.bpf.h"
#include "lib/languages/walkers/python.bpf.h"
#include "lib/languages/walkers/sleep.bpf.h"
#include "lib/languages/walkers/trimmed.bpf.h"

/* The kernel offers its helpers for perf events only to programs that declare this. */
char declared_license[] SEC("license") = "GPL";

/* Their product bounds a walk, a search among threads included. */
#define ROUNDS_MAX 96
#define STEPS_OF_A_ROUND 48

#define CGROUP_DEPTH_MAX 8

/* Whose layout has been pushed out gets it again, once its samples come without chains. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 2048);
    __type(key, struct layout_key);
    __type(value, struct interpreter_layout);
} layouts SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __type(key, __u32);
    __type(value, __u32);
} outputs SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct walk);
} walks SEC(".maps");

__noinline int take_step(struct walk *walk)
{
    if (!walk || walk->frames > CHAIN_FRAMES_MAX)
        return WALK_CUT;
    switch (walk->layout.language) {
    case LANGUAGE_PYTHON:
        return python_step(walk);
    case LANGUAGE_JAVASCRIPT:
        return javascript_step(walk);
    case LANGUAGE_JAVA:
        return java_step(walk);
    default:
        return WALK_CUT;
    }
}

__noinline int take_round(struct walk *walk)
{
    int result = WALK_ON;
    for (int i = 0; walk && i < STEPS_OF_A_ROUND && result == WALK_ON && walk->header.size < PIECE_BYTES; i++)
        result = take_step(walk);
    return result;
}

static __always_inline void send_piece(void *context, struct walk *walk)
{
    bpf_perf_event_output(context, &outputs, BPF_F_CURRENT_CPU, &walk->header,
                          sizeof walk->header + at_most(walk->header.size, sizeof walk->items));
    walk->header.size = 0;
    walk->header.piece++;
}

/* A host-wide event does not tell the container, which is the task's cgroup or one above it. */
static __always_inline const struct interpreter_layout *find_layout(struct task_struct *task,
                                                                    struct layout_key *key)
{
    if (key->cgroup_id)
        return bpf_map_lookup_elem(&layouts, key);
    const struct interpreter_layout *layout = 0;
    struct cgroup_subsys_state *state = cgroup_state_of(task);
    for (int i = 0; i < CGROUP_DEPTH_MAX && state && !layout; i++) {
        key->cgroup_id = BPF_CORE_READ(state, cgroup, kn, id);
        layout = bpf_map_lookup_elem(&layouts, key);
        state = BPF_CORE_READ(state, parent);
    }
    return layout;
}

static __always_inline struct walk *begin_walk(void *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct layout_key key = { sampled_cgroup(context),
                              { task->mm->start_code, task->mm->end_code, task->mm->start_stack } };
    const struct interpreter_layout *layout = find_layout(task, &key);
    struct walk *walk = bpf_map_lookup_elem(&walks, &(__u32){ 0 });
    if (!layout || !walk || !is_open_to(task, layout->owner) ||
        bpf_probe_read_kernel(&walk->registers, sizeof walk->registers, (void *)bpf_task_pt_regs(task)) < 0)
        return 0;

    bpf_probe_read_kernel(&walk->layout, sizeof *layout, layout);
    __builtin_memset(walk->state, 0, sizeof walk->state);
    walk->thread_pointer = thread_pointer_of(task);
    walk->threads = (__u64)task->signal->nr_threads;
    walk->frames = 0;
    walk->header = (struct chain_header){ .exec = key.exec,
                                          .generation = task->group_leader->start_time + task->self_exec_id };
    return walk;
}

/* Apart, so that its stack is not below the walkers'. */
static __noinline int keeps_switch(void *context, __u64 began)
{
    struct sleep_note note;
    __builtin_memset(&note, 0, sizeof note);
    bool is_kept = begin_sleep(event_of(context), began, &note);
    if (note.header.piece)
        bpf_perf_event_output(context, &outputs, BPF_F_CURRENT_CPU, &note, sizeof note);
    return is_kept;
}

static __always_inline void send_chain(void *context, struct walk *walk)
{
    int result = WALK_ON;
    for (int i = 0; i < ROUNDS_MAX && result == WALK_ON; i++) {
        if (walk->header.piece >= CHAIN_BYTES_MAX / PIECE_BYTES - 8)
            break;
        if (walk->header.size >= PIECE_BYTES)
            send_piece(context, walk);
        result = take_round(walk);
    }
    if (result != WALK_WHOLE && walk->layout.language == LANGUAGE_JAVASCRIPT)
        javascript_cut(walk);
    walk->header.is_last = true;
    walk->header.is_whole = result == WALK_WHOLE;
    send_piece(context, walk);
}

/* Its result keeps the event's own sample. */
SEC("perf_event")
int on_sample(struct bpf_perf_event_data *context)
{
    __u64 began = off_cpu_began(event_of(context));
    if (began && !keeps_switch(context, began))
        return 0;

    struct walk *walk = begin_walk(context);
    if (walk)
        send_chain(context, walk);
    return !send_trimmed(context);
}
