#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/loop/job_queue.h"
#include "scratch.h"
#include "storage/profile_folder.h"
#include "storage/profile_store.h"

#include <glob.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define IMAGE_ID "sha256:0123456789abcdef"
#define FIRST_START UINT64_C(1766640000000000)

static sd_event *loop;
static struct profile_store *store;
static char last_log[2048];

static void keep_log(UNUSED int priority, const char *line)
{
    snprintf(last_log, sizeof last_log, "%s", line);
}

static void reopen(uint64_t size_limit)
{
    struct error error;
    if (store)
        profile_store_close(MOVE(store), clock_monotonic() + MINUTE);
    assert_int_equal(profile_store_open(loop, "profiles", size_limit, 25, &store, &error), 0);
}

static int set_up(void **state)
{
    log_set_sink(keep_log);
    if (scratch_enter(state) < 0 || sd_event_new(&loop) < 0)
        return -1;
    reopen(MIB);
    return 0;
}

static int tear_down(void **state)
{
    if (store)
        profile_store_close(MOVE(store), clock_monotonic() + MINUTE);
    sd_event_unref(loop);
    return scratch_leave(state);
}

static char *header_of(const char *id, const char *name, uid_t uid, unsigned microsecond)
{
    return must_format(
        "{\"version\":1,\"container\":{\"id\":\"%s\",\"name\":\"%s\",\"image\":\"shop\",\"uid\":%u},"
        "\"image_id\":\"" IMAGE_ID "\",\"started\":1766640000.%06u}",
        id, name, uid, microsecond);
}

/* Its data is its id, a NUL and a newline, then `padding` bytes. */
static void put(const char *id, const char *name, uid_t uid, unsigned microsecond, size_t padding)
{
    AUTO(profile_part) *part = NEW(struct profile_part);
    part->header = header_of(id, name, uid, microsecond);
    buffer_add_format(&part->data, "%s%c\n%*s", id, '\0', (int)padding, "");
    profile_store_put(store, part);
}

struct found {
    bool done;
    int failure;
    char text[1024]; /* the data's ids, or the error */
    size_t count;
    size_t bytes;
    size_t left_out;
    size_t pages;
};

static void on_found(const struct profile_findings *findings, void *userdata)
{
    struct found *found = userdata;
    AUTO_BUFFER struct buffer ids = { 0 };
    found->done = findings->unread_count == 0;
    found->failure = findings->failure;
    found->left_out = findings->left_out;
    found->pages++;
    buffer_add_text(&ids, found->text);
    for (size_t i = 0; i < findings->count; i++) {
        buffer_add_format(&ids, "%s%s", found->count++ > 0 ? " " : "",
                          buffer_text(&findings->parts[i]->data));
        found->bytes += findings->parts[i]->data.length;
    }
    snprintf(found->text, sizeof found->text, "%s",
             findings->failure ? findings->error.text : buffer_text(&ids));
}

static void wait_for_page(struct profile_search *search, const struct found *found)
{
    profile_search_continue(search);
    for (size_t pages = found->pages; found->pages == pages;)
        assert_true(sd_event_run(loop, MINUTE / MICROSECOND) > 0);
}

static struct found find(struct profile_query query)
{
    struct found found = { 0 };
    struct profile_search *search = profile_store_find(store, &query, on_found, &found);
    assert_false(found.done);
    while (!found.done)
        wait_for_page(search, &found);
    return found;
}
#define FIND(...) find((struct profile_query){ __VA_ARGS__ })

#define assert_found(expected, ...)                                                                          \
    do {                                                                                                     \
        struct found found_ = FIND(__VA_ARGS__);                                                             \
        assert_string_equal(found_.text, expected);                                                          \
    } while (0)

static char *file_numbered(unsigned number)
{
    AUTO_FREE char *pattern = must_format("profiles/%012u-*.profile", number);
    glob_t paths;
    char *path = glob(pattern, 0, NULL, &paths) == 0 ? must_strdup(paths.gl_pathv[0]) : NULL;
    globfree(&paths);
    return path;
}

