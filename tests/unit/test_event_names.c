/* The expected numbers are those of Intel's SDM, AMD's PPR, Arm's manual and perf_event_open(2). */
#include "event_lists.h"
#include "events/event_list.h"
#include "events/vendor_events.h"
#include "random.h"
#include "scratch.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static struct event_catalog catalog;

static int enter(void **state)
{
    catalog = (struct event_catalog){ "pmus", { "tracing" }, { 0 } };
    vendor_events_prepare();
    return scratch_enter(state);
}

static int leave(void **state)
{
    event_catalog_release(&catalog);
    vendor_events_unload();
    unsetenv("LIBPFM_FORCE_PMU");
    return scratch_leave(state);
}

/* `files` is "PATH TEXT PATH TEXT...". */
static void make(const char *folder, const char *files)
{
    AUTO_FREE char *copy = must_strdup(files);
    for (char *rest = copy; rest;) {
        AUTO_FREE char *path = must_format("%s/%s", folder, strsep(&rest, " "));
        AUTO_FREE char *text = must_format("%s\n", strsep(&rest, " "));
        assert_int_equal(file_make_parent(path, 0755), 0);
        scratch_write(path, text);
    }
}

#define X86_FORMATS                                                                                          \
    "format/umask config:8-15 format/edge config:18 format/inv config:23 format/cmask config:24-31 "
#define INTEL_FORMATS X86_FORMATS "format/event config:0-7 format/ldlat config1:0-15 "

static void make_intel(void)
{
    make("pmus/cpu",
         INTEL_FORMATS "type 4 events/mem-loads event=0xcd,umask=0x1,ldlat=3 events/open event=0x1,umask=?");
    make("pmus/uncore_imc_0", "type 14 cpumask 0 format/event config:0-7 events/cas_count_read event=0x04");
    make("pmus/msr", "type 9 format/event config:0-63 events/smi event=0x04");
    make("pmus/kprobe", "type 6");
    make("pmus/intel_pt", "type 8 format/pt config:0");
    make("tracing/events", "sched/sched_switch/id 316 sched/enable 0 id 7");
}

static void assert_encoded(const char *text, int cpu, uint32_t type, uint64_t config, uint64_t config1)
{
    AUTO_EVENT_LIST struct event_list list = { 0 };
    struct warnings warnings = { 0 };
    struct perf_event_attr attr;
    event_list_parse_in(&catalog, NULL, text, &list, &warnings);
    if (warnings.count > 0)
        fail_msg("%s", warnings.texts[0]);
    assert_int_equal(list.count, 1);
    assert_true(event_attr(list.events[0], cpu, &attr));
    assert_int_equal(attr.type, type);
    assert_int_equal(attr.config, config);
    assert_int_equal(attr.config1, config1);
}

static void assert_absent(const char *text, int cpu)
{
    AUTO_EVENT_LIST struct event_list list = { 0 };
    event_list_parse_in(&catalog, NULL, text, &list, &(struct warnings){ 0 });
    assert_int_equal(list.count, 1);
    assert_false(event_attr(list.events[0], cpu, &(struct perf_event_attr){ 0 }));
}

static void assert_read(const struct event_policy *policy, const char *text, const char *names,
                        const char *warning)
{
    assert_parsed_in(&catalog, policy, text, names, warning);
}

static void assert_refused(const char *name, const char *warning)
{
    AUTO_FREE char *text = must_format("faults,%s", name);
    assert_read(NULL, text, "page-faults", warning);
}

static void intel(UNUSED void **state)
{
    make_intel();
    assert_encoded("instructions", 0, 0, 1, 0);
    assert_encoded("l1-dcache-load-misses", 0, 3, 0x10000, 0);
    assert_encoded("LLC-stores", 0, 3, 0x102, 0);
    assert_encoded("dTLB-prefetch-misses", 0, 3, 0x10203, 0);
    assert_encoded("r1a8", 0, 4, 0x1a8, 0);
    assert_encoded("cpu/r0x1a8/", 0, 4, 0x1a8, 0);
    assert_encoded("cpu/event=0x0e,umask=1,inv,cmask=1/", 0, 4, 0x180010e, 0);
    assert_encoded("mem-loads", 0, 4, 0x1cd, 3);
    assert_encoded("cpu/mem-loads,ldlat=48/", 0, 4, 0x1cd, 48);
    assert_encoded("cpu/open,umask=2/", 0, 4, 0x201, 0);
    assert_encoded("smi", 0, 9, 4, 0);
    assert_encoded("sched:sched_switch:k", 0, 2, 316, 0);
}

static void amd(UNUSED void **state)
{
    make("pmus/cpu", X86_FORMATS "type 4 format/event config:0-7,32-35");
    assert_encoded("cpu/event=0x28f,umask=0x03/", 0, 4, 0x20000038f, 0);
    assert_refused("cpu/event=0x1000/", "too large");
}

