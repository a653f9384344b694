/* Text in columns that line up on a terminal. Cells may hold any bytes: they are made printable. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cleanup.h"

/* A cell that is wider pushes the rest of its own row along, and leaves the others as they are. */
#define GRID_COLUMN_WIDTH_MAX 48

struct grid;

/* `alignments` has an `l` or an `r` for each column. A column whose cells are all empty takes no room. */
struct grid *grid_new(const char *alignments, size_t indent);
void grid_free(struct grid *grid);
DEFINE_AUTO(grid, grid_free)

/* Cells fill the rows in order. */
void grid_cell(struct grid *grid, const char *format, ...) PRINTF_LIKE(2, 3);

/* Ends the row with a text that starts in the next column and runs across the others, or is all the row. */
void grid_rest_of_row(struct grid *grid, const char *format, ...) PRINTF_LIKE(2, 3);

/* Leaves the rest of the current row empty. */
void grid_end_row(struct grid *grid);

/* Of a row that fills its columns. */
size_t grid_width(const struct grid *grid);

/* Empties the cells that it has so far. */
void grid_hide_column(struct grid *grid, size_t column);

void grid_render(const struct grid *grid, struct buffer *out);

/* The columns that printable UTF-8 takes on a terminal, whatever the locale. */
size_t grid_text_width(const char *text);
