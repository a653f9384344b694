#include "worker/session.h"

#include "lib/base/memory.h"
#include "lib/text/warnings.h"
#include "worker/processes/listing.h"

#include <stdarg.h>

#define WAITING_BYTES_MAX (32 * MIB)
#define SESSION_WARNINGS_MAX 256

struct session *session_new(struct worker *worker, uint64_t id, const struct worker_begin *begin)
{
    struct session *session = NEW(struct session);
    session->worker = worker;
    session->id = id;
    session->scope = must_strdup(begin->scope);
    session->profile = profile_new();
    session->is_off_cpu = begin->is_off_cpu;
    session->has_slices = begin->has_slices;
    session->is_continuous = begin->is_continuous;
    session->fetch.fd = -1;
    processes_init(&session->processes, &worker->binaries);
    STAILQ_INIT(&session->waiting);
    STAILQ_INIT(&session->chains);
    STAILQ_INIT(&session->pending);

    if (begin->runtime_pid > 0) {
        struct process *first =
            processes_meet(&session->processes, &(struct record){ .pid = begin->runtime_pid });
        first->complete = first->is_runtime = true;
    }
    return session;
}

struct waiting_message *session_copy_message(struct session *session, const struct message *message)
{
    struct waiting_message *copy = must_realloc(NULL, 1, sizeof *copy + message->size);
    copy->message = *message;
    memcpy(copy + 1, message_body(message), message->size);
    session->waiting_bytes += sizeof *copy + message->size;
    session->waiting_reports += is_report(message);
    return copy;
}

void session_free_message(struct session *session, struct waiting_message *copy)
{
    session->waiting_bytes -= sizeof *copy + copy->message.size;
    session->waiting_reports -= is_report(&copy->message);
    free(copy);
}

void session_drop_first(struct session *session)
{
    struct waiting_message *first = STAILQ_FIRST(&session->waiting);
    STAILQ_REMOVE_HEAD(&session->waiting, link);
    session_free_message(session, first);
}

void session_free(struct session *session)
{
    while (!STAILQ_EMPTY(&session->waiting))
        session_drop_first(session);
    close_fd(&session->fetch.fd);
    modules_unref(&session->processes.modules, session->fetch.module);
    listings_release(&session->listings);
    processes_release(&session->processes);
    profile_free(session->profile);
    slice_release(&session->slice);
    free(session->frames);
    free(session->scope);
    free(session);
}

void session_warn(struct session *session, const char *format, ...)
{
    char text[WARNING_LENGTH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    size_t size = strlen(text) + 1;
    if (session->warnings++ < SESSION_WARNINGS_MAX)
        memcpy(channel_post(&session->worker->channel, WORKER_WARNING, session->id, size), text, size);
}

bool session_is_overdue(const struct session *session)
{
    return session->waiting_bytes > WAITING_BYTES_MAX;
}
