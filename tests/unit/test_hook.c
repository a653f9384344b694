#include "container/annotations.h"
#include "container/cgroup_exclusive.h"
#include "container/container.h"
#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/text/json_output.h"
#include "runtimes/runtime.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TEXT(literal) literal, sizeof(literal) - 1
#define DIGITS "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static const char oci_state[] = "{\"id\":\"a\",\"pid\":42,\"bundle\":\"/b\",\"annotations\":{\"k\":\"v\"}}";
static const char stat_line[] =
    "77 (a) R 1 (b\n) S 70 77 77 0 -1 4194560 1 0 0 0 0 0 0 0 20 0 1 0 12345 8 9\n";
static const char runc_state[] = "{\"init_process_pid\":42,\"init_process_start\":7,\"cgroup_paths\":{\"\":"
                                 "\"/u/a\",\"perf_event\":\"/p/a\"},"
                                 "\"config\":{\"labels\":[\"k=a=b\",\"bare\",3,null,\"bundle=/b\"]}}";
static const char store[] =
    "[{\"id\":\"aa1\",\"names\":[\"other\"],\"metadata\":\"{\\\"id\\\":\\\"aa\\\"}\"},"
    "{\"id\":\"aa\",\"names\":[\"web\"],\"image\":\"" DIGITS "\","
    "\"metadata\":\"{\\\"image-name\\\":\\\"shop:2\\\",\\\"name\\\":\\\"old\\\"}\"}]";

static void state_is_parsed(UNUSED void **unused)
{
    struct error error;
    AUTO_STATE struct state state = { 0 };
    assert_int_equal(state_parse(TEXT("{\"id\":\"a\\u0000b\"}"), &state, &error), -EBADMSG);
    assert_int_equal(state_parse(TEXT(oci_state), &state, &error), 0);
    assert_string_equal(state.id, "a");
    assert_int_equal(state.pid, 42);
    assert_string_equal(state.bundle, "/b");
    assert_string_equal(json_string(state.annotations, "k"), "v");
}

static void a_process_name_cannot_shift_the_fields(UNUSED void **unused)
{
    struct task_stat process;
    assert_int_equal(task_parse_stat(TEXT(stat_line), &process), 0);
    assert_int_equal(process.pid, 77);
    assert_int_equal(process.parent, 70);
    assert_int_equal(process.start_ticks, 12345);
    assert_string_equal(process.name, "a) R 1 (b\n");
    assert_false(process.ended);

    assert_int_equal(task_parse_stat(TEXT("7 (a) R 1 7 7 0 -1 4 1 0 0 0 0 0 0 0 20 0 1 0 5"), &process), 0);
    assert_true(process.ended);
    assert_int_equal(task_parse_stat(TEXT("7 (a) S 1"), &process), -EBADMSG);
}

static bool predates(pid_t pid, uint64_t start_ticks, const struct task_stat *first)
{
    return process_predates(&(struct task_stat){ .pid = pid, .start_ticks = start_ticks }, first);
}

static void age_goes_by_ticks_then_by_pids(UNUSED void **unused)
{
    const struct task_stat first = { .pid = 32760, .parent = 32750, .start_ticks = 100 };
    assert_true(predates(32765, 99, &first));
    assert_false(predates(32759, 101, &first));
    assert_true(predates(32759, 100, &first));
    assert_false(predates(32761, 100, &first));
    assert_false(predates(301, 100, &first));
    assert_true(predates(32767, 100, &(struct task_stat){ .pid = 301, .parent = 32767, .start_ticks = 100 }));
}

static void the_recorded_cgroup_is_found_above_the_process(UNUSED void **unused)
{
    assert_int_equal(container_cgroup_length("/a/b/init.scope", "/sys/fs/cgroup/a/b"), strlen("/a/b"));
    assert_int_equal(container_cgroup_length("/a/b/init.scope", "a/b/"), strlen("/a/b"));
    assert_int_equal(container_cgroup_length("/a/a", "/sys/fs/cgroup/a/a"), strlen("/a/a"));
    assert_int_equal(container_cgroup_length("/a/bc", "/a/b"), strlen("/a/bc"));
    assert_int_equal(container_cgroup_length("/a/b", "/"), strlen("/a/b"));
    assert_int_equal(container_cgroup_length("/", "/a"), strlen("/"));
}

static void runc_labels_become_annotations(UNUSED void **unused)
{
    struct error error;
    AUTO_STATE struct state state = { 0 };
    assert_int_equal(runc_parse_state(TEXT(runc_state), &state, &error), 0);
    assert_int_equal(state.start_ticks, 7);
    assert_string_equal(state.cgroup, "/p/a");
    assert_string_equal(state.bundle, "/b");
    assert_int_equal(json_object_object_length(state.annotations), 1);
    assert_string_equal(json_string(state.annotations, "k"), "a=b");
}

