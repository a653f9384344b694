#include "lib/base/macros.h"
#include "lib/kernel/processor.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

static void assert_kind(const char *cpuinfo, const char *name)
{
    FILE *stream = fmemopen((void *)cpuinfo, strlen(cpuinfo), "r");
    assert_string_equal(processor_kind_parse(stream).name, name);
    fclose(stream);
}

static void the_first_cpu_names_the_kind(UNUSED void **state)
{
    assert_kind("processor\t: 0\nvendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel\t\t: 1\n"
                "model name\t: AMD EPYC\nstepping\t: 1\n\nprocessor\t: 1\nvendor_id\t: AuthenticAMD\n",
                "AuthenticAMD-25-1");
    assert_kind("processor\t: 0\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x3\n"
                "CPU part\t: 0xd0c\nCPU revision\t: 1\n",
                "0x41-0xd0c");
    assert_kind("processor\t: 0\nmodel\n", "unknown");
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(the_first_cpu_names_the_kind) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
