#include "cli/common/history_choice.h"
#include "cli/diff/growth.h"
#include "cli/diff/pairing.h"
#include "cli/diff/report.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/client/run_object.h"
#include "lib/protocol/protocol.h"
#include "lib/terminal/options.h"
#include "lib/terminal/output.h"
#include "lib/text/json_output.h"

#define EXIT_OVER_THRESHOLD 3
#define LIMIT_DEFAULT "20"
#define LIMIT_MAX 1000
#define PERCENT_MAX 1e6

/* An event's name may have an = of its own. Gives the name's length, or 0 for a mistake. */
static size_t parse_gate(const char *text, double *ret_percent)
{
    const char *equals = strrchr(text, '=');
    if (!equals)
        return 0;
    const char *number = equals + 1;
    char *end;
    *ret_percent = strtod(number, &end);
    bool is_plain = end > number && end == number + strspn(number, "0123456789.");
    return is_plain && (text_equal(end, "%") || !*end) && *ret_percent <= PERCENT_MAX
               ? (size_t)(equals - text)
               : 0;
}

static int check_usage(const struct command *command, const struct words *operands, const struct words *gates)
{
    if (operands->count != SIDE_COUNT)
        return usage_error(command, "give BEFORE and AFTER, each a container or image:REF");
    for (size_t i = 0; i < SIDE_COUNT; i++)
        if (!*operands->items[i] || text_equal(operands->items[i], "image:"))
            return usage_error(command, "'%s' names nothing: give a container or image:REF",
                               operands->items[i]);

    double percent;
    for (size_t i = 0; i < gates->count; i++)
        if (parse_gate(gates->items[i], &percent) == 0)
            return usage_error(
                command,
                "--fail-over takes METRIC=PERCENT%%, such as page-faults=5%%, from 0 to %.0f%%; "
                "not '%s'",
                PERCENT_MAX, gates->items[i]);
    return OPTIONS_PARSED;
}

static int ask_for_container(const struct invocation *invocation, struct side *side)
{
    AUTO_BUFFER struct buffer request = { 0 };
    protocol_open_request(&request, "stat");
    json_put_string(&request, "container", side->typed);
    int r = ask_for_runs(invocation, &request, NO_DESCRIPTOR, &side->reply);
    if (r == -EREMOTEIO && strpbrk(side->typed, ":/"))
        log_info("hint: for an image's runs, write image:%s", side->typed);
    return r;
}

static bool fetch_side(const struct invocation *invocation, struct history_choice choice, struct side *side)
{
    choice.image = text_after(side->typed, "image:");
    if ((choice.image ? history_choice_ask(invocation, &choice, &side->reply, &side->has_more)
                      : ask_for_container(invocation, side)) < 0)
        return false;
    if (side->reply.count == 0) {
        log_error("no run of %s has ended in that time: give a longer --since", side->typed);
        return false;
    }
    json_object *run = side->reply.runs[0].object;
    if (side->reply.count == 1 && text_equal(run_text(run, "state"), "refused")) {
        log_error("%s was not counted: %s", side->typed, run_text(run, "error"));
        return false;
    }
    return true;
}

static bool apply_gates(struct comparison *comparison, const struct words *gates)
{
    for (size_t i = 0; i < gates->count; i++) {
        double percent = 0;
        struct error error;
        AUTO_FREE char *name = must_strndup(gates->items[i], parse_gate(gates->items[i], &percent));
        if (comparison_gate(comparison, name, percent, &error) < 0) {
            log_error("%s", error.text);
            return false;
        }
    }
    return true;
}

/* Enough of them that the figure is visibly over its limit. */
static int decimals_to_show(double excess)
{
    int decimals = 2;
    for (double last_place = 0.01; excess < last_place && decimals < 10; decimals++)
        last_place /= 10;
    return decimals;
}

static void explain_metric(const char *prefix, const struct metric *metric)
{
    const char *unknown = metric->sides[BEFORE].unknown ?: metric->sides[AFTER].unknown;
    double change;
    if (metric->verdict == VERDICT_UNKNOWN && unknown)
        log_error("%scannot judge %s, which is unknown: %s", prefix, metric->name, unknown);
    else if (metric->verdict == VERDICT_OVER && metric_change(metric, &change))
        log_error("%s%s rose by %.*f%%, which is over %.10g%%", prefix, metric->name,
                  decimals_to_show(change - metric->threshold), change, metric->threshold);
    else if (metric->verdict == VERDICT_OVER)
        log_error("%s%s rose from 0, which is over any limit", prefix, metric->name);
}

