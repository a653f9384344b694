#include "lib/client/profile_table.h"

#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/profile/functions.h"
#include "lib/profile/quality.h"
#include "lib/profile/scaffolding.h"
#include "lib/profile/selection.h"
#include "lib/terminal/figure.h"
#include "lib/terminal/grid.h"
#include "lib/terminal/output.h"

struct range_text profile_range_text(const struct profile_report *report)
{
    struct range_text range;
    snprintf(range.text, sizeof range.text, "It covers %.48s to %.48s",
             figure_time(clock_seconds(report->from)).text, figure_time(clock_seconds(report->until)).text);
    return range;
}

void profile_table_describe(const struct profile_report *report, const char *what, struct buffer *out)
{
    AUTO_QUALITY struct profile_quality quality = profile_quality_of(report);
    const char *image = json_string(report->labels, "image");
    uint64_t weight = profile_weight(report->profile), mean = profile_report_mean_frequency(report);
    AUTO_BUFFER struct buffer line = { 0 };

    buffer_add_format(&line, "%s '%s'", what, profile_report_title(report));
    if (report->runs > 1 || report->asked_image)
        buffer_add_format(&line, " (%s run%s)", figure_count(report->runs).text,
                          report->runs == 1 ? "" : "s");
    else if (image)
        buffer_add_format(&line, " (%s)", image);
    if (report->weighs_time)
        buffer_add_format(&line, ": %s %s", figure_span(clock_seconds(weight)).text,
                          report->is_off_cpu ? "off the CPU" : "of CPU time");
    else
        buffer_add_format(&line, ": about %s %s", figure_count(weight).text, report->event);
    buffer_add_format(&line, " in %s, sampled at ", figure_span(clock_seconds(report->sampled_time)).text);
    if (mean > 0)
        buffer_add_text(&line, "a mean of ");
    else if (report->least_frequency != report->most_frequency)
        buffer_add_format(&line, "%s to ", figure_count(report->least_frequency).text);
    output_add_line(out, "%s%s Hz", line.data, figure_count(mean ?: report->most_frequency).text);
    if (report->is_range)
        output_add_line(out, "%s", profile_range_text(report).text);
    output_add_line(out, "%s", quality.summary);
}

static int compare_functions(const void *first, const void *second)
{
    const struct function *a = first, *b = second;
    if (a->self != b->self)
        return a->self > b->self ? -1 : 1;
    if (a->total != b->total)
        return a->total > b->total ? -1 : 1;
    return strcmp(a->name, b->name) ?: strcmp(a->file, b->file);
}

static int compare_totals(const void *first, const void *second)
{
    const struct function *a = first, *b = second;
    return a->total != b->total ? (a->total > b->total ? -1 : 1) : compare_functions(a, b);
}

static struct figure percent_of(const struct profile *profile, uint64_t weight)
{
    return figure_decimal(100 * (double)weight / (double)profile_weight(profile), 2);
}

/* `part` is of the report's profile, and the shares are of all of that. */
static void add_functions(const struct profile_report *report, const struct profile *part,
                          struct table_options options, struct buffer *out)
{
    const struct profile *profile = report->profile;
    const size_t rows = options.rows;
    static const char *const titles[] = { "SELF", "TOTAL", "SAMPLES", "FILE", "FUNCTION" };
    AUTO(profile) *own = report->shows_runtime ? NULL : scaffolding_fold_all(part);
    AUTO(functions) *functions = functions_new_folded(own ?: part, report->shows_lines);
    AUTO(grid) *grid = grid_new("rrrll", 0);
    size_t count = 0;

    qsort(functions->items, functions->count, sizeof *functions->items,
          options.sorts_by_total ? compare_totals : compare_functions);
    for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
        grid_cell(grid, "%s", titles[i]);
    for (; count < functions->count && functions->items[count].total > 0; count++) {
        const struct function *function = &functions->items[count];
        if (count >= rows)
            continue;
        grid_cell(grid, "%s%%", percent_of(profile, function->self).text);
        grid_cell(grid, "%s%%", percent_of(profile, function->total).text);
        grid_cell(grid, "%s", figure_count(function->self_samples).text);
        grid_cell(grid, "%s", file_short_name(function->file));
        grid_cell(grid, "%s", function->name);
    }
    grid_render(grid, out);
    if (count > rows)
        output_add_line(out, "and %s more: --rows all shows them", figure_count(count - rows).text);
}

