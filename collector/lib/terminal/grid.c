#include "lib/terminal/grid.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/terminal/output.h"

#include <locale.h>
#include <wchar.h>

#define COLUMN_GAP 2

struct cell {
    char *text;
    size_t width;
    size_t column;
    bool spans; /* the rest of its row */
};

struct grid {
    const char *alignments;
    size_t *widths;
    size_t indent;
    size_t next_column;
    struct cell *cells;
    size_t cell_count;
};

/* Names are UTF-8 even where the user's locale is not, as under sudo or cron. */
static size_t character_width(uint32_t character)
{
    static locale_t utf8;

    if (character < 0x80)
        return 1;
    utf8 = utf8 ?: newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t previous = uselocale(utf8);
    int width = wcwidth((wchar_t)character);
    uselocale(previous);
    return width < 0 ? 1 : (size_t)width;
}

size_t grid_text_width(const char *text)
{
    size_t length = strlen(text), width = 0;

    for (size_t i = 0; i < length;) {
        uint32_t character = '?';
        size_t size = text_decode(text + i, length - i, &character);
        width += character_width(character);
        i += MAX(size, 1);
    }
    return width;
}

struct grid *grid_new(const char *alignments, size_t indent)
{
    struct grid *grid = NEW(struct grid);
    grid->alignments = alignments;
    grid->widths = NEW_ARRAY(size_t, strlen(alignments));
    grid->indent = indent;
    return grid;
}

void grid_free(struct grid *grid)
{
    for (size_t i = 0; i < grid->cell_count; i++)
        free(grid->cells[i].text);
    free(grid->cells);
    free(grid->widths);
    free(grid);
}

void grid_cell(struct grid *grid, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = output_printable(format, arguments);
    va_end(arguments);

    size_t column = grid->next_column, width = grid_text_width(text);
    *ARRAY_APPEND(grid->cells, grid->cell_count) =
        (struct cell){ .text = text, .width = width, .column = column };
    grid->widths[column] = MAX(grid->widths[column], MIN(width, GRID_COLUMN_WIDTH_MAX));
    grid->next_column = grid->alignments[column + 1] ? column + 1 : 0;
}

void grid_end_row(struct grid *grid)
{
    grid->next_column = 0;
}

void grid_rest_of_row(struct grid *grid, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = output_printable(format, arguments);
    va_end(arguments);

    *ARRAY_APPEND(grid->cells, grid->cell_count) =
        (struct cell){ .text = text, .column = grid->next_column, .spans = true };
    grid_end_row(grid);
}

size_t grid_width(const struct grid *grid)
{
    size_t width = 0;
    for (size_t i = 0; grid->alignments[i]; i++)
        if (grid->widths[i] > 0)
            width += (width > 0 ? COLUMN_GAP : 0) + grid->widths[i];
    return grid->indent + width;
}

void grid_hide_column(struct grid *grid, size_t column)
{
    grid->widths[column] = 0;
    for (size_t i = 0; i < grid->cell_count; i++)
        if (grid->cells[i].column == column && !grid->cells[i].spans)
            *grid->cells[i].text = '\0';
}

void grid_render(const struct grid *grid, struct buffer *out)
{
    size_t spaces = 0; /* owed, and written only before more text, so that no line ends in them */

    for (size_t i = 0; i < grid->cell_count; i++) {
        const struct cell *cell = &grid->cells[i];
        size_t width = cell->spans ? 0 : grid->widths[cell->column];
        size_t padding = width > cell->width ? width - cell->width : 0;
        bool right = grid->alignments[cell->column] == 'r';

        spaces = (cell->column == 0 ? grid->indent : spaces) + (right ? padding : 0);
        if (*cell->text) {
            buffer_add_format(out, "%*s%s", (int)spaces, "", cell->text);
            spaces = 0;
        }
        spaces += (right ? 0 : padding) + (width > 0 ? COLUMN_GAP : 0);
        if (i + 1 == grid->cell_count || cell[1].column == 0)
            buffer_add_char(out, '\n');
    }
}
