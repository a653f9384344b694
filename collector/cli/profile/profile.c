#include "cli/common/stream.h"
#include "cli/profile/destination.h"
#include "cli/profile/progress.h"
#include "cli/profile/request.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/client/profile_format.h"
#include "lib/client/profile_gather.h"
#include "lib/profile/functions.h"
#include "lib/profile/quality.h"
#include "lib/profile/selection.h"
#include "lib/terminal/figure.h"
#include "lib/terminal/options.h"
#include "lib/text/parse.h"

#include <strings.h>

#define ROWS_DEFAULT "40"
#define SPLIT_ROWS_DEFAULT "10"

struct side {
    struct arguments arguments;
    struct buffer request;
};

static void side_release(struct side *side)
{
    buffer_release(&side->request);
}

struct rendering {
    enum profile_format format;
    struct table_options table;
};

/* Sets the image, if the operand names one. */
static int check_operands(const struct command *command, struct arguments *arguments,
                          const struct words *containers)
{
    if (containers->count > 1)
        return usage_error(command,
                           "unexpected argument '%s': give one CONTAINER, or merge runs with --image",
                           containers->items[1]);
    if ((containers->count == 1) + !!arguments->image + arguments->all > 1)
        return usage_error(command, arguments->all ? "give --all or a container or an image, not both"
                                                   : "give a CONTAINER or --image, not both");
    if (!arguments->image && !arguments->all && (containers->count == 0 || !*containers->items[0]))
        return usage_error(command, "CONTAINER or --image is missing: 'ociperf ls' lists the names");
    if (containers->count == 1)
        arguments->image = text_after(containers->items[0], "image:");
    if (containers->count == 1 && !arguments->image)
        arguments->container = containers->items[0];
    if (arguments->image && !*arguments->image)
        return usage_error(command, "the image's name is missing: give image:REF");

    if ((arguments->since || arguments->until || arguments->limit || arguments->all) &&
        (arguments->duration || arguments->frequency || arguments->event))
        return usage_error(command,
                           "--all, --since, --until and --limit choose among stored profiles, and are "
                           "not for a new recording");
    if (arguments->off_cpu && arguments->event)
        return usage_error(command, "--off-cpu has no --event to choose");
    if (arguments->limit && !arguments->image)
        return usage_error(command, "--limit chooses among the runs of image:REF");
    return OPTIONS_PARSED;
}

static int choose_table(const struct command *command, const struct arguments *arguments,
                        struct table_options *ret)
{
    const char *rows = arguments->rows
                           ?: arguments->split || (arguments->all && !arguments->base) ? SPLIT_ROWS_DEFAULT
                                                                                       : ROWS_DEFAULT;
    const char *sort = arguments->sort ?: "self", *split = arguments->split;
    uint64_t count = PROFILE_FRAMES_MAX;
    struct error error;

    if (strcasecmp(rows, "all") != 0 && parse_number(rows, 1, UINT32_MAX, &count, &error) < 0)
        return usage_error(command, "--rows: %s", error.text);
    *ret = (struct table_options){ .rows = count, .sorts_by_total = strcasecmp(sort, "total") == 0 };
    if (!ret->sorts_by_total && strcasecmp(sort, "self") != 0)
        return usage_error(command, "--sort: '%s' is not self or total", sort);
    if (split && strcasecmp(split, "process") != 0 && strcasecmp(split, "thread") != 0)
        return usage_error(command, "--split: '%s' is not process or thread", split);
    if (arguments->all)
        ret->split = SPLIT_BY_CONTAINER;
    if (split)
        ret->split = strcasecmp(split, "process") == 0 ? SPLIT_BY_PROCESS : SPLIT_BY_THREAD;
    return OPTIONS_PARSED;
}

static int choose_rendering(const struct command *command, const struct arguments *arguments,
                            struct rendering *ret)
{
    ret->format = PROFILE_TOP;
    if (arguments->format && !profile_format_named(arguments->format, &ret->format))
        return usage_error(command, "--format: '%s' is not " PROFILE_FORMAT_NAMES, arguments->format);
    if (!arguments->format && arguments->output && !profile_format_of_path(arguments->output, &ret->format) &&
        strchr(file_short_name(arguments->output), '.'))
        return usage_error(
            command,
            "the suffix of %s names no format: use .html for a flame graph, .pprof, .folded or "
            ".txt, or add --format",
            arguments->output);

