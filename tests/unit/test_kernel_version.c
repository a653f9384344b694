#include "lib/base/macros.h"
#include "lib/kernel/version.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void kernels_that_hang_are_told_from_mended_ones(UNUSED void **state)
{
    static const struct {
        uint64_t version;
        bool hangs;
        struct utsname system;
    } kernels[] = {
        { LINUX(5, 15, 0), false, { .release = "5.15.0-91-generic", .version = "#101-Ubuntu SMP" } },
        { LINUX(5, 19, 0), true, { .release = "5.19.0-50-generic", .version = "#50-Ubuntu SMP" } },
        { LINUX(6, 1, 35), true, { .release = "6.1.35" } },
        { LINUX(6, 1, 36), false, { .release = "6.1.36+" } },
        { LINUX(6, 1, 20), true, { .release = "6.1.0-7-amd64", .version = "#1 SMP Debian 6.1.20-2" } },
        { LINUX(6, 1, 119), false, { .release = "6.1.0-28-amd64", .version = "#1 SMP Debian 6.1.119-1" } },
        { LINUX(6, 1, 63), false, { .release = "6.1.0-rpi7-rpi-v8", .version = "#1 SMP Debian 1:6.1.63-1" } },
        { LINUX(6, 2, 16), true, { .release = "6.2.16" } },
        { LINUX(6, 3, 9), true, { .release = "6.3.9" } },
        { LINUX(6, 3, 10), false, { .release = "6.3.10" } },
        { LINUX(7, 0, 0), false, { .release = "7.0-rc1" } },
    };
    for (size_t i = 0; i < ARRAY_SIZE(kernels); i++) {
        assert_int_equal(kernel_version(&kernels[i].system), kernels[i].version);
        assert_int_equal(kernel_hangs_on_user_reads(kernels[i].version), kernels[i].hangs);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(kernels_that_hang_are_told_from_mended_ones) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