struct group {
    char *title;
    uint64_t weight;
    const struct profile_entry **entries;
    size_t count;
};

static char *title_of(const struct profile_report *report, const struct profile_stack *stack,
                      enum table_split split)
{
    const char *container = profile_report_container_of(report, stack);
    json_object *labels = profile_report_labels_of(report, stack);
    AUTO_FREE char *own =
        container ? must_format("'%s' (%.12s)", container, json_string(labels, "container_id") ?: "") : NULL;
    AUTO_FREE char *within = must_format("%s%s", own ? " in " : "", own ?: "");
    if (split == SPLIT_BY_CONTAINER)
        return must_format("Container %s", own ?: "");
    if (split == SPLIT_BY_THREAD)
        return must_format("Thread '%s'%s", stack->comm, within);
    if (stack->pid == 0)
        return must_format("Process '%s' (pid unknown)%s", stack->process ?: "[unknown]", within);
    return must_format("Process '%s' (pid %u)%s", stack->process ?: "[unknown]", stack->pid, within);
}

static int compare_groups(const void *first, const void *second)
{
    const struct group *a = first, *b = second;
    return a->weight != b->weight ? (a->weight > b->weight ? -1 : 1) : strcmp(a->title, b->title);
}

/* The heaviest first. */
static struct group *make_groups(const struct profile_report *report, enum table_split split, size_t *count)
{
    const struct profile *profile = report->profile;
    struct group *groups = NEW_ARRAY(struct group, profile_entry_count(profile));
    struct table by_title = { 0 };
    for (size_t i = 0; i < profile_entry_count(profile); i++) {
        const struct profile_entry *entry = profile_entry_at(profile, i);
        AUTO_FREE char *title = title_of(report, &entry->stack, split);
        struct group *group = table_get(&by_title, title, strlen(title));
        if (!group) {
            group = &groups[(*count)++];
            table_put(&by_title, title, strlen(title), group);
            group->title = MOVE(title);
        }
        group->weight += entry->weight;
        *ARRAY_APPEND(group->entries, group->count) = entry;
    }
    table_release(&by_title, NULL);
    qsort(groups, *count, sizeof *groups, compare_groups);
    return groups;
}

static void add_group(const struct profile_report *report, const struct group *group,
                      struct table_options options, struct buffer *out)
{
    AUTO(profile) *part = profile_new();
    for (size_t i = 0; i < group->count; i++)
        profile_copy_entry(part, report->profile, group->entries[i]);
    buffer_add_char(out, '\n');
    output_add_line(out, "%s: %s%%", group->title, percent_of(report->profile, group->weight).text);
    add_functions(report, part, options, out);
}

static void add_groups(const struct profile_report *report, struct table_options options, struct buffer *out)
{
    size_t count = 0;
    AUTO_FREE struct group *groups = make_groups(report, options.split, &count);
    for (size_t i = 0; i < count; i++) {
        if (i < options.rows)
            add_group(report, &groups[i], options, out);
        free(groups[i].title);
        free(groups[i].entries);
    }
    if (count > options.rows) {
        buffer_add_char(out, '\n');
        output_add_line(out, "and %s more tables: --rows all shows them",
                        figure_count(count - options.rows).text);
    }
}

void profile_table_write(const struct profile_report *report, struct table_options options,
                         struct buffer *out)
{
    AUTO_QUALITY struct profile_quality quality = profile_quality_of(report);

    profile_table_describe(report, "Profile of", out);
    if (profile_weight(report->profile) > 0 && options.split != SPLIT_NONE) {
        add_groups(report, options, out);
    } else if (profile_weight(report->profile) > 0) {
        buffer_add_char(out, '\n');
        add_functions(report, report->profile, options, out);
    }
    if (report->warnings.count + quality.hints.count > 0)
        buffer_add_char(out, '\n');
    for (size_t i = 0; i < report->warnings.count; i++)
        output_add_line(out, "warning: %s", report->warnings.texts[i]);
    for (size_t i = 0; i < quality.hints.count; i++)
        output_add_line(out, "hint: %s", quality.hints.texts[i]);
}
