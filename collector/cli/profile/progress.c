#include "cli/profile/progress.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/text/parse.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define WIPE_LINE "\r\033[K"

static const char full_bar[] = "####################";
static uint64_t began, planned; /* `planned` is 0 while nothing is shown */

static void log_over_progress(int priority, const char *line)
{
    fputs(WIPE_LINE, stderr);
    log_to_stderr(priority, line);
}

void progress_begin(uint64_t duration)
{
    if (!isatty(STDERR_FILENO) || text_equal(getenv("TERM") ?: "", "dumb"))
        return;
    began = clock_monotonic();
    planned = MAX(duration, 1);
    log_set_sink(log_over_progress);
    progress_update();
}

void progress_update(void)
{
    if (planned == 0)
        return;

    uint64_t elapsed = MIN(clock_monotonic() - began, planned);
    int width = (int)strlen(full_bar);
    char line[128];
    snprintf(line, sizeof line, "Recording [%-*.*s] %s of %s. Ctrl-C ends it early.", width,
             (int)(width * clock_seconds(elapsed) / clock_seconds(planned)), full_bar,
             format_duration(elapsed - elapsed % SECOND).text, format_duration(planned).text);

    /* A line that wraps could not be wiped. */
    struct winsize size;
    bool knows_size = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    fprintf(stderr, WIPE_LINE "%.*s", knows_size ? size.ws_col - 1 : (int)sizeof line, line);
}

void progress_end(void)
{
    if (planned == 0)
        return;
    planned = 0;
    fputs(WIPE_LINE, stderr);
    log_set_sink(log_to_stderr);
}
