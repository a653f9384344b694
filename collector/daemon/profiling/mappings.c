#include "daemon/profiling/mappings.h"

#include "lib/base/file.h"
#include "lib/base/memory.h"
#include "lib/protocol/opener_protocol.h"
#include "lib/protocol/packet.h"

#include <sys/socket.h>

#define TICK (20 * MILLISECOND)
#define OPENERS_OF_A_READER 8
#define OPENER_FAILURES_MAX 3
#define IDLE_TIME_MAX SECOND
#define ANSWER_TIME_MAX (2 * OPENER_DEADLINE)
#define FINISHING_TIME_MAX (3 * SECOND)

#define QUESTIONS_MAX 4096
#define EARLY_LISTINGS_MAX 128
#define PROCESSES_MAX 65536
#define CHANGES_MAX 256
#define LISTING_SIZE_MAX (16 * MIB)
#define LISTED_MAPPINGS_MAX 4096

struct change {
    uint64_t time, start, end;
};

/* For the opener: a mapping's build id, or the listing of a process's mappings. */
struct question {
    struct record record; /* that mapping, or the record at whose time the listing is wanted */
    char *path;           /* NULL for a listing */
    uint64_t seen;        /* when the mapping was there, or the listing was read */

    struct buffer lines; /* the executable ones, each with a NUL */
    bool is_same_program;
    uint64_t replaced; /* from when on the records say that a listing would be of something else, or 0 */
    struct change *changes;
    size_t change_count;
    TAILQ_ENTRY(question) link;
};

TAILQ_HEAD(questions, question);

struct mappings {
    struct mappings_parts parts;
    struct table processes;  /* by pid: its listing's question, or `complete` */
    struct questions open;   /* the first is with the opener if `asked` is set */
    struct questions listed; /* these wait for the records up to their time */
    size_t question_count;
    bool has_lost;

    sd_event_source *timer;
    sd_event_source *opener;
    uint64_t asked, answered;
    unsigned failures;
    uint64_t finished, last_progress;
};

static struct question complete;

static void tell(const struct mappings *mappings, const struct record *record)
{
    mappings->parts.observe(&(struct observation){ .type = OBSERVED_RECORD, .record = record },
                            mappings->parts.userdata);
}

static void wake(struct mappings *mappings, uint64_t delay)
{
    sd_event_source_set_time(mappings->timer, (clock_monotonic() + delay) / MICROSECOND);
    sd_event_source_set_enabled(mappings->timer, SD_EVENT_ONESHOT);
}

static struct question *add_question(struct mappings *mappings, const struct record *record)
{
    if (mappings->question_count >= QUESTIONS_MAX)
        return NULL;
    struct question *question = NEW(struct question);
    question->record = *record;
    if (TAILQ_EMPTY(&mappings->open))
        wake(mappings, 0);
    TAILQ_INSERT_TAIL(&mappings->open, question, link);
    mappings->question_count++;
    return question;
}

static void drop_question(struct mappings *mappings, struct questions *list, struct question *question)
{
    uint64_t pid = (uint64_t)question->record.pid;
    if (table_get_number(&mappings->processes, pid) == question)
        table_put_number(&mappings->processes, pid, &complete);
    TAILQ_REMOVE(list, question, link);
    mappings->question_count--;
    buffer_release(&question->lines);
    free(question->changes);
    free(question->path);
    free(question);
}

static bool ask_for_build_id(struct mappings *mappings, const struct record *record, uint64_t seen)
{
    if (record->mmap.file.build_id_size > 0 || *record->text != '/' || record_maps_anonymous_memory(record))
        return false;
    struct question *question = add_question(mappings, record);
    if (question) {
        question->record.text = question->path = must_strndup(record->text, PATH_MAX - 1);
        question->seen = seen;
    }
    return question;
}

static void close_opener(struct mappings *mappings)
{
    *mappings->parts.openers -= mappings->opener != NULL;
    mappings->opener = sd_event_source_disable_unref(mappings->opener);
    mappings->asked = 0;
}

static void keep_executable_lines(struct question *question, struct buffer *listing)
{
    size_t count = 0;
    for (char *rest = listing->data, *line; count < LISTED_MAPPINGS_MAX && (line = strsep(&rest, "\n"));) {
        const char *permissions = strchr(line, ' ');
        if (rest && permissions && strnlen(permissions, 4) == 4 && permissions[3] == 'x' &&
            rest - line < PATH_MAX) {
            buffer_add(&question->lines, line, strlen(line) + 1);
            count++;
        }
    }
}

/* Settles the first question. `answer` is empty if there is none. */
static void settle(struct mappings *mappings, const struct opener_reply *reply, struct buffer *answer)
{
    struct question *question = TAILQ_FIRST(&mappings->open);
    mappings->asked = 0;
    mappings->answered = clock_monotonic();
    if (question->path) {
        struct file_identity *file = &question->record.mmap.file;
        file->build_id_size = (uint8_t)MIN(answer->length, BUILD_ID_MAX);
        memcpy(file->build_id, buffer_text(answer), file->build_id_size);
        tell(mappings, &question->record);
    } else if (answer->length > 0) {
        keep_executable_lines(question, answer);
        question->seen = MIN(reply->time, mappings->answered);
        question->is_same_program = reply->is_same_program;
        TAILQ_REMOVE(&mappings->open, question, link);
        TAILQ_INSERT_TAIL(&mappings->listed, question, link);
        return;
    }
    drop_question(mappings, &mappings->open, question);
}

