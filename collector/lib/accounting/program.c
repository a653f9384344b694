#include "lib/accounting/program.h"

#include "lib/bpf/loading.h"

#include <bpf/bpf.h>
#include <malloc.h>

/* Ended runs' accounts stay until their numbers are saved. */
#define ACCOUNTS_FOR_EACH_CGROUP 2

EMBED_OBJECT(accounting_object);

size_t possible_cpus(void)
{
    return (size_t)MAX(libbpf_num_possible_cpus(), 0);
}

void program_release(struct program *program)
{
    for (size_t i = 0; i < PROGRAM_PARTS && program->layout; i++)
        close_fd(&program->fds[i]);
    program->layout = 0;
}

uint32_t program_map_size(const struct program *program, enum program_part map)
{
    struct bpf_map_info info = { 0 };
    bpf_obj_get_info_by_fd(program->fds[map], &info, &(uint32_t){ sizeof info });
    return info.max_entries;
}

static int attach(const struct bpf_object *object, const char *name)
{
    struct bpf_link *link = bpf_program__attach(bpf_object__find_program_by_name(object, name));
    if (!link)
        return -errno;
    int fd = loading_keep(bpf_link__fd(link));
    bpf_link__destroy(link);
    return fd;
}

static const char *const attached[PROGRAM_PARTS - PART_FIRST_LINK] = { "on_switch",
                                                                       "on_move",
                                                                       "on_exec",
                                                                       "on_signal",
                                                                       "on_exit",
                                                                       "on_memcg_reclaim_begin",
                                                                       "on_memcg_reclaim_end",
                                                                       "on_direct_reclaim_begin",
                                                                       "on_direct_reclaim_end" };

static int load(uint32_t capacity, bool reads_event_times, struct program *program)
{
    const struct {
        const char *name;
        size_t entries;
    } maps[] = {
        [PART_EVENTS] = { "events", possible_cpus() * SHARED_SLOTS },
        [PART_WATCHED] = { "watched", capacity },
        [PART_ACCOUNTS] = { "accounts", (size_t)capacity * ACCOUNTS_FOR_EACH_CGROUP },
        [PART_LABEL] = { "label", 1 },
        [PART_SETUP_EVENTS] = { "setup_events", setup_event_key((uint32_t)possible_cpus(), 0, 0) },
        [PART_SETUP_READINGS] = { "setup_readings", SETUP_SLOTS },
        [PART_SETUP_SUMS] = { "setup_sums", (size_t)capacity * ACCOUNTS_FOR_EACH_CGROUP },
        [PART_MOVES] = { "moves", (size_t)sysconf(_SC_PAGESIZE) },
    };
    AUTO(bpf_object) *object =
        bpf_object__open_mem(accounting_object_start, OBJECT_SIZE(accounting_object), NULL);
    if (!object)
        return -errno;
    for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
        if (maps[i].name)
            bpf_map__set_max_entries(bpf_object__find_map_by_name(object, maps[i].name),
                                     (uint32_t)maps[i].entries);
    int r = bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"), &reads_event_times,
                                       sizeof reads_event_times)
                ?: bpf_object__load(object);
    if (r < 0)
        return r;

    for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
        if (maps[i].name)
            program->fds[i] = loading_keep(bpf_object__find_map_fd_by_name(object, maps[i].name));
    program->fds[PART_COMMAND] =
        loading_keep(bpf_program__fd(bpf_object__find_program_by_name(object, "on_command")));
    for (size_t i = 0; i < ARRAY_SIZE(attached); i++)
        program->fds[PART_FIRST_LINK + i] = attach(object, attached[i]);
    for (size_t i = 0; i < PROGRAM_PARTS; i++)
        r = MIN(r, program->fds[i]);
    if (r < 0)
        program_release(program);
    return r;
}

int program_load(uint32_t capacity, struct program *ret, struct error *error)
{
    int r = loading_prepare(OBJECT_SIZE(accounting_object), error);
    if (r < 0)
        return r;

    struct program program = { .layout = LAYOUT_VERSION };
    r = load(capacity, true, &program);
    if (r == -EINVAL && program.layout)
        r = load(capacity, false, &program);
    malloc_trim(0);
    if (r < 0)
        return loading_explain(r, "5.12", error);
    *ret = program;
    return 0;
}

int64_t program_command(const struct program *program, int cpu, enum command command, uint32_t first,
                        uint32_t second)
{
    uint64_t arguments[] = { command, first, second };
    LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = arguments, .ctx_size_in = sizeof arguments,
                .flags = cpu < 0 ? 0 : BPF_F_TEST_RUN_ON_CPU, .cpu = (uint32_t)MAX(cpu, 0));
    int r = bpf_prog_test_run_opts(program->fds[PART_COMMAND], &options);
    return r < 0 ? (int64_t)r : (int64_t)options.retval;
}
