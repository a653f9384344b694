#include "lib/base/clock.h"
#include "registry/lookup.h"
#include "runs.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

DEFINE_AUTO(registry, registry_free)

static struct run *named(const char *id, const char *name)
{
    return make_run(id, name, "image", 0, 0);
}

static struct run *found(const struct registry *registry, const char *text, uid_t caller)
{
    struct run *run = NULL;
    struct error error;
    if (registry_lookup(registry, text, (struct caller){ caller, true }, &run, &error) < 0)
        fail_msg("%s", error.text);
    return run;
}

static void assert_not_found(const struct registry *registry, const char *text, int code, const char *advice)
{
    struct run *run;
    struct error error;
    assert_int_equal(registry_lookup(registry, text, (struct caller){ 0, true }, &run, &error), code);
    if (!strstr(error.text, advice))
        fail_msg("'%s' lacks '%s'", error.text, advice);
}

static void an_id_beats_a_name_which_beats_a_prefix(UNUSED void **state)
{
    AUTO(registry) *registry = registry_new(DAY, DAY);
    struct run *by_prefix = add_running(registry, named("db12", "web"));
    assert_ptr_equal(found(registry, "db", 0), by_prefix);
    struct run *by_name = add_running(registry, named("34", "db"));
    assert_ptr_equal(found(registry, "db", 0), by_name);
    struct run *by_id = add_ended(registry, named("db", "cache"));
    assert_ptr_equal(found(registry, "db", 0), by_id);
}

static void the_running_run_is_meant_else_the_latest(UNUSED void **state)
{
    AUTO(registry) *registry = registry_new(DAY, DAY);
    struct run *first = add_running(registry, named("a1", "web"));
    struct run *second = add_ended(registry, named("b1", "web"));
    assert_ptr_equal(found(registry, "web", 0), first);
    registry_end(registry, first);
    assert_ptr_equal(found(registry, "web", 0), second);
    struct run *restarted = add_ended(registry, named("a1", "web"));
    assert_ptr_equal(found(registry, "a", 0), restarted);
}

static void the_callers_own_runs_come_first(UNUSED void **state)
{
    AUTO(registry) *registry = registry_new(DAY, DAY);
    struct run *roots = add_running(registry, named("a", "web"));
    struct run *users = add_running(registry, make_run("b", "web", "image", 1000, 0));
    assert_ptr_equal(found(registry, "web", 0), roots);
    assert_ptr_equal(found(registry, "web", 1000), users);
    assert_ptr_equal(found(registry, "b", 0), users);
}

static void an_ambiguous_text_lists_the_candidates(UNUSED void **state)
{
    AUTO(registry) *registry = registry_new(DAY, DAY);
    add_ended(registry, named("ab1", "web"));
    add_running(registry, named("ab2", "db"));
    assert_not_found(registry, "ab", -ENOTUNIQ, "ab1 (web), ab2 (db)");
    add_running(registry, named("cd", "db"));
    assert_not_found(registry, "db", -ENOTUNIQ, "ab2 (db), cd (db)");
}

static void an_unknown_text_gets_advice(UNUSED void **state)
{
    AUTO(registry) *registry = registry_new(DAY, DAY);
    add_running(registry, named("ab1", "postgres"));
    assert_not_found(registry, "postgers", -ENOENT, "did you mean 'postgres'?");
    assert_not_found(registry, "post", -ENOENT, "ociperf ls --all");
    assert_not_found(registry, "", -ENOENT, "ociperf ls --all");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_id_beats_a_name_which_beats_a_prefix),
        cmocka_unit_test(the_running_run_is_meant_else_the_latest),
        cmocka_unit_test(the_callers_own_runs_come_first),
        cmocka_unit_test(an_ambiguous_text_lists_the_candidates),
        cmocka_unit_test(an_unknown_text_gets_advice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
