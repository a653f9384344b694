#include "daemon/recordings/inspection.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/languages/known.h"
#include "lib/protocol/channel.h"

#include <limits.h>

/* A process's memory can hang its reader. After so many inspectors a profile has only native frames. */
#define INSPECTORS_MAX 4
#define SILENT_CHECKS_MAX 3

/* One that rests lasts for months, so it gets one more inspector after every so many checks. */
#define CHECKS_FOR_AN_INSPECTOR 60

#define KEEPS_FAILING "later samples have only native frames: reading an interpreter's memory keeps failing"

#define QUEUED_MAX (4 * MIB)

/* An inspector that may rest is let go after so many checks: without any chain, and since its last. */
#define UNUSED_CHECKS_MAX 5
#define IDLE_CHECKS_MAX 60

/* Of the interpreters that the next inspector is told of. The worker finds any others again. */
#define REMEMBERED_MAX 8

struct inspection {
    struct inspection_parts parts;
    struct channel channel;
    sd_event_source *io; /* NULL while there is no inspector */
    unsigned inspectors;
    size_t unanswered;
    size_t forgotten; /* the first of those */
    unsigned checks, silent_checks;
    unsigned checks_left; /* until it rests */
    bool is_resting;
    struct interpreter_mapping *remembered[REMEMBERED_MAX]; /* the latest, in a ring */
    size_t remembered_count;
};

struct inspection *inspection_new(struct inspection_parts parts)
{
    struct inspection *inspection = NEW(struct inspection);
    *inspection = (struct inspection){ parts, .channel.fd = -1 };
    return inspection;
}

static void hang_up(struct inspection *inspection)
{
    inspection->io = sd_event_source_disable_unref(inspection->io);
    channel_release(&inspection->channel);
}

void inspection_free(struct inspection *inspection)
{
    hang_up(inspection);
    for (size_t i = 0; i < REMEMBERED_MAX; i++)
        free(inspection->remembered[i]);
    free(inspection);
}

static void answer(struct inspection *inspection, const void *named, size_t size)
{
    inspection->unanswered--;
    if (inspection->forgotten > 0)
        inspection->forgotten--;
    else
        inspection->parts.on_chain(named, size, inspection->parts.userdata);
}

static void lose(struct inspection *inspection)
{
    warnings_add(inspection->parts.warnings, "%s",
                 inspection->inspectors < INSPECTORS_MAX
                     ? "some samples have only native frames: reading an interpreter's memory failed or hung"
                     : KEEPS_FAILING);
    hang_up(inspection);
    while (inspection->unanswered > 0)
        answer(inspection, "", 0);
}

static void take_layout(const struct inspection_parts *parts, struct inspected_layout *found)
{
    found->layout.owner = parts->owner;
    language_program_put_layout(parts->program, &(struct layout_key){ parts->cgroup_id, found->exec },
                                &found->layout);
    parts->on_layout(parts->userdata);
}

static int take_messages(struct inspection *inspection)
{
    struct message *message;
    int r = channel_receive(&inspection->channel);
    while (r >= 0 && (r = channel_next(&inspection->channel, &message)) > 0) {
        inspection->silent_checks = 0;
        if (message->type == INSPECTED_CHAIN && inspection->unanswered > 0)
            answer(inspection, message_body(message), message->size);
        else if (message->type == INSPECTED_LAYOUT && message->size == sizeof(struct inspected_layout))
            take_layout(&inspection->parts, message_body(message));
        else if (message->type == INSPECTED_WARNING)
            warnings_add(inspection->parts.warnings, "%.*s", (int)message->size,
                         (const char *)message_body(message));
        else
            r = -EBADMSG;
    }
    return r;
}

static int on_io(sd_event_source *source, UNUSED int fd, uint32_t events, void *userdata)
{
    struct inspection *inspection = userdata;
    if ((events != EPOLLOUT && take_messages(inspection) < 0) || channel_send(&inspection->channel) < 0)
        lose(inspection);
    else if (channel_queued(&inspection->channel) == 0)
        sd_event_source_set_io_events(source, EPOLLIN);
    return 0;
}

/* NULL if it cannot be sent. */
static void *post(struct inspection *inspection, enum inspector_message_type type, pid_t pid, size_t size)
{
    if (!inspection->io)
        return NULL;
    if (channel_queued(&inspection->channel) >= QUEUED_MAX) {
        warnings_add(inspection->parts.warnings,
                     "some samples have only native frames: naming the interpreter's fell behind");
        return NULL;
    }
    sd_event_source_set_io_events(inspection->io, EPOLLIN | EPOLLOUT);
    return channel_post(&inspection->channel, type, (uint64_t)pid, size);
}

