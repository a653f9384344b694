#include "cli/top/screen.h"

#include "cli/common/why_report.h"
#include "cli/top/table.h"
#include "lib/base/text.h"
#include "lib/client/run_object.h"
#include "lib/terminal/grid.h"
#include "lib/terminal/output.h"

#include <curses.h>
#include <locale.h>
#include <unistd.h>

#define ESCAPE_DELAY_MS 50
#define NOTE_LINES 2

enum {
    PAIR_TITLES = 1,
    PAIR_MARKED,
    PAIR_FAILURE
};

static SCREEN *screen;
static bool uses_colour;

bool top_screen_open(void)
{
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        setlocale(LC_CTYPE, "");
    screen = newterm(NULL, stdout, stdin);
    if (!screen)
        return false;
    if (!tigetstr("cup")) {
        top_screen_close();
        return false;
    }

    cbreak();
    noecho();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    uses_colour =
        !*(getenv("NO_COLOR") ?: "") && has_colors() && start_color() == OK && use_default_colors() == OK;
    if (uses_colour) {
        init_pair(PAIR_TITLES, COLOR_CYAN, -1);
        init_pair(PAIR_MARKED, COLOR_YELLOW, -1);
        init_pair(PAIR_FAILURE, COLOR_RED, -1);
    }
    return true;
}

void top_screen_close(void)
{
    endwin();
    delscreen(MOVE(screen));
}

static attr_t colour(int pair)
{
    return uses_colour ? (attr_t)COLOR_PAIR(pair) : A_NORMAL;
}

/* How many bytes of the first line of printable text fit on the screen. */
static size_t fitting(const char *text)
{
    size_t length = strcspn(text, "\n"), used = 0, width = 0;

    while (used < length) {
        char character[5] = "";
        size_t size = MAX(text_decode(text + used, length - used, &(uint32_t){ 0 }), 1);
        memcpy(character, text + used, size);
        width += grid_text_width(character);
        if (width > (size_t)COLS)
            break;
        used += size;
    }
    return used;
}

static const char *next_line(const char *text)
{
    const char *end = strchrnul(text, '\n');
    return *end ? end + 1 : end;
}

static void draw_bytes(int y, attr_t look, const char *text, size_t size)
{
    if (y < 0 || y >= LINES)
        return;
    attrset(look);
    mvhline(y, 0, ' ' | look, COLS);
    mvaddnstr(y, 0, text, (int)size);
}

/* Draws what fits of the first line, and gives the next. */
static const char *draw_line(int y, attr_t look, const char *text)
{
    draw_bytes(y, look, text, fitting(text));
    return next_line(text);
}

/* Breaks it at spaces, so that its fix is seen too. Gives the line below it. */
static int draw_failure(int y, const struct error *failure)
{
    AUTO_BUFFER struct buffer line = { 0 };
    output_add_line(&line, "%s", failure->text);

    for (const char *rest = line.data; *rest != '\n' && y < LINES; y++) {
        size_t size = fitting(rest);
        const char *space = rest[size] == '\n' ? NULL : memrchr(rest, ' ', size);
        size = space ? (size_t)(space - rest) + 1 : size;
        draw_bytes(y, A_BOLD | colour(PAIR_FAILURE), rest, size);
        rest += size;
    }
    return y;
}

static void place_cursor(struct top_view *view, const struct top_selection *selection, size_t room)
{
    for (size_t i = 0; i < selection->count && view->cursor_key; i++)
        if (text_equal(selection->rows[i]->key, view->cursor_key))
            view->cursor = i;
    view->cursor = MIN(view->cursor, MAX(selection->count, 1) - 1);
    view->first_row = MIN(view->first_row, MIN(view->cursor, MAX(selection->count, room) - room));
    view->first_row = MAX(view->first_row + room, view->cursor + 1) - room;
}

