#include "cli/common/history_choice.h"
#include "cli/common/run_list.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/client/run_object.h"
#include "lib/terminal/figure.h"
#include "lib/terminal/options.h"
#include "lib/text/parse_time.h"

#include <strings.h>

#define LIMIT_DEFAULT "100"
#define LIMIT_MAX 10000
#define OUTAGES_SHOWN 3

/* If older runs are left out, the window begins with the first that is shown. */
static void report_outages(const struct reply *reply, bool has_more)
{
    double window = 0;
    if (has_more)
        json_number(reply->runs[0].object, "started", &window);
    const struct reply_outage *outage = reply->outages;
    size_t count = reply->outage_count;
    for (; count > 0 && outage->until < window; count--)
        outage++;

    if (count > OUTAGES_SHOWN) {
        size_t earlier = count - (OUTAGES_SHOWN - 1);
        log_warning("the collector was down %zu times between %s and %s: runs of those times may be missing",
                    earlier, figure_time(outage->from).text, figure_time(outage[earlier - 1].until).text);
        outage += earlier;
        count -= earlier;
    }
    for (; count > 0; count--, outage++)
        log_warning("the collector was down for %s from %s: runs of that time may be missing",
                    figure_span(outage->until - outage->from).text, figure_time(outage->from).text);
}

static int parse_until(const struct command *command, const char *until, struct history_choice *choice)
{
    struct error error;
    uint64_t now = clock_wall(), time;
    if (parse_time(until, now, &time, &error) < 0)
        return usage_error(command, "--until: %s", error.text);
    choice->until = now - MIN(now, time);
    if (choice->since && choice->until >= choice->since)
        return usage_error(command, "--until: '%s' is not after the time of --since", until);
    return OPTIONS_PARSED;
}

/* A column's title in either case, or a measure as `diff` takes it. */
static int parse_sort(const struct command *command, const char *typed, struct history_choice *choice,
                      struct run_list_form *form)
{
    static const char *const others[] = { "id",   "namespace", "name", "image",    "ended",
                                          "exit", "cpus",      "ipc",  "switches", "faults" };
    enum measure measure;
    if (!measure_find(typed, &measure))
        for (measure = 0; measure < MEASURE_COUNT; measure++) {
            const char *title = measure_specs[measure].list_title ?: measure_specs[measure].alias;
            if (title && strcasecmp(typed, title) == 0)
                break;
        }
    if (measure < MEASURE_COUNT) {
        choice->sort = measure_specs[measure].name;
        form->columns[measure] = true;
    }
    for (size_t i = 0; i < ARRAY_SIZE(others); i++)
        if (strcasecmp(typed, others[i]) == 0)
            choice->sort = others[i];
    if (!choice->sort)
        return usage_error(command, "--sort: '%s' is no column of `runs --wide`, such as elapsed or wait",
                           typed);
    return OPTIONS_PARSED;
}

static int check_filters(const struct command *command, const struct history_choice *choice)
{
    if (choice->name && !*choice->name)
        return usage_error(command, "--name is empty");
    for (size_t i = 0; i < choice->labels.count; i++)
        if (choice->labels.items[i][0] == '=' || !strchr(choice->labels.items[i], '='))
            return usage_error(command, "--label takes KEY=VALUE, not '%s'", choice->labels.items[i]);
    return OPTIONS_PARSED;
}

static int run_runs(struct invocation *invocation)
{
    struct history_choice choice = { 0 };
    struct run_list_form form = { .detail = LIST_WITH_END };
    AUTO_WORDS struct words labels = { 0 };
    const char *since = NULL, *until = NULL, *limit = NULL, *sort = NULL;
    const struct option_spec specs[] = {
        { "image", .argument = "REF",
          .help = "only this image's: its reference, or 12 or more digits of its id",
          .value = &choice.image },
        { "name", .argument = "NAME", .help = "only those of this name", .value = &choice.name },
        { "namespace", .argument = "NS", .help = NAMESPACE_HELP, .value = &choice.namespace },
        { "label", .argument = "KEY=VALUE", .help = "only those with this label; may be repeated",
          .values = &labels },
        { "failed", .help = "only those that failed", .flag = &choice.only_failed },
        { "since", .argument = "TIME", .help = "only those that ended since then, such as 12h or 03:10",
          .value = &since },
        { "until", .argument = "TIME", .help = "only those that had ended by then", .value = &until },
        { "sort", .argument = "COLUMN", .help = "the highest first, such as elapsed, wait or peak-mem",
          .value = &sort },
        { "limit", 'n', "NUMBER", "how many to list (default " LIMIT_DEFAULT ")", .value = &limit },
        { "wide", 'w', .help = RUN_LIST_WIDE_HELP, .flag = &form.is_wide },
    };
    int status = options_parse(invocation, specs, ARRAY_SIZE(specs), NULL);
    choice.labels = labels;
    form.namespace = choice.namespace;
    if (status == OPTIONS_PARSED)
        status = history_choice_parse(invocation->command, since, limit ?: LIMIT_DEFAULT, LIMIT_MAX, &choice);
    if (status == OPTIONS_PARSED && until)
        status = parse_until(invocation->command, until, &choice);
    if (status == OPTIONS_PARSED && sort)
        status = parse_sort(invocation->command, sort, &choice, &form);
    if (status == OPTIONS_PARSED)
        status = check_filters(invocation->command, &choice);
    if (status != OPTIONS_PARSED)
        return status;

    AUTO_REPLY struct reply reply = { 0 };
    bool has_more;
    if (history_choice_ask(invocation, &choice, &reply, &has_more) < 0)
        return EXIT_FAILURE;

    status = run_list_print(invocation, &reply, form);
    report_outages(&reply, has_more && !sort);
    if (has_more)
        log_warning("these are only the %s %zu runs: --limit takes up to %d", sort ? "first" : "latest",
                    reply.count, LIMIT_MAX);
    return status;
}

const struct command command_runs = {
    .name = "runs",
    .arguments = "[OPTION]...",
    .summary = "list the final counts of ended runs",
    .description = "Lists the latest runs in the collector's history, in the order of their ends, and\n"
                   "their totals. Filters and --sort cover the whole history.",
    .asks_collector = true,
    .run = run_runs,
};