static void podman_entry_is_matched_by_its_whole_id(UNUSED void **unused)
{
    struct error error;
    struct identity identity = { 0 };
    assert_int_equal(podman_parse_store(TEXT(store), "a", &identity, &error), -ENOENT);
    assert_int_equal(podman_parse_store(TEXT(store), "other", &identity, &error), -ENOENT);
    assert_int_equal(podman_parse_store(TEXT(store), "aa", &identity, &error), 0);
    assert_string_equal(identity.name, "web");
    assert_string_equal(identity.image, "shop:2");
    assert_string_equal(identity.image_id, "sha256:" DIGITS);
    identity_release(&identity);

    assert_int_equal(
        podman_parse_store(TEXT("[ {\"names\": [\"db\"], \"id\": \"bb\"} ]"), "bb", &identity, &error), 0);
    assert_string_equal(identity.name, "db");
    assert_null(identity.image_id);
    identity_release(&identity);
}

static void annotate(json_object *annotations, const char *key, char byte, size_t length)
{
    AUTO_FREE char *value = memset(must_calloc(length, 1), byte, length);
    json_object_object_add(annotations, key, json_object_new_string_len(value, (int)length));
}

static json_object *passed_on(json_object *annotations, struct warnings *warnings)
{
    struct error error;
    AUTO_BUFFER struct buffer out = { 0 };
    AUTO_JSON json_object *request = NULL;
    json_open_object(&out, NULL);
    annotations_put_json(annotations, &out, warnings);
    json_close_line(&out);
    assert_int_equal(json_parse(out.data, out.length, json_type_object, &request, &error), 0);
    return json_object_get(json_member(request, "annotations", json_type_object));
}

static void settings_and_short_annotations_come_first(UNUSED void **unused)
{
    struct warnings warnings = { 0 };
    AUTO_JSON json_object *annotations = json_object_new_object();
    for (int i = 0; i < 400; i++) {
        AUTO_FREE char *key = must_format("io.ociperf.label.%d", i);
        annotate(annotations, key, 'x', 100);
    }
    annotate(annotations, "io.ociperf.image", 'x', 30 * KIB);
    annotate(annotations, "io.ociperf.events", 'x', 1000);
    annotate(annotations, "io.ociperf.label.team", 'x', 5);

    AUTO_JSON json_object *sent = passed_on(annotations, &warnings);
    assert_non_null(json_string(sent, "io.ociperf.events"));
    assert_non_null(json_string(sent, "io.ociperf.label.team"));
    assert_null(json_string(sent, "io.ociperf.image"));
    assert_int_equal(warnings.count, 1);
    warnings_release(&warnings);
}

static bool fits(char byte, size_t length)
{
    struct warnings warnings = { 0 };
    AUTO_JSON json_object *annotations = json_object_new_object();
    annotate(annotations, "io.ociperf.x", byte, length);
    AUTO_JSON json_object *sent = passed_on(annotations, &warnings);
    bool was_sent = json_string(sent, "io.ociperf.x");
    assert_int_equal(warnings.count, !was_sent);
    warnings_release(&warnings);
    return was_sent;
}

static void the_budget_is_of_the_bytes_that_arrive(UNUSED void **unused)
{
    size_t room = PROTOCOL_ANNOTATIONS_MAX - strlen("io.ociperf.x");
    assert_true(fits('x', room));
    assert_false(fits('x', room + 1));
    assert_true(fits('\xff', room / 3));
    assert_false(fits('\xff', room / 3 + 1));
}

/* Each copy is exactly as long as its text, so that a sanitizer sees a read past the end. */
static void json_that_is_cut_short_is_rejected(UNUSED void **unused)
{
    struct error error;
    for (size_t length = 0; length < strlen(oci_state); length++) {
        AUTO_FREE char *text = must_copy(oci_state, length);
        AUTO_STATE struct state state = { 0 };
        assert_int_equal(state_parse(text, length, &state, &error), -EBADMSG);
    }
    for (size_t length = 0; length < strlen(runc_state); length++) {
        AUTO_FREE char *text = must_copy(runc_state, length);
        AUTO_STATE struct state state = { 0 };
        assert_int_equal(runc_parse_state(text, length, &state, &error), -EBADMSG);
    }
    for (size_t length = 0; length < strlen(store) - 1; length++) {
        AUTO_FREE char *text = must_copy(store, length);
        struct identity identity = { 0 };
        assert_true(podman_parse_store(text, length, "aa", &identity, &error) < 0);
        assert_null(identity.name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(state_is_parsed),
        cmocka_unit_test(a_process_name_cannot_shift_the_fields),
        cmocka_unit_test(age_goes_by_ticks_then_by_pids),
        cmocka_unit_test(the_recorded_cgroup_is_found_above_the_process),
        cmocka_unit_test(runc_labels_become_annotations),
        cmocka_unit_test(podman_entry_is_matched_by_its_whole_id),
        cmocka_unit_test(settings_and_short_annotations_come_first),
        cmocka_unit_test(the_budget_is_of_the_bytes_that_arrive),
        cmocka_unit_test(json_that_is_cut_short_is_rejected),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
