#include "lib/client/profile_change.h"

#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/profile/functions.h"
#include "lib/profile/quality.h"
#include "lib/profile/scaffolding.h"
#include "lib/terminal/figure.h"
#include "lib/terminal/grid.h"
#include "lib/terminal/output.h"

/* A smaller change, in standard deviations of the sampling, may well be chance. */
#define DEVIATIONS_OF_CHANCE 3

enum side {
    BASE,
    NEW,
    SIDES
};

/* Weights are for a run, or a second. */
struct change {
    char *name, *file; /* of several files, that with the most */
    double most;
    double self[SIDES], total[SIDES];
    double variance; /* of the change of `self` */
    double key;      /* the change that orders them */
};

struct changes {
    struct change **items;
    size_t count;
    struct table by_name;
};

static void change_free(void *value)
{
    struct change *change = value;
    free(change->name);
    free(change->file);
    free(change);
}

static void changes_release(struct changes *changes)
{
    table_release(&changes->by_name, change_free);
    free(changes->items);
}

/* A function is the same by its name alone, as a new build may lie in another file. */
static struct change *change_of(struct changes *changes, const struct function *function)
{
    AUTO_FREE char *key =
        must_format("%s\n%s", function->name, function->is_named ? "" : file_short_name(function->file));
    struct change *change = table_get(&changes->by_name, key, strlen(key));
    if (!change) {
        change = NEW(struct change);
        *change = (struct change){ must_strdup(function->name), must_strdup(file_short_name(function->file)),
                                   .key = 0 };
        table_put(&changes->by_name, key, strlen(key), change);
        *ARRAY_APPEND(changes->items, changes->count) = change;
    }
    return change;
}

static void add_side(struct changes *changes, const struct profile_report *report, enum side side)
{
    const struct profile_report *own = side == BASE ? report->base : report;
    double divisor = profile_report_divisor(own, report->is_by_second);
    AUTO(profile) *folded = report->shows_runtime ? NULL : scaffolding_fold_all(own->profile);
    AUTO(functions) *functions = functions_new_folded(folded ?: own->profile, report->shows_lines);
    for (const struct function *each = functions->items; each < functions->items + functions->count; each++) {
        if (each->total == 0)
            continue;
        struct change *change = change_of(changes, each);
        double self = (double)each->self / divisor;
        if (self > change->most && (side == NEW || change->total[NEW] == 0)) {
            free(change->file);
            change->file = must_strdup(file_short_name(each->file));
            change->most = self;
        }
        change->self[side] += self;
        change->total[side] += (double)each->total / divisor;
        change->variance += self * self / (double)MAX(each->self_samples, 1U);
    }
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = *(struct change *const *)left, *b = *(struct change *const *)right;
    return a->key != b->key ? (a->key > b->key ? -1 : 1) : strcmp(a->name, b->name);
}

/* The largest gain first. */
static struct changes changes_of(const struct profile_report *report, bool by_total)
{
    struct changes changes = { 0 };
    add_side(&changes, report, NEW);
    add_side(&changes, report, BASE);
    for (size_t i = 0; i < changes.count; i++) {
        const double *weights = by_total ? changes.items[i]->total : changes.items[i]->self;
        changes.items[i]->key = weights[NEW] - weights[BASE];
    }
    if (changes.items)
        qsort(changes.items, changes.count, sizeof(struct change *), compare_changes);
    return changes;
}

static bool may_be_chance(const struct change *change)
{
    double difference = change->self[NEW] - change->self[BASE];
    return difference * difference < DEVIATIONS_OF_CHANCE * DEVIATIONS_OF_CHANCE * change->variance;
}

static struct figure amount(const struct profile_report *report, double weight)
{
    weight = weight < 0 ? -weight : weight;
    return report->weighs_time ? figure_span(weight / (double)SECOND) : figure_amount(weight);
}

