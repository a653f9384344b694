#include "sampling/language_program.h"

#include "lib/bpf/loading.h"
#include "lib/kernel/perf_event.h"
#include "sampling/ring.h"

#include <bpf/bpf.h>
#include <malloc.h>
#include <sys/ioctl.h>

EMBED_OBJECT(language_object);

static int load(struct language_program *program)
{
    AUTO(bpf_object) *object =
        bpf_object__open_mem(language_object_start, OBJECT_SIZE(language_object), NULL);
    int r = object ? bpf_object__load(object) : -errno;
    if (r < 0)
        return r;
    program->fd = loading_keep(bpf_program__fd(bpf_object__find_program_by_name(object, "on_sample")));
    program->layouts = loading_keep(bpf_object__find_map_fd_by_name(object, "layouts"));
    program->outputs = loading_keep(bpf_object__find_map_fd_by_name(object, "outputs"));
    program->sleepers = loading_keep(bpf_object__find_map_fd_by_name(object, "sleepers"));
    return MIN(MIN(program->fd, program->layouts), MIN(MIN(program->outputs, program->sleepers), 0));
}

void language_program_load(struct language_program *ret)
{
    *ret = (struct language_program){ .fd = -1, .layouts = -1, .outputs = -1, .sleepers = -1 };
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

/* The map keeps the event that it writes through. That is opened anew, as it ends when its CPU goes offline.
 */
int language_program_attach(const struct language_program *program, int event_fd, int cpu, int ring_fd)
{
    struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_BPF_OUTPUT,
                                    .sample_type = PERF_SAMPLE_RAW,
                                    .sample_period = 1 };
    ring_prepare_attr(&attr);
    AUTO_CLOSE int output = perf_event_open_cpu(&attr, cpu, -1);
    if (output < 0)
        return output;
    if (ioctl(output, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) < 0 ||
        bpf_map_update_elem(program->outputs, &cpu, &output, BPF_ANY) < 0 ||
        ioctl(event_fd, PERF_EVENT_IOC_SET_BPF, program->fd) < 0)
        return -errno;
    return 0;
}

void language_program_leave_ring(const struct language_program *program, int cpu)
{
    if (program->fd >= 0)
        bpf_map_delete_elem(program->outputs, &cpu);
}