static void explain_pairing(const struct invocation *invocation, const struct pairing *pairing,
                            bool is_one_of_several)
{
    AUTO_FREE char *name = selection_name(&pairing->sides[AFTER]);
    AUTO_FREE char *prefix = is_one_of_several ? must_format("%s: ", name) : must_strdup("");
    for (size_t i = 0; i < pairing->flaws.count; i++) {
        if (pairing->verdict == VERDICT_NOT_GATED)
            log_warning("%s%s", prefix, pairing->flaws.texts[i]);
        else
            log_error("%scannot judge: %s", prefix, pairing->flaws.texts[i]);
    }
    for (size_t i = 0; i < pairing->metric_count; i++)
        explain_metric(prefix, &pairing->metrics[i]);
    if (pairing->verdict == VERDICT_OVER)
        growth_explain(invocation, pairing, prefix);
}

/* Gives the exit status. */
static int explain(const struct invocation *invocation, const struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->notes.count; i++)
        log_warning("%s", comparison->notes.texts[i]);
    for (size_t i = 0; i < comparison->pairing_count; i++)
        explain_pairing(invocation, &comparison->pairings[i], comparison->pairing_count > 1);

    if (comparison->verdict == VERDICT_UNKNOWN)
        return EXIT_FAILURE;
    return comparison->verdict == VERDICT_OVER ? EXIT_OVER_THRESHOLD : EXIT_SUCCESS;
}

static int run_diff(struct invocation *invocation)
{
    AUTO_WORDS struct words operands = { 0 };
    AUTO_WORDS struct words gates = { 0 };
    struct history_choice choice = { .to_compare = true };
    const char *since = NULL, *limit = NULL;
    const struct option_spec specs[] = {
        { "fail-over", .argument = "METRIC=PERCENT%",
          .help = "exit 3 if this row of the table rose by more; may be repeated", .values = &gates },
        { "since", .argument = "TIME", .help = "of an image, only the runs that ended since then",
          .value = &since },
        { "limit", 'n', "NUMBER", "how many of an image's latest runs count (default " LIMIT_DEFAULT ")",
          .value = &limit },
    };
    int status = options_parse(invocation, specs, ARRAY_SIZE(specs), &operands);
    if (status == OPTIONS_PARSED)
        status = check_usage(invocation->command, &operands, &gates);
    if (status == OPTIONS_PARSED)
        status = history_choice_parse(invocation->command, since, limit ?: LIMIT_DEFAULT, LIMIT_MAX, &choice);
    if (status != OPTIONS_PARSED)
        return status;

    AUTO_COMPARISON struct comparison comparison = { 0 };
    for (size_t i = 0; i < SIDE_COUNT; i++) {
        comparison.sides[i].typed = operands.items[i];
        if (!fetch_side(invocation, choice, &comparison.sides[i]))
            return EXIT_FAILURE;
    }
    struct error error;
    if (pairings_make(&comparison, &error) < 0) {
        log_error("%s", error.text);
        return EXIT_FAILURE;
    }
    comparison_make(&comparison);
    if (!apply_gates(&comparison, &gates))
        return EXIT_FAILURE;

    AUTO_BUFFER struct buffer out = { 0 };
    if (invocation->json)
        comparison_report_json(&comparison, &out);
    else
        comparison_report(&comparison, &out);
    return output_print(&out) ?: explain(invocation, &comparison);
}

const struct command command_diff = {
    .name = "diff",
    .arguments = "BEFORE AFTER [--fail-over METRIC=PERCENT%]... [--json]",
    .summary = "compare two runs or two images, and gate on a rise",
    .description =
        "Compares times, waits, memory and each event, for each command that both sides ran. A side is a\n"
        "container, or image:REF for the median of an image's latest runs. With --fail-over the exit status\n"
        "is 3 if a metric rose by more than its limit, and 1 if a gated value is unknown, or a run failed,\n"
        "was refused, is still running, was stopped while others ended by themselves, or is marked\n"
        "late-start, gap or shared-cgroup.",
    .asks_collector = true,
    .run = run_diff,
};