static const char *sign(double difference)
{
    return difference < 0 ? "-" : difference > 0 ? "+" : "";
}

static void add_row(struct grid *grid, const struct profile_report *report, const struct change *change)
{
    double self = change->self[NEW] - change->self[BASE], total = change->total[NEW] - change->total[BASE];
    grid_cell(grid, "%s%s%s", may_be_chance(change) ? "~" : "", sign(self), amount(report, self).text);
    grid_cell(grid, "%s", amount(report, change->self[BASE]).text);
    grid_cell(grid, "%s", amount(report, change->self[NEW]).text);
    grid_cell(grid, "%s%s", sign(total), amount(report, total).text);
    grid_cell(grid, "%s", change->file);
    grid_cell(grid, "%s", change->name);
}

static void add_rows(const struct profile_report *report, struct table_options options, struct buffer *out)
{
    static const char *const titles[] = { "CHANGE", "BASE", "SELF", "TOTAL-CHANGE", "FILE", "FUNCTION" };
    __attribute__((cleanup(changes_release))) struct changes changes =
        changes_of(report, options.sorts_by_total);
    AUTO(grid) *grid = grid_new("rrrrll", 0);
    size_t gained = 0, lost = 0;
    for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
        grid_cell(grid, "%s", titles[i]);
    while (gained < MIN(changes.count, (options.rows + 1) / 2) && changes.items[gained]->key > 0)
        add_row(grid, report, changes.items[gained++]);
    if (gained > 0)
        grid_rest_of_row(grid, "%s", "");
    while (lost < MIN(changes.count, options.rows / 2) && changes.items[changes.count - 1 - lost]->key < 0)
        add_row(grid, report, changes.items[changes.count - 1 - lost++]);
    grid_render(grid, out);
    output_add_line(out, "A change with ~ may be the chance of sampling.");
}

static void add_notes(const char *side, const struct profile_report *own, struct buffer *out)
{
    AUTO_QUALITY struct profile_quality quality = profile_quality_of(own);
    for (size_t i = 0; i < own->warnings.count; i++)
        output_add_line(out, "warning: %s%s", side, own->warnings.texts[i]);
    for (size_t i = 0; i < quality.hints.count; i++)
        output_add_line(out, "hint: %s%s", side, quality.hints.texts[i]);
}

void profile_change_write(const struct profile_report *report, struct table_options options,
                          struct buffer *out)
{
    double weights[SIDES];
    for (enum side side = BASE; side < SIDES; side++) {
        const struct profile_report *own = side == BASE ? report->base : report;
        profile_table_describe(own, side == BASE ? "Base" : "Profile of", out);
        weights[side] =
            (double)profile_weight(own->profile) / profile_report_divisor(own, report->is_by_second);
        buffer_add_char(out, '\n');
    }
    output_add_line(out, "For each %s: %s%s, from %s to %s", report->is_by_second ? "second" : "run",
                    sign(weights[NEW] - weights[BASE]), amount(report, weights[NEW] - weights[BASE]).text,
                    amount(report, weights[BASE]).text, amount(report, weights[NEW]).text);
    add_rows(report, options, out);
    add_notes("in the base, ", report->base, out);
    add_notes("", report, out);
}

void profile_change_name_growth(const struct profile_report *report, size_t most, struct buffer *out)
{
    __attribute__((cleanup(changes_release))) struct changes changes = changes_of(report, false);
    for (size_t i = 0, named = 0; i < changes.count && changes.items[i]->key > 0 && named < most; i++) {
        const struct change *change = changes.items[i];
        bool is_unnamed = strcmp(change->name, FOLDED_NAME) == 0;
        if (!may_be_chance(change))
            buffer_add_format(out, "%s%.200s%s%.100s by %s", named++ > 0 ? ", " : "", change->name,
                              is_unnamed ? " in " : "", is_unnamed ? change->file : "",
                              amount(report, change->key).text);
    }
}
