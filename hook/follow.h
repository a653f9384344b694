/* `adopt --follow`: goes on adopting and renaming containers, as inotify tells of changes. */
#pragma once

#include "options.h"

/*
 * Until standard input ends. Each byte there says that the collector has more room, so refused containers are
 * tried again.
 */
bool follow_all(const struct options *options);
