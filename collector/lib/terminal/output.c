#include "lib/terminal/output.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

char *output_printable(const char *format, va_list arguments)
{
    AUTO_FREE char *text = NULL;
    if (vasprintf(&text, format, arguments) < 0)
        abort();

    return text_printable_copy(text);
}

void output_add_line(struct buffer *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *line = output_printable(format, arguments);
    va_end(arguments);

    buffer_add_text(out, line);
    buffer_add_char(out, '\n');
}

int output_print(const struct buffer *out)
{
    int r = file_write_all(STDOUT_FILENO, buffer_text(out), out->length);

    /* A reader that has had enough, such as head, needs no message. */
    if (r < 0 && r != -EPIPE)
        log_error("cannot write to standard output: %s", strerror(-r));
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int output_print_version(void)
{
    AUTO_BUFFER struct buffer out = { 0 };
    output_add_line(&out, "ociperf " OCIPERF_VERSION);
    return output_print(&out);
}

/* A `command` is not broken, so that it can be pasted. */
static const char *line_end(const char *text, size_t room)
{
    const char *end = NULL;
    bool in_command = false;
    for (const char *at = text; !end || (size_t)(at - text) <= room; at++) {
        if (!*at)
            return at;
        in_command ^= *at == '`';
        end = *at == ' ' && !in_command ? at : end;
    }
    return end;
}

void output_add_paragraph(struct buffer *out, int indent, size_t width, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = output_printable(format, arguments);
    va_end(arguments);

    size_t room = MAX(width, (size_t)indent + 1) - (size_t)indent;
    for (const char *rest = text; *rest; rest += strspn(rest, " ")) {
        const char *end = line_end(rest, room);
        buffer_add_format(out, "%*s%.*s\n", indent, "", (int)(end - rest), rest);
        rest = end;
    }
    free(text);
}
