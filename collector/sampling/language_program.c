#include "sampling/language_program.h"

#include "lib/bpf/loading.h"
#include "lib/kernel/perf_event.h"
#include "lib/kernel/registers.h"
#include "lib/kernel/version.h"
#include "sampling/decode.h"
#include "sampling/ring.h"

#include <bpf/bpf.h>
#include <malloc.h>
#include <sys/ioctl.h>

EMBED_OBJECT(language_object);

static int keep_map(const struct bpf_object *object, const char *name, int *ret)
{
    *ret = loading_keep(bpf_object__find_map_fd_by_name(object, name));
    return MIN(*ret, 0);
}

static int load(struct language_program *program)
{
    AUTO(bpf_object) *object =
        bpf_object__open_mem(language_object_start, OBJECT_SIZE(language_object), NULL);
    int r = object ? bpf_object__load(object) : -errno;
    if (r < 0)
        return r;
    program->fd = loading_keep(bpf_program__fd(bpf_object__find_program_by_name(object, "on_sample")));
    return MIN(program->fd, 0) ?: keep_map(object, "layouts", &program->layouts)
           ?: keep_map(object, "outputs", &program->outputs)
           ?: keep_map(object, "trimmed_outputs", &program->trimmed_outputs)
           ?: keep_map(object, "sleepers", &program->sleepers);
}

void language_program_load(struct language_program *ret)
{
    *ret = NO_LANGUAGE_PROGRAM;
    struct utsname system = { 0 };
    uname(&system);
    if (kernel_hangs_on_user_reads(kernel_version(&system))) {
        error_format(
            &ret->failure,
            "Linux %s can hang when BPF reads a process's memory: upgrade to 6.1.36, or to 6.3.10 or later",
            system.release);
        return;
    }
    if (loading_prepare(OBJECT_SIZE(language_object), &ret->failure) < 0)
        return;
    int r = load(ret);
    malloc_trim(0);
    if (r < 0) {
        language_program_release(ret);
        loading_explain(r, "5.15", &ret->failure);
    }
}

void language_program_release(struct language_program *program)
{
    close_fd(&program->fd);
    close_fd(&program->layouts);
    close_fd(&program->outputs);
    close_fd(&program->trimmed_outputs);
    close_fd(&program->sleepers);
}

void language_program_put_layout(const struct language_program *program, const struct layout_key *key,
                                 const struct interpreter_layout *layout)
{
    bpf_map_update_elem(program->layouts, key, layout, BPF_ANY);
}

bool language_program_get_sleep(const struct language_program *program, struct sleeper_key key,
                                struct sleep *ret)
{
    struct sleeper sleeper = { 0 };
    bpf_map_lookup_elem(program->sleepers, &key, &sleeper);
    *ret = sleeper.sleep;
    return ret->began > 0;
}

/* The map keeps the event that it writes through. */
static int add_output(int map, uint64_t sample_type, int cpu, int ring_fd)
{
    struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_BPF_OUTPUT,
                                    .sample_type = sample_type,
                                    .sample_period = 1,
                                    .sample_regs_user = USER_REGISTERS_MASK };
    ring_prepare_attr(&attr);
    AUTO_CLOSE int output = perf_event_open_cpu(&attr, cpu, -1);
    if (output < 0)
        return output;
    return ioctl(output, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) < 0
               ? -errno
               : bpf_map_update_elem(map, &cpu, &output, BPF_ANY);
}

/* Before each event counted its own losses, those that a trimmed sample tells of would be nobody's. */
bool language_program_trims(const struct language_program *program)
{
    return program && program->fd >= 0 && perf_event_features().counts_losses;
}

int language_program_join_ring(const struct language_program *program, int cpu, int ring_fd)
{
    int r = add_output(program->outputs, PERF_SAMPLE_RAW, cpu, ring_fd);
    if (r == 0 && language_program_trims(program))
        r = add_output(program->trimmed_outputs, TRIMMED_SAMPLE_TYPE, cpu, ring_fd);
    return r;
}

int language_program_attach(const struct language_program *program, int event_fd)
{
    return ioctl(event_fd, PERF_EVENT_IOC_SET_BPF, program->fd) < 0 && errno != EEXIST ? -errno : 0;
}

void language_program_leave_ring(const struct language_program *program, int cpu)
{
    if (program->fd < 0)
        return;
    bpf_map_delete_elem(program->outputs, &cpu);
    bpf_map_delete_elem(program->trimmed_outputs, &cpu);
}