static void a_profile_is_private_and_outlasts_a_restart(UNUSED void **state)
{
    put("a1", "web", 0, 1, 100);
    reopen(MIB);
    struct found found = FIND(.container = "web");
    assert_string_equal(found.text, "a1");
    assert_int_equal(found.bytes, 104);

    struct stat status;
    AUTO_FREE char *path = file_numbered(1);
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
}

static void containers_are_looked_up_as_everywhere(UNUSED void **state)
{
    put("db12", "web", 0, 1, 0);
    assert_found("db12", .container = "db");
    put("db34", "web", 0, 3, 0);
    put("x", "web", 0, 2, 0);
    assert_int_equal(FIND(.container = "db").failure, -ENOTUNIQ);
    assert_found("db34", .container = "web");
    put("56", "db", 0, 4, 0);
    assert_found("56", .container = "db");
    put("db", "cache", 0, 0, 0);
    assert_found("db", .container = "db");
    assert_int_equal(FIND(.container = "").failure, -ENOENT);
}

static void a_start_picks_one_run_of_an_id(UNUSED void **state)
{
    for (unsigned microsecond = 0; microsecond < 20; microsecond++)
        put("a1", "web", 0, microsecond, microsecond);
    for (unsigned microsecond = 0; microsecond < 20; microsecond++)
        assert_int_equal(FIND(.container = "a1", .started = FIRST_START + microsecond).bytes,
                         4 + microsecond);
    assert_int_equal(FIND(.container = "web", .started = FIRST_START).failure, -ENOENT);
}

static void users_see_their_own_and_those_come_first(UNUSED void **state)
{
    put("ours", "web", 1000, 1, 0);
    put("web", "theirs", 2000, 2, 0);
    assert_found("ours", .container = "web", .caller.uid = 1000, .caller.sees_all = true);
    assert_int_equal(FIND(.container = "web", .caller.sees_all = true).failure, -ENOTUNIQ);
    assert_found("web", .container = "uid:2000:web", .caller.sees_all = true);
    assert_int_equal(FIND(.container = "theirs", .caller.uid = 1000).failure, -ENOENT);
    assert_found("ours", .image = "shop", .caller.uid = 1000);
    assert_found("ours web", .image = IMAGE_ID, .caller.sees_all = true);
    assert_found("ours web", .image = "0123456789ab", .caller.sees_all = true);
    assert_int_equal(FIND(.image = "0123", .caller.sees_all = true).failure, -ENOENT);
}

static void the_oldest_go_first_and_none_for_one_that_cannot_fit(UNUSED void **state)
{
    reopen(3500);
    put("a", "web", 0, 1, 1000);
    put("b", "web", 0, 2, 1000);
    put("c", "web", 0, 3, 1000);
    put("d", "web", 0, 4, 1000);
    put("e", "web", 0, 5, 4000);
    assert_found("b c d", .image = "shop");
    assert_null(file_numbered(1));
    assert_int_equal(profile_store_failures(store), 1);
    assert_non_null(strstr(last_log, "profile-storage"));

    reopen(1500);
    assert_found("d", .image = "shop");
}

static void files_and_findings_have_a_count_limit(UNUSED void **state)
{
    put("a", "web", 0, 1, 0);
    assert_found("a", .image = "shop");
    AUTO_FREE char *first = file_numbered(1);
    for (unsigned number = 2; number <= STORED_PROFILES_MAX + 5; number++) {
        AUTO_FREE char *path = must_format("profiles/%012u%s", number, strchr(first, '-'));
        assert_int_equal(link(first, path), 0);
    }

    reopen(100 * MIB);
    struct found found = FIND(.image = "shop");
    assert_int_equal(found.count, FOUND_PROFILES_MAX);
    assert_int_equal(found.left_out, STORED_PROFILES_MAX - FOUND_PROFILES_MAX);
    assert_null(file_numbered(5));
}