static void draw_rows(struct top_view *view, const struct top_selection *selection)
{
    AUTO_BUFFER struct buffer summary = { 0 };
    AUTO_BUFFER struct buffer table = { 0 };
    AUTO_BUFFER struct buffer notes = { 0 };
    int note_lines = LINES >= 10 ? NOTE_LINES : 0;
    size_t room = (size_t)MAX(LINES - 3 - note_lines, 1);

    place_cursor(view, selection, room);
    top_summary(&view->feed->current, selection, &summary);
    if (selection->count > room)
        buffer_add_format(&summary, "  rows %zu-%zu", view->first_row + 1, view->first_row + room);
    draw_line(0, A_BOLD, summary.data);

    top_table(selection, &view->order, (size_t)COLS, &table);
    const char *line = draw_line(1, A_BOLD | colour(PAIR_TITLES), table.data);
    for (size_t i = 0; i < MIN(selection->count, view->first_row + room); i++, line = next_line(line)) {
        attr_t look = run_list_item(selection->rows[i]->run, "quality", 0) ? colour(PAIR_MARKED) : A_NORMAL;
        if (i >= view->first_row)
            draw_line(2 + (int)(i - view->first_row), i == view->cursor ? A_REVERSE : look, line);
    }

    if (selection->count == 0) {
        draw_line(2, A_NORMAL,
                  selection->unfiltered > 0
                      ? "No container matches the filter."
                      : "No container is counted. 'ociperf doctor' finds why one is missing.");
        if (selection->unfiltered == 0 && geteuid() != 0)
            draw_line(3, A_NORMAL, "hint: " RUNS_OF_OTHERS_ARE_HIDDEN);
        return;
    }
    top_row_notes(selection->rows[view->cursor], &notes);
    line = buffer_text(&notes);
    for (int y = LINES - 1 - note_lines; y < LINES - 1; y++)
        line = draw_line(y, A_NORMAL, line);
}

static void draw_containers(struct top_view *view)
{
    AUTO_SELECTION struct top_selection selection = top_select(&view->feed->current, &view->order);
    AUTO_BUFFER struct buffer keys = { 0 };

    if (*view->failure.text) {
        draw_line(0, A_BOLD, "The collector does not answer. Trying again...");
        draw_failure(2, &view->failure);
    } else {
        draw_rows(view, &selection);
    }

    if (view->edits_filter)
        output_add_line(&keys, "Filter: %s_   Enter keep  Esc clear", view->order.filter);
    else if (view->filter.length > 0)
        output_add_line(&keys, "q quit  ? keys  w why  Enter functions  Esc clear  / filter: %s",
                        view->order.filter);
    else
        output_add_line(&keys, "q quit  ? keys  w why  Enter functions  < > sort  / filter  ↑↓ select");
    draw_line(LINES - 1, A_REVERSE, keys.data);
}

/* Lines that scroll, from `y` down. */
static void draw_page(struct top_view *view, int y, const char *line)
{
    size_t count = 0, room = (size_t)MAX(LINES - 1 - y, 1);
    for (const char *rest = line; *rest; rest = next_line(rest))
        count++;
    view->first_line = MIN(view->first_line, MAX(count, room) - room);
    for (size_t i = 0; i < view->first_line; i++)
        line = next_line(line);
    while (y < LINES - 1)
        line = draw_line(y++, A_NORMAL, line);
    draw_line(LINES - 1, A_REVERSE, "q quit  Esc back  ↑↓ scroll");
}

static void draw_functions(struct top_view *view)
{
    const struct top_functions *functions = &view->functions;
    const char *line = buffer_text(&functions->table);
    int y = *functions->failure.text ? draw_failure(0, &functions->failure) : 0;

    if (!*line && y == 0) {
        AUTO_BUFFER struct buffer waiting = { 0 };
        output_add_line(&waiting, "Recording '%s'...", run_full_name(functions->run).text);
        draw_line(y++, A_BOLD, waiting.data);
    } else {
        /* The heading, the quality, an empty line and the titles stay in place. */
        const attr_t looks[] = { A_BOLD, A_NORMAL, A_NORMAL, A_BOLD | colour(PAIR_TITLES) };
        for (size_t i = 0; i < ARRAY_SIZE(looks); i++)
            line = draw_line(y++, looks[i], line);
    }
    draw_page(view, y, line);
}

static void draw_why(struct top_view *view)
{
    const struct top_why *why = &view->why;
    AUTO_BUFFER struct buffer text = { 0 };
    int y = *why->failure.text ? draw_failure(0, &why->failure) : 0;

    if (why->window)
        why_report(why->window, ipc_trend_of(why->window, NULL), (size_t)COLS, &text);
    else if (y == 0)
        output_add_line(&text, "Watching '%s'...", run_full_name(why->run).text);
    draw_page(view, y + 1, draw_line(y, A_BOLD, buffer_text(&text)));
}

static void draw_keys(struct top_view *view)
{
    draw_line(0, A_BOLD, "Keys");
    draw_page(view, 2,
              "↑ ↓ k j    select a container, or scroll; also Page Up, Page Down, Home and End\n"
              "w          say why the selected container is slow\n"
              "Enter f    show its hottest functions\n"
              "< > ← →    sort by another column\n"
              "r          reverse the order\n"
              "/          filter by name, image or id\n"
              "Esc        go back, or clear the filter\n"
              "?          show these keys\n"
              "q          quit\n");
}

void top_screen_draw(struct top_view *view)
{
    erase();
    if (view->shows_keys)
        draw_keys(view);
    else if (view->why.run)
        draw_why(view);
    else if (view->functions.run)
        draw_functions(view);
    else
        draw_containers(view);
    refresh();
}