static void intel_hybrid(UNUSED void **state)
{
    make("pmus/cpu_core", INTEL_FORMATS
         "type 4 cpus 0-3 events/slots event=0x00,umask=0x4 events/mem-stores event=0xcd,umask=0x2");
    make("pmus/cpu_atom", INTEL_FORMATS "type 10 cpus 4-5,7 events/mem-stores event=0xd0,umask=0x6");
    assert_encoded("instructions", 3, 0, 0x400000001, 0);
    assert_encoded("instructions", 4, 0, 0xa00000001, 0);
    assert_encoded("LLC-load-misses", 7, 3, 0xa00010002, 0);
    assert_encoded("r3c", 0, 4, 0x3c, 0);
    assert_encoded("r3c", 5, 10, 0x3c, 0);
    assert_encoded("mem-stores", 0, 4, 0x2cd, 0);
    assert_encoded("mem-stores", 4, 10, 0x6d0, 0);
    assert_encoded("cpu_atom/cycles/", 4, 0, 0xa00000000, 0);
    assert_encoded("faults", 6, 1, 2, 0);
    assert_absent("cpu_atom/cycles/", 0);
    assert_absent("slots", 4);
    assert_refused("cpu/event=1/", "cpu_atom and cpu_core");

    assert_absent("cycles", 6);
    make("pmus/cpu_atom", "cpus 6");
    pmus_refresh_cpus(&catalog.pmus);
    assert_encoded("cycles", 6, 0, 0xa00000000, 0);
    assert_encoded("cycles", 7, 0, 0xa00000000, 0);
}

static void arm_big_little(UNUSED void **state)
{
    make("pmus/armv8_cortex_a53",
         "type 8 cpus 0-3 format/event config:0-15 events/inst_retired event=0x0008");
    make("pmus/armv8_cortex_a72",
         "type 9 cpus 4-5 format/event config:0-15 events/inst_retired event=0x0008");
    assert_encoded("instructions", 4, 0, 1, 0);
    assert_encoded("r11", 0, 8, 0x11, 0);
    assert_encoded("inst_retired", 5, 9, 8, 0);
}

static void force(const char *pmu)
{
#ifndef __x86_64__
    print_message("libpfm4 has only its own architecture's tables\n");
    skip();
#endif
    setenv("LIBPFM_FORCE_PMU", pmu, true);
}

static void skylake_names(UNUSED void **state)
{
    force("skl");
    make_intel();
    assert_encoded("inst_retired.any_p", 0, 4, 0xc0, 0);
    assert_encoded("UNHALTED_REFERENCE_CYCLES", 0, 4, 0x300, 0);
    assert_encoded("MEM_LOAD_RETIRED:L3_MISS:u", 0, 4, 0x20d1, 0);
    assert_encoded("skl::cycle_activity.stalls_total", 0, 4, 0x40004a3, 0);
    assert_encoded("uops_issued:any:c=1:i=1", 0, 4, 0x180010e, 0);
    assert_refused("mem_load_retired.l3_mis", "did you mean 'mem_load_retired.l3_miss'?");
    assert_refused("inst_retired:any_p:c=999", "libpfm4");
}

/* All that libpfm4 has for an Intel model that it does not know. */
static void architectural_names(UNUSED void **state)
{
    force("ix86arch");
    make_intel();
    assert_encoded("llc_misses", 0, 4, 0x412e, 0);
    assert_encoded("UNHALTED_REFERENCE_CYCLES", 0, PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES, 0);
}

static void architectural_names_count_on_every_kind_of_core(UNUSED void **state)
{
    force("ix86arch");
    make("pmus/cpu_core", INTEL_FORMATS "type 4 cpus 0-3");
    make("pmus/cpu_atom", INTEL_FORMATS "type 10 cpus 4-7");
    assert_encoded("instruction_retired", 0, 4, 0xc0, 0);
    assert_encoded("instruction_retired", 4, 10, 0xc0, 0);
    assert_encoded("unhalted_reference_cycles", 4, PERF_TYPE_HARDWARE, 0xa00000009, 0);
}

static void zen3_names(UNUSED void **state)
{
    force("amd64_fam19h_zen3");
    assert_encoded("retired_instructions", 0, 4, 0xc0, 0);
    assert_encoded("retired_branch_instructions_mispredicted", 0, 4, 0xc3, 0);
    assert_encoded("retired_fused_instructions", 0, 4, 0x1000000d0, 0);
}

static void names_are_reported_as_perf_does(UNUSED void **state)
{
    make_intel();
    assert_read(NULL, "cpu/event=0x3c; umask=1/u;{r11;cpu/event=1/}:k",
                "cpu/event=0x3c,umask=1/u r11:k cpu/event=1/k", NULL);
    assert_read(NULL, "cpu/event=0xa8,name=lsd/:u sched:sched_switch", "lsd:u sched:sched_switch", NULL);
    assert_read(NULL, "cpu/event=1,name=a/,cpu/event=2,name=a/", "a", "already named a");
}

