#include "exporters/textfile.h"

#include "exporters/exposition.h"
#include "exporters/health_metrics.h"
#include "exporters/textfile_access.h"
#include "lib/base/atomic_file.h"
#include "lib/base/memory.h"

/* One metric's lines for one container or image. */
struct lines {
    struct buffer *out;
    const struct metric *metric;
    const struct tally_snapshot *tally;
    bool of_image;
    enum measure measure;
};

/* The labels that never change. Those of all its series come first, then the rest of the info's. */
struct series_labels {
    size_t common_length;
    size_t length;
    char text[];
};

static struct series_labels *render_labels(const struct container *container)
{
    AUTO_BUFFER struct buffer text = { 0 };
    struct buffer *out = &text;

    exposition_label(out, "id", container->id);
    exposition_label(out, "name", container->name);
    exposition_label(out, "image", container->image);
    exposition_number_label(out, "uid", container->uid);
    /* A user can claim any pod, and must not add to its sums. */
    bool is_kubelets = container->pod_name && container->uid == 0;
    if (is_kubelets) {
        exposition_label(out, "namespace", container->pod_namespace ?: "");
        exposition_label(out, "pod", container->pod_name);
        exposition_label(out, "container", container->pod_container ?: container->name);
    }
    size_t common_length = text.length;

    if (container->image_id)
        exposition_label(out, "image_id", container->image_id);
    exposition_label(out, "cgroup", container->cgroup_path);
    exposition_number_label(out, "cgroup_id", container->cgroup_id);
    for (size_t i = 0; i < container->namespace_count; i++) {
        char name[sizeof "ns_" + NAMESPACE_KIND_MAX];
        stpcpy(stpcpy(name, "ns_"), container->namespaces[i].kind);
        exposition_number_label(out, name, container->namespaces[i].inode);
    }
    if (container->pod_name && !is_kubelets)
        exposition_label(out, "pod", container->pod_name);
    if (container->pod_name)
        exposition_label(out, "pod_namespace", container->pod_namespace ?: "");

    struct series_labels *labels = must_calloc(1, sizeof *labels + text.length);
    labels->common_length = common_length;
    labels->length = text.length;
    memcpy(labels->text, buffer_text(&text), text.length);
    return labels;
}

/* The writer's thread and a scrape may both be the first to ask. */
static const struct series_labels *labels_of(struct container *container)
{
    struct series_labels *known = container->series_labels;
    if (known)
        return known;
    struct series_labels *made = render_labels(container);
    if (atomic_compare_exchange_strong(&container->series_labels, &known, made))
        return made;
    free(made);
    return known;
}

static void start_line(const struct lines *lines)
{
    struct container *container = lines->tally->latest.container;
    exposition_start(lines->out, lines->metric);
    if (lines->of_image) {
        exposition_label(lines->out, "image", container->image);
        exposition_number_label(lines->out, "uid", container->uid);
    } else {
        const struct series_labels *labels = labels_of(container);
        buffer_add(lines->out, labels->text, labels->common_length);
    }
}

static void put_line(const struct lines *lines, const struct event *event, uint64_t value)
{
    start_line(lines);
    if (event)
        exposition_label(lines->out, "event", event->name);
    exposition_value(lines->out, lines->metric, value);
}

static void put_events(const struct lines *lines)
{
    for (size_t i = 0; i < lines->tally->totals.count; i++)
        put_line(lines, lines->tally->totals.items[i].event, lines->tally->totals.items[i].value);
}

static void put_ratios(const struct lines *lines)
{
    for (size_t i = 0; i < lines->tally->totals.count; i++) {
        const struct total *total = &lines->tally->totals.items[i];
        put_line(lines, total->event, running_ratio(total->running, total->enabled));
    }
}

static void put_overflow(const struct lines *lines)
{
    if (lines->tally->totals.lacks_events)
        put_line(lines, NULL, 1);
}

static void put_measure(const struct lines *lines)
{
    const struct measure_value *total = &lines->tally->totals.measures[lines->measure];
    if (total->is_known)
        put_line(lines, NULL, total->value);
}

static void put_start(const struct lines *lines)
{
    put_line(lines, NULL, lines->tally->latest.started / 1000);
}

static void put_end(const struct lines *lines)
{
    if (lines->tally->latest.ended != 0)
        put_line(lines, NULL, lines->tally->latest.ended / 1000);
}

static void put_runs(const struct lines *lines)
{
    put_line(lines, NULL, lines->tally->runs);
}

static void put_failed_runs(const struct lines *lines)
{
    put_line(lines, NULL, lines->tally->failed_runs);
}

static void put_quality_label(struct buffer *out, unsigned quality)
{
    AUTO_BUFFER struct buffer marks = { 0 };
    for (enum quality_mark mark = 0; mark < QUALITY_MARK_COUNT; mark++)
        if (quality_has(quality, mark))
            buffer_add_format(&marks, "%s%s", marks.length > 0 ? "," : "", quality_mark_names[mark]);
    exposition_label(out, "quality", buffer_text(&marks));
}

