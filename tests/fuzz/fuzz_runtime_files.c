/* One file, taken for runc's state.json, for crun's status, and for the config.json beside that. */
#include "container/container.h"
#include "runtimes/runtime.h"
#include "support/state_checks.h"

static void check_cgroup(const char *recorded)
{
    static const char process_path[] = "/machine.slice/libpod-c0ffee.scope/container/inner";
    size_t length = container_cgroup_length(process_path, recorded);
    CHECK(length < sizeof process_path && (!process_path[length] || process_path[length] == '/'));
    CHECK(length > 0);
}

bool fuzz_input(const char *bytes, size_t size)
{
    AUTO_STATE struct state runc = { 0 }, crun = { 0 };
    struct error errors[3] = { 0 };

    bool is_runc = succeeded(runc_parse_state(bytes, size, &runc, &errors[0]), &errors[0]);
    bool is_crun = succeeded(crun_parse_status(bytes, size, &crun, &errors[1]), &errors[1]);
    bool is_config = succeeded(crun_parse_config(bytes, size, &crun, &errors[2]), &errors[2]);
    CHECK(is_config || !(is_runc || is_crun));
    check_state(&runc);
    check_state(&crun);
    if (runc.cgroup || crun.cgroup)
        check_cgroup(runc.cgroup ?: crun.cgroup);
    return is_runc || is_crun || crun.annotations;
}
