/* Drawing `top` on a terminal, with ncurses. */
#pragma once

#include "cli/top/feed.h"
#include "cli/top/functions.h"
#include "cli/top/why.h"

struct top_view {
    struct top_feed *feed;
    struct error failure; /* of the latest request; else empty */
    struct top_order order;
    struct buffer filter;
    bool edits_filter;
    size_t cursor;
    char *cursor_key; /* once the user has chosen a run, the cursor stays on it as the order changes */
    size_t first_row;
    struct top_functions functions;
    struct top_why why;
    bool shows_keys;
    size_t first_line; /* of whichever of these three is open */
};

/* False if the terminal cannot place its cursor. */
bool top_screen_open(void);
void top_screen_close(void);

/* Also keeps the cursor and the scrolling within what there is. */
void top_screen_draw(struct top_view *view);
