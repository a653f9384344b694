#include "counters/common/plan.h"
#include "event_lists.h"
#include "events/event_list.h"
#include "random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void assert_parsed(const char *text, const char *names, const char *warning)
{
    assert_parsed_in(event_catalog_of_host(), NULL, text, names, warning);
}

static void lists_are_read_as_people_type_them(UNUSED void **state)
{
    assert_parsed(" ,, ", "", NULL);
    assert_parsed("CS; faults,\r\n Cycles,", "context-switches page-faults cycles", NULL);
    assert_parsed("faults,page-faults,faults:U", "page-faults page-faults:u", NULL);
    assert_parsed("{cycles, branches:k}:u,faults", "cycles:u branches:uk page-faults", NULL);
}

static void a_bad_item_costs_that_item_alone(UNUSED void **state)
{
    assert_parsed("cycels,faults", "page-faults", "did you mean 'cycles'?");
    assert_parsed("cycles:p,faults", "page-faults", "':p' is not a modifier");
    assert_parsed("{cycles,faults", "page-faults", "is not closed");
    assert_parsed("{cycles}x,faults", "page-faults", "only modifiers");
    assert_parsed("{nothing,faults}", "page-faults", "'nothing'");
    assert_parsed("nopmu/a=1,b=2/,faults", "page-faults", "'nopmu/a=1,b=2/'");
}

static void modifiers_exclude_the_other_mode(UNUSED void **state)
{
    AUTO_EVENT_LIST struct event_list list = { 0 };
    event_list_parse("cs,cs:u,cs:k,cs:ku", &list, &(struct warnings){ 0 });
    assert_int_equal(list.count, 4);
    for (size_t i = 0; i < list.count; i++) {
        assert_int_equal(list.events[i]->exclude_kernel, i == 1);
        assert_int_equal(list.events[i]->exclude_user, i == 2);
    }
}

static void events_past_the_limit_are_left_out(UNUSED void **state)
{
    static const char *const modes[] = { "", ":u", ":k", ":uk" };
    AUTO_EVENT_LIST struct event_list list = { 0 };
    AUTO_BUFFER struct buffer text = { 0 };
    struct warnings warnings = { 0 };

    for (size_t i = 0; i < ARRAY_SIZE(modes); i++)
        buffer_add_format(
            &text, "{cs,faults,migrations,cycles,branches,instructions,bus-cycles,ref-cycles}%s,", modes[i]);
    buffer_add_text(&text, "cs,task-clock");
    event_list_parse(text.data, &list, &warnings);
    assert_int_equal(list.count, EVENTS_MAX);
    assert_int_equal(warnings.count, 1);
    assert_non_null(strstr(warnings.texts[0], "at most 32 events"));
    warnings_release(&warnings);
}

static bool always_fits(UNUSED const struct event_list *events, UNUSED event_set members,
                        UNUSED void *userdata)
{
    return true;
}

static struct group_plan plan_of(const char *text)
{
    AUTO_EVENT_LIST struct event_list list = { 0 };
    event_list_parse(text, &list, &(struct warnings){ 0 });
    return group_plan_make(&list, always_fits, NULL);
}

static void hardware_events_share_a_group_in_braces(UNUSED void **state)
{
    struct group_plan plan = plan_of("cs,{cycles,instructions},branches,{cache-misses,faults},{task-clock}");
    const event_set expected[] = { 0x41, 0x06, 0x08, 0x30 };
    assert_int_equal(plan.count, ARRAY_SIZE(expected));
    assert_memory_equal(plan.groups, expected, sizeof expected);
    assert_int_equal(group_plan_descriptors(&plan, true), 7);
}

static void an_empty_first_group_still_takes_a_descriptor(UNUSED void **state)
{
    struct group_plan plan = plan_of("cycles");
    assert_int_equal(plan.groups[0], 0);
    assert_int_equal(group_plan_descriptors(&plan, true), 2);
}

static void any_list_has_each_event_in_one_group(UNUSED void **state)
{
    static const char *const pieces[] = { "cs,", "faults,", "cycles,", "branches,", "instructions",
                                          "{",   "},",      "}",       ":u",        ":",
                                          "/",   ",",       "\xff" };
    struct random random = { 9 };

    for (int round = 0; round < 2000; round++) {
        AUTO_EVENT_LIST struct event_list list = { 0 };
        AUTO_BUFFER struct buffer text = { 0 };
        struct warnings warnings = { 0 };
        for (int i = 0; i < 16; i++)
            buffer_add_text(&text, RANDOM_PICK(&random, pieces));
        event_list_parse(text.data, &list, &warnings);
        warnings_release(&warnings);

        struct group_plan plan = group_plan_make(&list, always_fits, NULL);
        for (size_t place = 0; place < list.count; place++) {
            size_t groups = 0;
            for (size_t i = 0; i < plan.count; i++)
                groups += event_set_has(plan.groups[i], place);
            assert_int_equal(groups, 1);
            assert_false(event_needs_counter(list.events[place]) && event_set_has(plan.groups[0], place));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_are_read_as_people_type_them),
        cmocka_unit_test(a_bad_item_costs_that_item_alone),
        cmocka_unit_test(modifiers_exclude_the_other_mode),
        cmocka_unit_test(events_past_the_limit_are_left_out),
        cmocka_unit_test(hardware_events_share_a_group_in_braces),
        cmocka_unit_test(an_empty_first_group_still_takes_a_descriptor),
        cmocka_unit_test(any_list_has_each_event_in_one_group),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
