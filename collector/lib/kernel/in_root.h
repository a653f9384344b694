/* Paths as a process with another root folder would follow them. */
#pragma once

/*
 * An O_PATH descriptor, or a negative errno value. No link leads out of `root`, and those of /proc are not
 * followed. It needs Linux 5.6.
 */
int in_root_find(int root, const char *path);
