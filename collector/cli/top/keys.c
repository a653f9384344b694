#include "cli/top/keys.h"

#include "cli/top/screen.h"
#include "cli/top/table.h"
#include "lib/base/clock.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

#include <curses.h>
#include <poll.h>
#include <signal.h>

#define ESCAPE '\033'
#define DELETE '\177'
#define FIRST_ROUND (300 * MILLISECOND)

/* Bounds the delay of a signal that comes just before the wait, and of a deadline. */
#define WAIT_MAX (250 * MILLISECOND)

static volatile sig_atomic_t quits;

static void on_signal(UNUSED int number)
{
    quits = true;
}

static bool is_enter(int key)
{
    return key == '\n' || key == '\r' || key == KEY_ENTER;
}

static void edit_filter(struct top_view *view, int key)
{
    struct buffer *filter = &view->filter;
    size_t length = filter->length;

    if (key == ESCAPE) {
        buffer_truncate(filter, 0);
    } else if (key == KEY_BACKSPACE || key == DELETE || key == '\b') {
        while (length > 0 && (filter->data[--length] & 0xC0) == 0x80) {
        }
        buffer_truncate(filter, length);
    } else if (key >= ' ' && key <= UINT8_MAX && length < TOP_FILTER_MAX) {
        buffer_add_char(filter, (char)key);
    }
    view->edits_filter = key != ESCAPE && !is_enter(key);
    view->order.filter = buffer_text(filter);
}

/* Whether the key is one that moves. Drawing brings `position` back from beyond the end. */
static bool move_by_key(size_t *position, int key)
{
    size_t step = key == KEY_PPAGE || key == KEY_NPAGE ? (size_t)MAX(LINES - 5, 1) : 1;

    if (key == KEY_UP || key == 'k' || key == KEY_PPAGE)
        *position -= MIN(*position, step);
    else if (key == KEY_DOWN || key == 'j' || key == KEY_NPAGE)
        *position += step;
    else if (key == KEY_HOME || key == KEY_END)
        *position = key == KEY_HOME ? 0 : INT32_MAX;
    else
        return false;
    return true;
}

static void sort_by_neighbour(struct top_order *order, const struct top_selection *selection, unsigned step)
{
    do
        order->column = (order->column + step) % TOP_COLUMN_COUNT;
    while (!top_column_is_shown(selection, order->column));
    order->reversed = false;
}

static void press_in_list(struct top_view *view, int key)
{
    AUTO_SELECTION struct top_selection selection = top_select(&view->feed->current, &view->order);
    bool has_moved = move_by_key(&view->cursor, key);
    const struct top_row *row =
        selection.count > 0 ? selection.rows[MIN(view->cursor, selection.count - 1)] : NULL;

    if (row && (has_moved || is_enter(key) || key == 'f' || key == 'w')) {
        free(view->cursor_key);
        view->cursor_key = must_strdup(row->key);
        view->first_line = 0;
        if (key == 'w')
            top_why_open(&view->why, view->feed->invocation, row->run);
        else if (!has_moved)
            top_functions_open(&view->functions, view->feed->invocation, row->run);
    } else if (key == '>' || key == KEY_RIGHT) {
        sort_by_neighbour(&view->order, &selection, 1);
    } else if (key == '<' || key == KEY_LEFT) {
        sort_by_neighbour(&view->order, &selection, TOP_COLUMN_COUNT - 1);
    } else if (key == 'r') {
        view->order.reversed = !view->order.reversed;
    } else if (key == '/') {
        view->edits_filter = true;
    } else if (key == ESCAPE) {
        edit_filter(view, key);
    }
}

static void toggle_keys(struct top_view *view)
{
    view->shows_keys = !view->shows_keys;
    view->first_line = 0;
}

static void close_pages(struct top_view *view)
{
    top_functions_close(&view->functions);
    top_why_close(&view->why);
}

static void press(struct top_view *view, int key)
{
    if (view->edits_filter)
        edit_filter(view, key);
    else if (key == 'q')
        quits = true;
    else if (key == '?' || (view->shows_keys && (key == ESCAPE || is_enter(key))))
        toggle_keys(view);
    else if (!view->shows_keys && !view->functions.run && !view->why.run)
        press_in_list(view, key);
    else if (!view->shows_keys && (key == ESCAPE || key == (view->why.run ? 'w' : 'f') || is_enter(key)))
        close_pages(view);
    else
        move_by_key(&view->first_line, key);
}

static void wait_for_news(const struct top_view *view)
{
    const struct top_feed *feed = view->feed;
    uint64_t now = clock_monotonic();
    struct timespec most =
        clock_timespec(feed->call.client ? WAIT_MAX : MIN(MAX(feed->due, now) - now, WAIT_MAX));
    struct pollfd fds[] = { { .fd = STDIN_FILENO, .events = POLLIN },
                            { .fd = call_fd(&feed->call), .events = POLLIN },
                            { .fd = call_fd(&view->functions.call), .events = POLLIN },
                            { .fd = call_fd(&view->why.call), .events = POLLIN } };

    if (ppoll(fds, ARRAY_SIZE(fds), &most, NULL) > 0 && fds[0].revents & (POLLHUP | POLLERR | POLLNVAL))
        quits = true;
}

static void take_news(struct top_view *view)
{
    struct error error;
    int r = top_feed_step(view->feed, 0, &error);
    if (r != 0)
        view->failure = r < 0 ? error : (struct error){ "" };
    if (top_functions_step(&view->functions) || top_why_step(&view->why) || r != 0)
        top_screen_draw(view);

    /* A resize comes as a key too. */
    for (int key; !quits && (key = getch()) != ERR;) {
        press(view, key);
        top_screen_draw(view);
    }
}

bool top_interact(struct top_feed *feed, struct top_order order)
{
    if (!top_screen_open())
        return false;
    signal(SIGINT, on_signal);
    signal(SIGTERM, on_signal);

    struct top_view view = { .feed = feed, .order = order };
    buffer_add_text(&view.filter, order.filter ?: "");
    view.order.filter = buffer_text(&view.filter);
    feed->due = MIN(feed->due, clock_monotonic() + FIRST_ROUND);
    top_screen_draw(&view);
    while (!quits && feed->rounds_left > 0) {
        wait_for_news(&view);
        take_news(&view);
    }

    top_screen_close();
    close_pages(&view);
    buffer_release(&view.filter);
    free(view.cursor_key);
    return true;
}
