#include "storage/slices/slice_weights.h"

#include "lib/base/memory.h"
#include "lib/base/table.h"
#include "lib/text/json_output.h"

struct weighed_run {
    uint64_t number;
    double weights[];
};

/* A slice's weight is spread evenly over its time. */
static void spread(const struct slice_query *query, const struct found_slice *slice, double *weights)
{
    uint64_t length = MAX((query->until - query->from) / query->steps, 1);
    uint64_t end = MAX(slice->until, slice->from + 1);
    for (uint64_t at = MAX(slice->from, query->from), step, next;
         at < end && (step = (at - query->from) / length) < query->steps; at = next) {
        next = MIN(end, query->from + (step + 1) * length);
        weights[step] += (double)slice->weight * (double)(next - at) / (double)(end - slice->from);
    }
}

size_t slice_weights_put(struct database *file, const struct slice_query *query,
                         const struct slice_findings *findings, struct buffer *out)
{
    struct table runs = { 0 };
    struct weighed_run *run;
    size_t left_out = 0;
    for (const struct found_slice *slice = findings->slices; slice < findings->slices + findings->count;
         slice++) {
        run = table_get_number(&runs, slice->run);
        if (!run && runs.count < WEIGHED_RUNS_MAX) {
            run = must_calloc(1, sizeof *run + query->steps * sizeof *run->weights);
            run->number = slice->run;
            table_put_number(&runs, slice->run, run);
        }
        if (run)
            spread(query, slice, run->weights);
        left_out += !run;
    }

    AUTO_STATEMENT *row = database_prepare(file, "SELECT uid, id FROM runs WHERE number = :number");
    for (struct table_cursor cursor = { 0 }; (run = table_next(&runs, &cursor));) {
        database_bind_number(row, ":number", run->number);
        if (!database_step(file, row))
            continue;
        json_open_object(out, NULL);
        json_put_string(out, "type", "weights");
        json_put_unsigned(out, "uid", (uint64_t)sqlite3_column_int64(row, 0));
        json_put_string(out, "id", database_column_text(row, 1));
        json_open_array(out, "weights");
        for (size_t i = 0; i < query->steps; i++)
            json_put_unsigned(out, NULL, (uint64_t)(run->weights[i] + 0.5));
        json_close_array(out);
        json_close_line(out);
        sqlite3_reset(row);
    }
    table_release(&runs, free);
    return left_out;
}
