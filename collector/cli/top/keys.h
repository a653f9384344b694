/* `top` on a terminal: its keys, and the loop that waits for them and for the collector. */
#pragma once

#include "cli/top/feed.h"

#define TOP_FILTER_MAX 256

/* Takes a feed that has had its first listing. False, having done nothing, if the terminal is not fit. */
bool top_interact(struct top_feed *feed, struct top_order order);
