#include "daemon/recordings/worker_session.h"

#include "lib/base/clock.h"
#include "lib/base/memory.h"

#define CHECKPOINT_AGE_DIVISOR 10
#define CHECKPOINT_PAUSE_MAX (25 * SECOND)

static struct worker_link *link_of(const struct recording *recording)
{
    return &recording->recordings->link;
}

void *worker_session_post(const struct recording *recording, enum worker_message_type type, size_t size)
{
    return worker_link_post(link_of(recording), type, recording->id, size);
}

void worker_session_give_opener(struct recording *recording, bool replaces)
{
    struct error error = { "its openers keep dying or hanging" };
    int fd = -1;
    recording->openers += replaces;
    if (recording->openers < OPENERS_MAX)
        fd = launcher_start_opener(link_of(recording)->launcher, recording->cgroup_fd, recording->root_fd,
                                   recording->header.container->uid, &error);
    if (fd >= 0)
        channel_post_descriptor(&link_of(recording)->channel, fd);
    else
        warnings_add(&recording->header.warnings, "no more of its files are read: %s",
                     recording->openers > OPENERS_MAX ? FILE_FAILED_WORKER : error.text);
    worker_session_post(recording, fd >= 0 ? WORKER_OPENER : WORKER_NO_OPENER, 0);
}

void worker_session_give_symbolizer(struct recording *recording)
{
    int fd = launcher_start_symbolizer(link_of(recording)->launcher, &(struct error){ 0 });
    recording->has_symbolizer = true;
    if (fd >= 0)
        channel_post_descriptor(&link_of(recording)->channel, fd);
    worker_session_post(recording, fd >= 0 ? WORKER_SYMBOLIZER : WORKER_NO_SYMBOLIZER, 0);
}

void worker_session_begin(struct recording *recording)
{
    const struct container *container = recording->header.container;
    const char *image = container->image_id ?: container->image;
    AUTO_FREE char *scope = must_format("%u %s", container->uid, *image ? image : container->id);
    struct worker_begin *begin =
        worker_session_post(recording, WORKER_BEGIN, sizeof *begin + strlen(scope) + 1);
    begin->runtime_pid = recording->runtime_pid;
    begin->is_off_cpu = recording->header.is_off_cpu;
    begin->has_slices = recording->header.has_slices;
    begin->is_continuous = is_continuous(recording);
    recording->runtime_pid = 0;
    recording->has_session = true;
    link_of(recording)->sessions++;
    begin->can_download = recording->recordings->parts.rules.settings->debuginfod_urls;
    recording->has_symbolizer = false;
    memcpy(begin->scope, scope, strlen(scope) + 1);
    if (recording->stacks.length > 0)
        memcpy(worker_session_post(recording, WORKER_BASE, recording->stacks.length), recording->stacks.data,
               recording->stacks.length);
    worker_session_give_opener(recording, false);
}

void worker_session_end(struct recording *recording)
{
    if (recording->has_session && link_of(recording)->io)
        worker_session_post(recording, WORKER_DROP, 0);
    link_of(recording)->sessions -= recording->has_session;
    recording->has_session = false;
}

void worker_session_note_blindness(struct recording *recording, uint64_t until)
{
    recording->blind_until = MAX(recording->blind_until, until);
    warnings_add(&recording->header.warnings,
                 "records of its processes were missed, so the samples of that moment lack names");
}

void worker_session_tell_blindness(struct recording *recording)
{
    if (recording->blind_until > 0)
        *(uint64_t *)worker_session_post(recording, WORKER_BLIND, sizeof(uint64_t)) = recording->blind_until;
    recording->blind_until = 0;
}

void worker_session_ask_for_report(struct recording *recording)
{
    worker_session_tell_blindness(recording);
    uint64_t now = clock_monotonic();
    struct worker_report *report = worker_session_post(recording, WORKER_REPORT, sizeof *report);
    *report = (struct worker_report){ ++recording->last_report, recording->samples_sent };
    recording->next_checkpoint =
        now +
        MIN(MAX(CHECKPOINT_PAUSE, (now - recording->began) / CHECKPOINT_AGE_DIVISOR), CHECKPOINT_PAUSE_MAX);
}
