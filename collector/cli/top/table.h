/* One round of `top`, as text. */
#pragma once

#include "cli/top/rates.h"
#include "lib/base/buffer.h"

/* The hardware columns are there only when some run asks for their event. */
bool top_column_is_shown(const struct top_selection *selection, enum top_column column);

/* The time, the number of containers and the sum of their CPUs, with no newline. */
void top_summary(const struct top_listing *listing, const struct top_selection *selection,
                 struct buffer *out);

/* A line of titles, and one for each row. For a screen, of a `width` above 0, long names are cut. */
void top_table(const struct top_selection *selection, const struct top_order *order, size_t width,
               struct buffer *out);

/* A line for each mark of the row, and for each reason why one of its values is unknown. */
void top_row_notes(const struct top_row *row, struct buffer *out);

/* One line: schema/top.schema.json. */
void top_json(const struct top_listing *listing, const struct top_selection *selection, struct buffer *out);
