/* Messages for people. Each is one line that is safe on a terminal, whatever bytes its arguments hold. */
#pragma once

#include "lib/base/macros.h"

#include <sys/types.h>
#include <syslog.h>

/* The user who caused a message, and the container that it is about. The texts may be NULL. */
struct log_subject {
    uid_t uid;
    const char *id;
    const char *name;
    const char *image;
};

/* `line` has no program name and no newline. */
typedef void log_sink(int priority, const char *line);

/* The default sink: "PROGRAM: [warning: ]LINE" on standard error. */
void log_to_stderr(int priority, const char *line);
void log_set_sink(log_sink *sink);

void log_message(int priority, const char *format, ...) PRINTF_LIKE(2, 3);

/* For all that a client can cause. A sink learns the subject from log_current_subject, else NULL. */
void log_warning_about(struct log_subject subject, const char *format, ...) PRINTF_LIKE(2, 3);
const struct log_subject *log_current_subject(void);

/* The subject for a struct container. */
#define LOG_CONTAINER(container)                                                                             \
    ((struct log_subject){ (container)->uid, (container)->id, (container)->name, (container)->image })

#define log_error(...) log_message(LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_message(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_message(LOG_INFO, __VA_ARGS__)