static int start_inspector(struct inspection *inspection, struct error *error)
{
    const struct inspection_parts *parts = &inspection->parts;
    if (parts->program->fd < 0)
        return FAIL(error, -ENOTSUP, "%s", parts->program->failure.text);
    if (inspection->io)
        return 0;
    if (inspection->inspectors == INSPECTORS_MAX) {
        warnings_add(parts->warnings, KEEPS_FAILING);
        return 0;
    }

    inspection->inspectors++;
    int fd = launcher_start_inspector(parts->launcher, parts->cgroup_fd, parts->root_fd, parts->owner, error);
    if (fd < 0)
        return fd;
    inspection->channel = (struct channel){ .fd = fd, .message_max = INSPECTOR_MESSAGE_MAX };
    int r = sd_event_add_io(parts->loop, &inspection->io, fd, EPOLLIN, on_io, inspection);
    if (r < 0) {
        hang_up(inspection);
        return FAIL(error, r, "cannot wait for an inspector: %m");
    }
    return sd_event_source_set_description(inspection->io, "inspector");
}

static size_t size_of(const struct interpreter_mapping *mapping)
{
    return sizeof *mapping + strlen(mapping->path) + 1;
}

static void tell(struct inspection *inspection, const struct interpreter_mapping *mapping)
{
    struct error error;
    if (start_inspector(inspection, &error) < 0)
        warnings_add(inspection->parts.warnings, "%s's own functions are not named: %s",
                     languages[mapping->language].name, error.text);
    void *body = post(inspection, INSPECT_MAPPING, mapping->pid, size_of(mapping));
    if (body)
        memcpy(body, mapping, size_of(mapping));
}

static void wake(struct inspection *inspection, unsigned checks)
{
    for (size_t i = 0; inspection->is_resting && i < MIN(inspection->remembered_count, REMEMBERED_MAX); i++)
        tell(inspection, inspection->remembered[i]);
    inspection->is_resting = false;
    inspection->checks_left = MAX(inspection->checks_left, checks);
}

static void send_mapping(struct inspection *inspection, const struct interpreter_mapping *mapping,
                         const char *path)
{
    AUTO_FREE struct interpreter_mapping *whole = must_realloc(NULL, 1, sizeof *whole + strlen(path) + 1);
    *whole = *mapping;
    memcpy(whole->path, path, strlen(path) + 1);
    wake(inspection, UNUSED_CHECKS_MAX);
    tell(inspection, whole);

    for (size_t i = 0; i < MIN(inspection->remembered_count, REMEMBERED_MAX); i++)
        if (inspection->remembered[i]->pid == whole->pid &&
            inspection->remembered[i]->area.start == whole->area.start)
            return;
    size_t place = inspection->remembered_count++ % REMEMBERED_MAX;
    free(inspection->remembered[place]);
    inspection->remembered[place] = MOVE(whole);
}

void inspection_note_mapping(struct inspection *inspection, const struct record *mmap)
{
    struct interpreter_mapping mapping = { language_of_path(mmap->text), mmap->pid, mmap->time, mmap->mmap };
    if (mapping.language != LANGUAGE_NONE)
        send_mapping(inspection, &mapping, mmap->text);
}

void inspection_take_mapping(struct inspection *inspection, const void *bytes, size_t size)
{
    const struct interpreter_mapping *mapping = bytes;
    if (size > sizeof *mapping && size <= sizeof *mapping + PATH_MAX &&
        ((const char *)bytes)[size - 1] == '\0' && mapping->language > LANGUAGE_NONE &&
        mapping->language < LANGUAGE_COUNT)
        send_mapping(inspection, mapping, mapping->path);
}

enum chain_state inspection_take_chain(struct inspection *inspection, const struct record *sample)
{
    struct span chain = sample->sample.chain;
    struct chain_header header;
    if (chain.size < sizeof header)
        return CHAIN_NONE;
    memcpy(&header, chain.bytes, sizeof header);
    if (header.size == 0 && header.is_whole)
        return CHAIN_EMPTY;

    wake(inspection, IDLE_CHECKS_MAX);
    void *body = post(inspection, INSPECT_CHAIN, sample->pid, chain.size);
    if (!body)
        return CHAIN_NONE;
    memcpy(body, chain.bytes, chain.size);
    inspection->unanswered++;
    return CHAIN_AWAITED;
}

void inspection_forget_chains(struct inspection *inspection)
{
    inspection->forgotten = inspection->unanswered;
}

void inspection_check(struct inspection *inspection)
{
    inspection->silent_checks = inspection->unanswered > 0 ? inspection->silent_checks + 1 : 0;
    if (inspection->silent_checks > SILENT_CHECKS_MAX)
        lose(inspection);
    if (inspection->parts.rests && inspection->inspectors > 0 &&
        ++inspection->checks % CHECKS_FOR_AN_INSPECTOR == 0)
        inspection->inspectors--;
    if (inspection->parts.rests && inspection->io && inspection->unanswered == 0 &&
        inspection->checks_left-- == 0) {
        hang_up(inspection);
        inspection->is_resting = true;
        inspection->inspectors = inspection->checks_left = 0;
    }
}