    const char *option = arguments->rows    ? "rows"
                         : arguments->sort  ? "sort"
                         : arguments->split ? "split"
                                            : NULL;
    if (option && ret->format != PROFILE_TOP)
        return usage_error(command, "--%s is only for the table: the other formats have every stack", option);
    if (arguments->base &&
        (arguments->split || ret->format == PROFILE_PPROF || ret->format == PROFILE_FOLDED))
        return usage_error(
            command, "--base is for one table or a flame graph; for other tools, write each side's file");
    return choose_table(command, arguments, &ret->table);
}

static void take_item(void *gather, UNUSED const char *line, json_object *item, UNUSED struct buffer *out)
{
    uint64_t duration = stream_recording_duration(item);
    if (duration > 0)
        progress_begin(duration);
    profile_gather_take(gather, item);
}

/* NULL after a failure, which it logs. */
static struct profile_report *fetch(const struct invocation *invocation, struct side *side)
{
    const struct arguments *arguments = &side->arguments;
    AUTO(profile_gather) *gather = profile_gather_new();
    if (arguments->all)
        profile_gather_keep_containers(gather);
    struct stream_reader reader = {
        .take = take_item, .context = gather, .prints_nothing = true, .while_waiting = progress_update
    };
    int status = stream_follow(invocation, &side->request, &reader);
    progress_end();
    if (status != EXIT_SUCCESS)
        return NULL;

    AUTO(profile_report) *report = NULL;
    struct error error;
    if (profile_gather_finish(gather, &report, &error) < 0 ||
        profile_report_select(report, arguments->process, arguments->thread, &error) < 0) {
        log_error("%s", error.text);
        return NULL;
    }
    report->shows_lines = arguments->lines;
    report->shows_runtime = arguments->runtime_frames;
    report->asked_image = arguments->image;
    report->asked_container = arguments->container;
    return MOVE(report);
}

static bool is_of_a_time(const struct side *side, const struct profile_report *report)
{
    return side->arguments.since || side->arguments.until || side->arguments.all || report->has_running;
}

/* A query takes whole slices, so two times that are apart can share one. */
static void warn_of_overlap(struct profile_report *report, const struct profile_report *base)
{
    uint64_t from = MAX(report->from, base->from), until = MIN(report->until, base->until);
    if (report->is_range && base->is_range && from < until &&
        text_equal(report->asked_container ?: "", base->asked_container ?: "") &&
        text_equal(report->asked_image ?: "", base->asked_image ?: ""))
        warnings_add(&report->warnings,
                     "%s from %s are on both sides, which can hide a change: choose times further apart",
                     figure_span(clock_seconds(until - from)).text, figure_time(clock_seconds(from)).text);
}

static void log_quality(const struct profile_report *report)
{
    AUTO_QUALITY struct profile_quality quality = profile_quality_of(report);
    log_info("%s", quality.summary);
    if (report->is_range)
        log_info("%s", profile_range_text(report).text);
    for (size_t i = 0; i < report->warnings.count; i++)
        log_warning("%s", report->warnings.texts[i]);
    for (size_t i = 0; i < quality.hints.count; i++)
        log_info("hint: %s", quality.hints.texts[i]);
}

static int fetch_and_write(const struct invocation *invocation, struct side *own, struct side *base,
                           const struct rendering *rendering)
{
    const struct arguments *arguments = &own->arguments;
    AUTO_DESTINATION struct destination destination = NO_DESTINATION;
    struct error error;
    if (destination_prepare(&destination, arguments->output, &error) < 0) {
        log_error("%s", error.text);
        return EXIT_FAILURE;
    }
    if (rendering->format == PROFILE_PPROF && destination_is_terminal(&destination))
        return usage_error(invocation->command, "pprof is binary, and not for a terminal: add -o FILE.pprof");

    AUTO(profile_report) *before = arguments->base ? fetch(invocation, base) : NULL;
    if (arguments->base && !before) {
        log_error("so there is no base '%s' to compare with", arguments->base);
        return EXIT_FAILURE;
    }
    AUTO(profile_report) *report = fetch(invocation, own);
    if (!report)
        return EXIT_FAILURE;
    if (before && !text_equal(before->event, report->event)) {
        log_error("the base has sampled %s, which cannot be compared with %s", before->event, report->event);
        return EXIT_FAILURE;
    }
    if (before)
        warn_of_overlap(report, before);
    report->base = before;
    report->is_by_second = before && (is_of_a_time(own, report) || is_of_a_time(base, before));

    AUTO_BUFFER struct buffer out = { 0 };
    profile_render(report, rendering->format, rendering->table, &out);
    int status = destination_write(&destination, &out);
    /* Only a table on standard output has already put the quality before the user's eyes. */
    if (status == EXIT_SUCCESS && (rendering->format != PROFILE_TOP || destination.name))
        log_quality(report);
    return status;
}

