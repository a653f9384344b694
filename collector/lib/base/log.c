#include "lib/base/log.h"

#include "lib/base/utf8.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    LOG_LINE_MAX = 2048
};

static log_sink *current_sink = log_to_stderr;
static _Thread_local const struct log_subject *current_subject;

void log_to_stderr(int priority, const char *line)
{
    fprintf(stderr, "%s: %s%s\n", program_invocation_short_name, priority == LOG_WARNING ? "warning: " : "",
            line);
}

void log_set_sink(log_sink *sink)
{
    current_sink = sink;
}

const struct log_subject *log_current_subject(void)
{
    return current_subject;
}

static PRINTF_LIKE(2, 0) void emit(int priority, const char *format, va_list arguments)
{
    int saved = errno;
    char raw[LOG_LINE_MAX];
    char line[LOG_LINE_MAX];
    vsnprintf(raw, sizeof raw, format, arguments);
    current_sink(priority, text_printable(line, sizeof line, raw));
    errno = saved;
}

void log_message(int priority, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    emit(priority, format, arguments);
    va_end(arguments);
}

void log_warning_about(struct log_subject subject, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    current_subject = &subject;
    emit(LOG_WARNING, format, arguments);
    current_subject = NULL;
    va_end(arguments);
}
