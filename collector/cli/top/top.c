#include "cli/top/keys.h"
#include "cli/top/table.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/client/run_object.h"
#include "lib/terminal/options.h"
#include "lib/terminal/output.h"
#include "lib/text/parse.h"

#include <strings.h>
#include <unistd.h>

#define INTERVAL_DEFAULT "2s"

/* Each line once, however many rows it is about. */
static void add_notes(const struct top_selection *selection, struct buffer *out)
{
    AUTO_BUFFER struct buffer notes = { 0 };
    struct table seen = { 0 };

    for (size_t i = 0; i < selection->count; i++)
        top_row_notes(selection->rows[i], &notes);
    for (size_t at = 0, size; at < notes.length; at += size) {
        size = strcspn(notes.data + at, "\n") + 1;
        if (!table_put(&seen, notes.data + at, size, &seen))
            buffer_add(out, notes.data + at, size);
    }
    table_release(&seen, NULL);
}

static int print_round(const struct top_feed *feed, const struct top_order *order)
{
    AUTO_SELECTION struct top_selection selection = top_select(&feed->current, order);
    AUTO_BUFFER struct buffer out = { 0 };

    if (feed->invocation->json) {
        top_json(&feed->current, &selection, &out);
        return output_print(&out);
    }
    top_summary(&feed->current, &selection, &out);
    buffer_add_char(&out, '\n');
    top_table(&selection, order, 0, &out);
    add_notes(&selection, &out);
    if (feed->rounds_left > 0)
        buffer_add_char(&out, '\n');
    return output_print(&out);
}

static bool fetch(struct top_feed *feed)
{
    struct error error;
    struct timespec due = clock_timespec(feed->due);

    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL) == EINTR) {
    }
    int r = top_feed_step(feed, NO_DEADLINE, &error);
    if (r < 0)
        log_error("%s", error.text);
    return r >= 0;
}

static int follow(struct top_feed *feed, const struct top_order *order)
{
    if (!fetch(feed))
        return EXIT_FAILURE;
    if (!feed->invocation->json && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
        top_interact(feed, *order))
        return EXIT_SUCCESS;

    int status = EXIT_SUCCESS;
    while (feed->rounds_left > 0 && status == EXIT_SUCCESS)
        status = fetch(feed) ? print_round(feed, order) : EXIT_FAILURE;
    return status;
}

static bool find_column(const char *key, enum top_column *ret)
{
    for (*ret = 0; *ret < TOP_COLUMN_COUNT; ++*ret)
        if (top_column(*ret).key && strcasecmp(top_column(*ret).key, key) == 0)
            return true;
    return false;
}

static char *list_sort_keys(void)
{
    struct buffer list = { 0 };
    buffer_add_text(&list, top_column(TOP_NAME).key);
    for (enum top_column column = TOP_MEASURES; column < TOP_COLUMN_COUNT; column++)
        if (top_column(column).key)
            buffer_add_format(&list, "%s%s", column + 1 < TOP_COLUMN_COUNT ? ", " : " or ",
                              top_column(column).key);
    return buffer_take(&list);
}

static int run_top(struct invocation *invocation)
{
    const char *interval = NULL, *count = NULL, *sort = NULL;
    AUTO_FREE char *sort_keys = list_sort_keys();
    struct top_order order = { .column = TOP_CPUS };
    const struct option_spec specs[] = {
        { "interval", 'i', "DURATION", "the length of a round (default " INTERVAL_DEFAULT ")",
          .value = &interval },
        { "count", 'n', "ROUNDS", "stop after this many rounds", .value = &count },
        { "sort", 's', "COLUMN", sort_keys, .value = &sort },
        { "filter", 0, "TEXT", "show only containers with this in their name or image",
          .value = &order.filter },
        { "namespace", 0, "NS", NAMESPACE_HELP, .value = &order.namespace },
    };
    int status = options_parse(invocation, specs, ARRAY_SIZE(specs), NULL);
    if (status != OPTIONS_PARSED)
        return status;

    struct top_feed feed = { .invocation = invocation, .rounds_left = UINT64_MAX };
    struct error error;
    if (parse_duration(interval ?: INTERVAL_DEFAULT, 100 * MILLISECOND, HOUR, &feed.interval, &error) < 0)
        return usage_error(invocation->command, "--interval: %s", error.text);
    if (count && parse_number(count, 1, UINT32_MAX, &feed.rounds_left, &error) < 0)
        return usage_error(invocation->command, "--count: %s", error.text);
    if (sort && !find_column(sort, &order.column))
        return usage_error(invocation->command, "--sort: '%s' is not %s", sort, sort_keys);
    if (order.filter && strlen(order.filter) > TOP_FILTER_MAX)
        return usage_error(invocation->command, "--filter is longer than %d bytes", TOP_FILTER_MAX);

    status = follow(&feed, &order);
    top_feed_release(&feed);
    return status;
}

const struct command command_top = {
    .name = "top",
    .arguments = "[OPTION]...",
    .summary = "show which containers are busy now",
    .description =
        "Shows each container's rates, busiest first. Enter shows the selected one's hottest functions,\n"
        "w says why it is slow, ? lists the keys and q quits. When piped, it prints a table for each round.",
    .asks_collector = true,
    .run = run_top,
};