static int run_profile(struct invocation *invocation)
{
    struct arguments arguments = { 0 };
    const struct option_spec specs[] = {
        { "image", 0, "REF", "merge the runs of this image, as image:REF does", .value = &arguments.image },
        { "all", 'a', NULL,
          "every container, each under its name; by default, of the last " ALL_SINCE_DEFAULT,
          .flag = &arguments.all },
        { "since", 0, "TIME", "only from this time on, such as 03:10 or 90m", .value = &arguments.since },
        { "until", 0, "TIME", "only up to this time", .value = &arguments.until },
        { "limit", 0, "NUMBER", "of an image, only so many of the latest runs", .value = &arguments.limit },
        { "base", 0, "WHAT", "show the change from this container, image:REF or TIME..TIME",
          .value = &arguments.base },
        { "off-cpu", 0, NULL, "where threads slept or waited for a CPU, in place of where they ran",
          .flag = &arguments.off_cpu },
        { "duration", 'd', "DURATION", "record from now, for this long", .value = &arguments.duration },
        { "frequency", 'F', "HZ", "record this many samples for each second on a CPU (default 99)",
          .value = &arguments.frequency },
        { "event", 'e', "NAME", "what to record, such as page-faults (default cpu-clock)",
          .value = &arguments.event },
        { "format", 'f', "FORMAT", PROFILE_FORMAT_NAMES " (default: by the file's suffix, else top)",
          .value = &arguments.format },
        { "output", 'o', "FILE", "write to FILE, such as web.html, web.pprof or web.folded",
          .value = &arguments.output },
        { "rows", 'n', "COUNT", "functions in the table, or all (default " ROWS_DEFAULT ")",
          .value = &arguments.rows },
        { "sort", 0, "COLUMN", "order the table by self or total (default self)", .value = &arguments.sort },
        { "split", 0, "KIND", "print a table for each process, or each thread name",
          .value = &arguments.split },
        { "process", 0, "NAME", "only processes with this name or pid; * and ? are wildcards",
          .value = &arguments.process },
        { "thread", 0, "NAME", "only threads with this name; * and ? are wildcards",
          .value = &arguments.thread },
        { "lines", 0, NULL, "tell the source lines of a function apart, as pprof always does",
          .flag = &arguments.lines },
        { "runtime-frames", 0, NULL, "in the table and the flame graph, keep an interpreter's own frames",
          .flag = &arguments.runtime_frames },
    };
    AUTO_WORDS struct words containers = { 0 };
    __attribute__((cleanup(side_release))) struct side own = { 0 }, base = { 0 };
    AUTO_FREE char *base_text = NULL;
    struct rendering rendering = { 0 };

    int status = options_parse(invocation, specs, ARRAY_SIZE(specs), &containers);
    if (status == OPTIONS_PARSED)
        status = check_operands(invocation->command, &arguments, &containers);
    own.arguments = arguments;
    if (status == OPTIONS_PARSED)
        status = profile_request_write(invocation->command, &arguments, &own.request);
    if (status == OPTIONS_PARSED && arguments.base)
        status = profile_request_base(invocation->command, &arguments, &base.arguments, &base_text);
    if (status == OPTIONS_PARSED && arguments.base)
        status = profile_request_write(invocation->command, &base.arguments, &base.request);
    if (status == OPTIONS_PARSED)
        status = choose_rendering(invocation->command, &arguments, &rendering);
    if (status == OPTIONS_PARSED)
        status = fetch_and_write(invocation, &own, &base, &rendering);
    return status;
}

const struct command command_profile = {
    .name = "profile",
    .arguments =
        "CONTAINER | image:REF | --all [--since TIME] [--until TIME]\n"
        "                       [--duration D] [--frequency HZ] [--event NAME | --off-cpu] [--base WHAT]\n"
        "                       [--format top|folded|pprof|html] [-o FILE]",
    .summary = "show the functions in which a container spends its time",
    .description =
        "Prints what the annotation io.ociperf.profile=cpu has gathered, during the run or after it.\n"
        "With --duration it records from now instead; a running container without the annotation\n"
        "is recorded for 10s. Ctrl-C ends a recording early, and still prints it.\n"
        "With the collector's continuous-frequency, --since and --until look back at any container.",
    .asks_collector = true,
    .lacks_json = true,
    .run = run_profile,
};
