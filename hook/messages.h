/* Where a stage's messages go. Runtimes discard the output of a hook that succeeds, hence the system log. */
#pragma once

/* What each line starts with. */
extern const char *messages_prefix;

/* A log_sink for /dev/log and standard error. It waits for neither, and a signal handler may call it. */
void messages_write(int priority, const char *line);