static void foreign_files_are_passed_over_and_kept(UNUSED void **state)
{
    static const char *const contents[] = { "", "{\"version\":1", "[]\n", "{\"version\":1}\n",
                                            "{\"version\":2}\n" };
    assert_int_equal(file_make_directories("profiles", 0700), 0);
    for (size_t i = 0; i < ARRAY_SIZE(contents); i++) {
        AUTO_FREE char *path = must_format("profiles/%012zu-00000000.profile", i + 1);
        scratch_write(path, contents[i]);
    }
    assert_int_equal(mkfifo("profiles/000000000006-00000000.profile", 0600), 0);
    scratch_write("profiles/000000000007-00000000.profile.tmp", "cut short");

    reopen(200);
    put("a", "web", 0, 1, 0);
    put("b", "web", 0, 2, 0);
    assert_found("b", .image = "shop");
    assert_non_null(strstr(last_log, "6 of the files"));
    assert_int_equal(access("profiles/000000000007-00000000.profile.tmp", F_OK), -1);
    for (size_t i = 0; i < ARRAY_SIZE(contents); i++) {
        AUTO_FREE char *path = file_numbered((unsigned)i + 1);
        AUTO_BUFFER struct buffer text = { 0 };
        assert_int_equal(file_read_at(AT_FDCWD, path, KIB, &text), 0);
        assert_string_equal(buffer_text(&text), contents[i]);
    }
}

static void damaged_stacks_cost_that_profile_alone(UNUSED void **state)
{
    put("a", "web", 0, 1, 1000);
    put("b", "db", 0, 2, 1000);
    assert_found("a b", .image = "shop");
    AUTO_FREE char *path = file_numbered(1);
    assert_int_equal(truncate(path, 500), 0);

    struct found found = FIND(.image = "shop");
    assert_string_equal(found.text, "b");
    assert_int_equal(found.left_out, 1);
    found = FIND(.container = "web");
    assert_int_equal(found.failure, -EBADMSG);
    assert_non_null(strstr(found.text, path));
}

static void a_folder_that_cannot_be_made_is_counted_and_tried_again(UNUSED void **state)
{
    scratch_write("profiles", "a file in its place");
    reopen(MIB); /* or the store's thread may have looked before the file was there */
    put("a", "web", 0, 1, 0);
    assert_true(FIND(.image = "shop").failure < 0);
    assert_int_equal(profile_store_failures(store), 1);
    assert_int_equal(unlink("profiles"), 0);
    put("b", "web", 0, 2, 0);
    assert_found("b", .image = "shop");
}

static void put_span(const char *members, size_t size)
{
    AUTO(profile_part) *part = NEW(struct profile_part);
    part->header =
        must_format("{\"version\":1,\"container\":{\"id\":\"a\",\"name\":\"web\",\"image\":\"shop\","
                    "\"uid\":0},\"started\":1,%s}",
                    members);
    memset(buffer_reserve(&part->data, size), 'x', size);
    buffer_commit(&part->data, size);
    profile_store_put(store, part);
}

static void a_checkpoint_counts_only_until_it_is_replaced(UNUSED void **state)
{
    put_span("\"from\":1,\"checkpoint\":true", 1);
    put_span("\"from\":1,\"checkpoint\":true", 2);
    assert_int_equal(FIND(.image = "shop").failure, -ENOENT); /* its recording has it */
    assert_null(file_numbered(1));

    reopen(MIB);
    put_span("\"from\":2,\"checkpoint\":true", 3);
    assert_int_equal(FIND(.image = "shop").count, 1);
    AUTO_FREE char *checkpoint = file_numbered(3);
    assert_int_equal(link(checkpoint, "kept"), 0);
    put_span("\"from\":2", 4);
    assert_int_equal(FIND(.image = "shop", .limit = 1).count, 2);

    /* As after a crash between the write and the removal. */
    assert_int_equal(link("kept", checkpoint), 0);
    reopen(MIB);
    assert_int_equal(FIND(.image = "shop").count, 2);
    assert_null(file_numbered(3));
}

static void cancelled_and_closed_searches_are_not_answered(UNUSED void **state)
{
    const struct profile_query query = { .image = "shop" };
    struct found found = { 0 };
    profile_search_cancel(profile_store_find(store, &query, on_found, &found));
    find(query);
    profile_store_find(store, &query, on_found, &found);
    reopen(MIB);
    assert_false(found.done);
}