static void put_info(const struct lines *lines)
{
    struct container *container = lines->tally->latest.container;
    const struct series_labels *labels = labels_of(container);
    struct buffer *out = lines->out;

    exposition_start(out, lines->metric);
    buffer_add(out, labels->text, labels->length);
    put_quality_label(out, lines->tally->latest.quality);
    for (size_t i = 0; i < container->label_count; i++)
        exposition_label(out, container->labels[i].metric_name, container->labels[i].value);
    exposition_value(out, lines->metric, 1);
}

static const struct family {
    struct metric metric; /* with put_measure there is one for each measure instead */
    void (*put)(const struct lines *lines);
    bool of_images;
} families[] = {
    { { "ociperf_events_total", "counter", "Events in the container, scaled if they were multiplexed.", 0 },
      put_events,
      false },
    { { "ociperf_event_running_ratio", "gauge",
        "The share of the container's CPU time in which the event counted.", RATIO_DECIMALS },
      put_ratios,
      false },
    { { "ociperf_events_overflow", "gauge", "1 if the runs had more event names than are exported.", 0 },
      put_overflow,
      false },
    { .put = put_measure, .of_images = false },
    { { "ociperf_container_start_time_seconds", "gauge", "When the latest run started.", 6 },
      put_start,
      false },
    { { "ociperf_container_end_time_seconds", "gauge", "When the latest run ended.", 6 }, put_end, false },
    { { "ociperf_container_info", "gauge", "The latest run's identity and quality marks.", 0 },
      put_info,
      false },
    { { "ociperf_image_events_total", "counter", "Events in all runs of the image.", 0 }, put_events, true },
    { { "ociperf_image_events_overflow", "gauge",
        "1 if the image's runs had more event names than are exported.", 0 },
      put_overflow,
      true },
    { .put = put_measure, .of_images = true },
    { { "ociperf_image_runs_total", "counter", "Runs of the image that have started.", 0 }, put_runs, true },
    { { "ociperf_image_failed_runs_total", "counter", "Runs of the image that have failed.", 0 },
      put_failed_runs,
      true },
};

/* After an interval's sleep nothing is in the cache, and waiting for memory takes longer than the rendering.
 */
static void fetch_ahead(const struct snapshot *snapshot, size_t item)
{
    if (item + 4 >= snapshot->series_count)
        return;
    __builtin_prefetch(&snapshot->series[item + 4].latest.container->series_labels);
    __builtin_prefetch(snapshot->series[item + 2].totals.items);
    __builtin_prefetch(snapshot->series[item + 2].latest.container->series_labels);
}

static struct metric metric_of(enum measure measure, bool of_images)
{
    const struct measure_series *series = measure_series(measure, of_images);
    return (struct metric){ series->name,
                            measure_specs[measure].combination == COMBINE_SUM ? "counter" : "gauge",
                            series->help, measure_decimals(measure) };
}

bool textfile_put_next(const struct snapshot *snapshot, struct textfile_cursor *cursor, struct buffer *out)
{
    static const struct metric left_out = { "ociperf_series_left_out", "gauge",
                                            "Series that are missing here, as they are past max-series.", 0 };
    if (cursor->family == 0 && cursor->item == 0)
        cursor->choice = series_choose(snapshot);
    if (cursor->family == ARRAY_SIZE(families)) {
        exposition_header(out, &left_out);
        exposition_start(out, &left_out);
        exposition_value(out, &left_out, cursor->choice.left_out);
        return false;
    }

    const struct family *family = &families[cursor->family];
    bool of_images = family->of_images, of_measures = family->put == put_measure;
    struct metric metric = of_measures ? metric_of(cursor->measure, of_images) : family->metric;
    if (metric.name && cursor->item == 0)
        exposition_header(out, &metric);
    if (!metric.name || cursor->item == (of_images ? snapshot->image_count : snapshot->series_count)) {
        cursor->item = 0;
        cursor->measure = of_measures ? (cursor->measure + 1) % MEASURE_COUNT : 0;
        cursor->family += cursor->measure == 0;
        return true;
    }

    size_t item = cursor->item++;
    if (!of_images)
        fetch_ahead(snapshot, item);
    if ((of_images ? cursor->choice.has_image : cursor->choice.has_series)[item])
        family->put(&(struct lines){ out, &metric, &(of_images ? snapshot->images : snapshot->series)[item],
                                     of_images, cursor->measure });
    return true;
}

int textfile_write(const struct snapshot *snapshot, const char *path)
{
    struct atomic_file file;
    atomic_file_begin(&file, path, snapshot->textfile.mode);
    textfile_grant_access(&file, &snapshot->textfile);

    struct textfile_cursor cursor = { 0 };
    while (textfile_put_next(snapshot, &cursor, &file.pending))
        atomic_file_drain(&file);
    series_choice_release(&cursor.choice);
    health_metrics_put(&snapshot->health, &file.pending);
    return atomic_file_commit(&file, false);
}