static void give_up(struct mappings *mappings)
{
    settle(mappings, &(struct opener_reply){ 0 }, &(struct buffer){ 0 });
}

static void lose_opener(struct mappings *mappings)
{
    if (mappings->asked)
        give_up(mappings);
    close_opener(mappings);
    mappings->failures++;
}

static int on_answer(UNUSED sd_event_source *source, int channel, UNUSED uint32_t events, void *userdata)
{
    struct mappings *mappings = userdata;
    struct opener_reply reply;
    AUTO_CLOSE int fd = -1;
    ssize_t size = packet_receive(channel, &reply, sizeof reply, &fd, &(size_t){ 1 }, MSG_DONTWAIT);
    if (size == -EAGAIN)
        return 0;
    wake(mappings, 0);
    if (size != sizeof reply || !mappings->asked) {
        lose_opener(mappings);
        return 0;
    }

    /* Only a file in memory has seals, and to read that never waits. */
    AUTO_BUFFER struct buffer answer = { 0 };
    if (fd >= 0 && (fcntl(fd, F_GET_SEALS) < 0 || file_read_all(fd, LISTING_SIZE_MAX, &answer) < 0))
        buffer_release(&answer);
    settle(mappings, &reply, &answer);
    return 0;
}

/* -EBUSY if it has to wait for its turn. */
static int start_opener(struct mappings *mappings)
{
    const struct mappings_parts *parts = &mappings->parts;
    const struct watch *watch = watches_find_serial(parts->watches, parts->serial);
    if (!watch || mappings->failures >= OPENER_FAILURES_MAX)
        return -ESRCH;
    if (*parts->openers >= OPENERS_OF_A_READER)
        return -EBUSY;

    int fd = launcher_start_opener(parts->launcher, watch->cgroup_fd, watch->root_fd,
                                   watch->run->container->uid, &(struct error){ 0 });
    if (fd < 0 || sd_event_add_io(parts->loop, &mappings->opener, fd, EPOLLIN, on_answer, mappings) < 0) {
        close_fd(&fd);
        mappings->failures++;
        return -EIO;
    }
    sd_event_source_set_io_fd_own(mappings->opener, true);
    sd_event_source_set_description(mappings->opener, "reader-opener");
    ++*parts->openers;
    return 0;
}

static void ask(struct mappings *mappings, const struct question *question)
{
    const struct record *record = &question->record;
    struct opener_request request = {
        .type = OPEN_MAPPINGS, .pid = record->pid, .tid = record->tid, .time = record->time
    };
    if (question->path) {
        request.type = OPEN_BUILD_ID;
        request.mapping = record->mmap;
        request.time = question->seen;
        snprintf(request.path, sizeof request.path, "%s", question->path);
    }
    mappings->asked = clock_monotonic();
    if (packet_send(sd_event_source_get_io_fd(mappings->opener), &request,
                    offsetof(struct opener_request, path) + strlen(request.path) + 1, NULL, 0,
                    MSG_DONTWAIT) < 0)
        lose_opener(mappings);
}

static bool was_mapped_since(const struct question *listing, const struct record_mmap *area)
{
    for (size_t i = 0; i < listing->change_count && listing->changes[i].time <= listing->seen; i++)
        if (listing->changes[i].start < area->start + area->length && area->start < listing->changes[i].end)
            return true;
    return false;
}

/* A listing is later than its sample. The records in between say what of it was not there yet. */
static void adopt(struct mappings *mappings, const struct question *listing)
{
    if (listing->replaced && listing->replaced <= listing->seen)
        return;
    for (size_t at = 0; at < listing->lines.length; at += strlen(listing->lines.data + at) + 1) {
        struct record record = record_of_maps_line(listing->lines.data + at, listing->record.time - 1);
        record.pid = record.tid = listing->record.pid;
        if (!was_mapped_since(listing, &record.mmap) && !ask_for_build_id(mappings, &record, listing->seen))
            tell(mappings, &record);
    }
}