static void only_a_pmus_events_need_a_counter(UNUSED void **state)
{
    AUTO_EVENT_LIST struct event_list list = { 0 };
    make_intel();
    event_list_parse_in(&catalog, NULL, "cs,msr/smi/,sched:sched_switch,r1,mem-loads,LLC-loads", &list,
                        &(struct warnings){ 0 });
    assert_int_equal(list.count, 6);
    for (size_t i = 0; i < list.count; i++)
        assert_int_equal(event_needs_counter(list.events[i]), i >= 3);
}

static void each_mistake_has_its_own_message(UNUSED void **state)
{
    assert_refused("sched:sched_switch", "mount -t tracefs");
    assert_refused("cpu/event=1/", "no hardware counters");
    event_catalog_release(&catalog);
    make_intel();
    assert_refused("mem-laods", "did you mean 'mem-loads'?");
    assert_refused("shced:sched_swich", "did you mean 'sched:sched_switch'?");
    assert_refused("cpu/evnet=1/", "did you mean 'event'?");
    assert_refused("cpuu/event=1/", "did you mean 'cpu'?");
    assert_refused("cpu/event=-1/", "must be a number");
    assert_refused("cpu/event=1/p", "not a modifier");
    assert_refused("cpu/open/", "needs a value for umask");
    assert_refused("cpu//", "names no event");
    assert_refused("cpu/event=1", "pmu/term=value");
    assert_refused("cpu/event=1,name=cycles/", "name of another event");
    assert_refused("uncore_imc_0/cas_count_read/", "uncore");
    assert_refused("imc/cas_count_read/", "uncore");
    assert_refused("kprobe/config1=4096/", "takes no terms");
    assert_refused("sched:..", "no such event");
    assert_refused("sched:enable", "no such event");
    assert_refused("..:events", "no such event");
}

static void the_policy_goes_by_what_an_event_is(UNUSED void **state)
{
    make_intel();
    struct event_policy policy = { "@default", 2, false };
    assert_read(&policy, "r11,sched:sched_switch", "r11", "@tracepoint");
    assert_read(&policy, "intel_pt/pt/", "", "@other");
    assert_read(&policy, "cs,faults,cs,cycles", "context-switches page-faults", "max-events");
    policy.patterns = "sched:* context-switches lsd";
    assert_read(&policy, "cs:u,sched:sched_switch,cpu/event=1,name=lsd/",
                "context-switches:u sched:sched_switch", "@pmu");
}

static void a_long_list_is_not_read_to_its_end(UNUSED void **state)
{
    AUTO_BUFFER struct buffer text = { 0 };
    for (int i = 0; i < EVENT_ITEMS_MAX; i++)
        buffer_add_text(&text, "cs,");
    buffer_add_text(&text, "faults");
    assert_read(NULL, text.data, "context-switches", "first 128 items");
}

static void a_reported_name_reads_back_as_itself(UNUSED void **state)
{
    static const char *const pieces[] = { "cpu/", "cpu/event=1", "/",         "/",  ",",
                                          ";",    "umask=2",     "mem-loads", ":u", "k",
                                          "r1",   "=",           "{",         "}",  "sched:sched_switch",
                                          "..",   "\xff" };
    struct random random = { 5 };
    size_t seen = 0;
    make_intel();
    for (int round = 0; round < 2000; round++) {
        AUTO_EVENT_LIST struct event_list list = { 0 };
        AUTO_BUFFER struct buffer text = { 0 };
        struct warnings warnings = { 0 };
        for (int i = 0; i < 2 + round % 5; i++)
            buffer_add_text(&text, RANDOM_PICK(&random, pieces));
        event_list_parse_in(&catalog, NULL, text.data, &list, &warnings);
        warnings_release(&warnings);
        for (size_t i = 0; i < list.count; i++, seen++)
            assert_read(NULL, list.events[i]->name, list.events[i]->name, NULL);
    }
    assert_true(seen > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(intel, enter, leave),
        cmocka_unit_test_setup_teardown(amd, enter, leave),
        cmocka_unit_test_setup_teardown(intel_hybrid, enter, leave),
        cmocka_unit_test_setup_teardown(arm_big_little, enter, leave),
        cmocka_unit_test_setup_teardown(skylake_names, enter, leave),
        cmocka_unit_test_setup_teardown(architectural_names, enter, leave),
        cmocka_unit_test_setup_teardown(architectural_names_count_on_every_kind_of_core, enter, leave),
        cmocka_unit_test_setup_teardown(zen3_names, enter, leave),
        cmocka_unit_test_setup_teardown(names_are_reported_as_perf_does, enter, leave),
        cmocka_unit_test_setup_teardown(only_a_pmus_events_need_a_counter, enter, leave),
        cmocka_unit_test_setup_teardown(each_mistake_has_its_own_message, enter, leave),
        cmocka_unit_test_setup_teardown(the_policy_goes_by_what_an_event_is, enter, leave),
        cmocka_unit_test_setup_teardown(a_long_list_is_not_read_to_its_end, enter, leave),
        cmocka_unit_test_setup_teardown(a_reported_name_reads_back_as_itself, enter, leave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
