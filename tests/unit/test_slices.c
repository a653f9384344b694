#include "lib/base/cleanup.h"
#include "lib/base/macros.h"
#include "lib/loop/slices.h"

#include <setjmp.h>
#include <stdarg.h>
#include <sys/eventfd.h>

#include <cmocka.h>

static int on_slice(UNUSED sd_event_source *source, UNUSED uint64_t due, void *turns)
{
    return ++*(int *)turns;
}

static int on_readable(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *turns)
{
    return ++*(int *)turns;
}

static void endless_work_takes_turns_with_its_equals(UNUSED void **state)
{
    sd_event *loop;
    sd_event_source *work[2];
    int turns[3] = { 0 };
    AUTO_CLOSE int readable = eventfd(1, EFD_CLOEXEC);

    assert_true(sd_event_new(&loop) >= 0);
    for (size_t i = 0; i < ARRAY_SIZE(work); i++) {
        assert_true(slices_add(loop, &work[i], on_slice, &turns[i]) >= 0);
        sd_event_source_set_enabled(work[i], SD_EVENT_ON);
    }
    assert_true(sd_event_add_io(loop, NULL, readable, EPOLLIN, on_readable, &turns[2]) >= 0);
    for (int round = 0; round < 300; round++)
        assert_true(sd_event_run(loop, 0) > 0);

    for (size_t i = 0; i < ARRAY_SIZE(turns); i++)
        assert_in_range(turns[i], 98, 102);
    for (size_t i = 0; i < ARRAY_SIZE(work); i++)
        sd_event_source_unref(work[i]);
    sd_event_unref(loop);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(endless_work_takes_turns_with_its_equals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