static void a_search_reads_a_page_at_a_time_and_notices_removals(UNUSED void **state)
{
    const struct profile_query query = { .image = "shop" };
    struct found found = { 0 }, abandoned = { 0 };
    reopen(4 * MIB);
    put("a", "a", 0, 1, MIB);
    put("b", "b", 0, 2, MIB);
    put("c", "c", 0, 3, MIB);
    struct profile_search *search = profile_store_find(store, &query, on_found, &abandoned);
    wait_for_page(search, &abandoned);
    profile_search_cancel(search);

    search = profile_store_find(store, &query, on_found, &found);
    wait_for_page(search, &found);
    assert_string_equal(found.text, "a");
    put("d", "d", 0, 4, 2 * MIB);
    wait_for_page(search, &found);
    assert_true(found.done);
    assert_string_equal(found.text, "a c");
    assert_int_equal(found.left_out, 1);
    assert_int_equal(abandoned.count, 1);
}

static sem_t gate;
static size_t ran;
static size_t finished;

static void wait_at_gate(UNUSED struct job *job)
{
    if (ran++ == 0)
        sem_wait(&gate);
}

static void count_finished(UNUSED struct job *job)
{
    finished++;
}

static void a_stuck_queue_refuses_what_passes_its_limits(UNUSED void **state)
{
    static struct job jobs[QUEUED_JOBS_MAX + 2];
    struct job_queue *queue;
    struct error error;
    sem_init(&gate, 0, 0);
    assert_int_equal(job_queue_start(loop, &queue, &error), 0);

    for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
        jobs[i] = (struct job){ .run = wait_at_gate, .finish = count_finished };
        jobs[i].bytes = i < 2 ? QUEUED_BYTES_MAX : 0;
        job_queue_submit(queue, &jobs[i]);
        assert_int_equal(jobs[i].refused, i == 1 || i == ARRAY_SIZE(jobs) - 1);
    }
    while (finished < 2)
        assert_true(sd_event_run(loop, MINUTE / MICROSECOND) > 0);

    sem_post(&gate);
    assert_true(job_queue_stop(queue, clock_monotonic() + MINUTE));
    assert_int_equal(ran, QUEUED_JOBS_MAX);
    assert_int_equal(finished, ARRAY_SIZE(jobs));
}

static void a_user_evicts_only_their_own(UNUSED void **state)
{
    put("roots", "roots", 0, 1, 400 * KIB);
    put("bobs", "bobs", 1001, 2, 100 * KIB);
    put("early", "early", 1000, 3, 100 * KIB);
    for (unsigned i = 0; i < 20; i++)
        put("later", "later", 1000, 4 + i, 100 * KIB);
    assert_int_equal(FIND(.container = "early", .caller.uid = 1000).failure, -ENOENT);
    assert_found("later later", .image = "shop", .caller.uid = 1000);
    assert_found("bobs", .container = "bobs", .caller.uid = 1001);

    for (uid_t subordinate = 2000; subordinate < 2020; subordinate++)
        put("many", "many", subordinate, 30, 100 * KIB);
    assert_found("roots", .container = "roots");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_profile_is_private_and_outlasts_a_restart, set_up, tear_down),
        cmocka_unit_test_setup_teardown(containers_are_looked_up_as_everywhere, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_start_picks_one_run_of_an_id, set_up, tear_down),
        cmocka_unit_test_setup_teardown(users_see_their_own_and_those_come_first, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_oldest_go_first_and_none_for_one_that_cannot_fit, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(files_and_findings_have_a_count_limit, set_up, tear_down),
        cmocka_unit_test_setup_teardown(foreign_files_are_passed_over_and_kept, set_up, tear_down),
        cmocka_unit_test_setup_teardown(damaged_stacks_cost_that_profile_alone, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_folder_that_cannot_be_made_is_counted_and_tried_again, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_checkpoint_counts_only_until_it_is_replaced, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_search_reads_a_page_at_a_time_and_notices_removals, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(cancelled_and_closed_searches_are_not_answered, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_stuck_queue_refuses_what_passes_its_limits, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_user_evicts_only_their_own, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