static int on_tick(UNUSED sd_event_source *source, UNUSED uint64_t due, void *userdata)
{
    struct mappings *mappings = userdata;
    const struct mappings_parts *parts = &mappings->parts;
    uint64_t now = clock_monotonic();
    bool is_overdue = mappings->finished && now - mappings->finished > FINISHING_TIME_MAX;
    if (mappings->asked && (is_overdue || now - mappings->asked > ANSWER_TIME_MAX))
        lose_opener(mappings);

    uint64_t progress = mappings->finished ? mappings->last_progress : sampling_progress(parts->sampling);
    struct question *listing = TAILQ_FIRST(&mappings->listed);
    bool is_due = listing && (listing->seen < progress || mappings->finished);
    if (is_due) {
        if (listing->seen < progress || listing->is_same_program)
            adopt(mappings, listing);
        drop_question(mappings, &mappings->listed, listing);
    }

    while (!mappings->asked && !TAILQ_EMPTY(&mappings->open)) {
        int r = is_overdue ? -ETIMEDOUT : mappings->opener ? 0 : start_opener(mappings);
        if (r == -EBUSY)
            break;
        if (r < 0)
            give_up(mappings);
        else
            ask(mappings, TAILQ_FIRST(&mappings->open));
    }

    if (mappings->question_count == 0 && mappings->finished) {
        parts->observe(&(struct observation){ .type = OBSERVED_END }, parts->userdata);
        return 0;
    }
    if (mappings->question_count == 0 &&
        (*parts->openers >= OPENERS_OF_A_READER || now > mappings->answered + IDLE_TIME_MAX))
        close_opener(mappings);
    if (mappings->question_count > 0 || mappings->opener)
        wake(mappings, is_due ? 0 : TICK);
    return 0;
}

struct mappings *mappings_new(struct mappings_parts parts)
{
    AUTO_FREE struct mappings *mappings = NEW(struct mappings);
    mappings->parts = parts;
    TAILQ_INIT(&mappings->open);
    TAILQ_INIT(&mappings->listed);
    if (sd_event_add_time(parts.loop, &mappings->timer, CLOCK_MONOTONIC, UINT64_MAX, 1, on_tick, mappings) <
        0)
        return NULL;
    sd_event_source_set_description(mappings->timer, "reader-mappings");
    return MOVE(mappings);
}

void mappings_free(struct mappings *mappings)
{
    FOREACH_SAFE(question, &mappings->open, link)
        drop_question(mappings, &mappings->open, question);
    FOREACH_SAFE(question, &mappings->listed, link)
        drop_question(mappings, &mappings->listed, question);
    close_opener(mappings);
    sd_event_source_disable_unref(mappings->timer);
    table_release(&mappings->processes, NULL);
    free(mappings);
}

static void forget_processes(struct mappings *mappings)
{
    struct table_cursor cursor = { 0 };
    for (struct question *listing; (listing = table_next(&mappings->processes, &cursor));)
        if (listing != &complete)
            listing->replaced = 1;
    table_release(&mappings->processes, NULL);
}

void mappings_forget(struct mappings *mappings)
{
    forget_processes(mappings);
    mappings->has_lost = true;
}

static void ask_for_listing(struct mappings *mappings, const struct record *record)
{
    /* A lost record may have been an exec, so perf is to drop what it knows of the process. */
    if (mappings->has_lost)
        tell(mappings, &(struct record){ .type = RECORD_MMAP,
                                         .time = record->time - 2,
                                         .pid = record->pid,
                                         .tid = record->pid,
                                         .text = "[unknown]",
                                         .mmap.length = INT64_MAX });
    struct question *question = add_question(mappings, record);
    if (question)
        table_put_number(&mappings->processes, (uint64_t)record->pid, question);
}

/* Early listings leave room for the questions about their build ids. */
static bool calls_for_listing(const struct mappings *mappings, const struct record *record)
{
    if (record->type == RECORD_SAMPLE)
        return !record->sample.in_kernel;
    return record->type == RECORD_NAMESPACES && record->synthesized && mappings->parts.lists_early &&
           mappings->question_count < EARLY_LISTINGS_MAX;
}

bool mappings_take(struct mappings *mappings, const struct record *record)
{
    if (record->pid <= 0)
        return false;
    if (mappings->processes.count >= PROCESSES_MAX)
        forget_processes(mappings);

    uint64_t pid = (uint64_t)record->pid;
    struct question *state = table_get_number(&mappings->processes, pid);
    struct question *listing = state == &complete ? NULL : state;
    bool is_fork = record->type == RECORD_FORK && record->parent.pid != record->pid;

    if (is_fork || (record->type == RECORD_COMM && record->is_exec)) {
        if (listing)
            listing->replaced = listing->replaced ?: record->time;
        if (!is_fork || table_get_number(&mappings->processes, (uint64_t)record->parent.pid) == &complete)
            table_put_number(&mappings->processes, pid, &complete);
        else
            table_remove_number(&mappings->processes, pid);
    } else if (record->type == RECORD_EXIT && record->tid == record->pid && !listing) {
        table_remove_number(&mappings->processes, pid);
    } else if (record->type == RECORD_MMAP) {
        if (listing && listing->change_count < CHANGES_MAX)
            *ARRAY_APPEND(listing->changes, listing->change_count) =
                (struct change){ record->time, record->mmap.start, record->mmap.start + record->mmap.length };
        else if (listing)
            listing->replaced = listing->replaced ?: record->time;
        return ask_for_build_id(mappings, record, record->time);
    } else if (!state && calls_for_listing(mappings, record)) {
        ask_for_listing(mappings, record);
    }
    return false;
}

void mappings_finish(struct mappings *mappings)
{
    mappings->finished = clock_monotonic();
    mappings->last_progress = sampling_progress(mappings->parts.sampling);
    wake(mappings, 0);
}
