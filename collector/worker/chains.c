#include "worker/chains.h"

#include "lib/languages/known.h"
#include "lib/protocol/inspector_protocol.h"

#define SEARCH_PAUSE_MIN (50 * MILLISECOND)
#define SEARCH_PAUSE_MAX (10 * SECOND)
#define FILES_OF_A_SEARCH_MAX 4

void chains_take(struct session *session, const struct message *message)
{
    if (session->chains_to_skip > 0) {
        session->chains_to_skip--;
        return;
    }
    struct waiting_message *copy = session_copy_message(session, message);
    STAILQ_INSERT_TAIL(&session->chains, copy, link);
}

bool chains_peek(const struct session *session, const struct worker_record *sample, struct span *ret)
{
    const struct waiting_message *first =
        sample->chain == CHAIN_AWAITED ? STAILQ_FIRST(&session->chains) : NULL;
    *ret = first ? (struct span){ first + 1, first->message.size } : (struct span){ 0 };
    return first || sample->chain != CHAIN_AWAITED || session_is_overdue(session);
}

static void drop_first(struct session *session)
{
    struct waiting_message *first = STAILQ_FIRST(&session->chains);
    STAILQ_REMOVE_HEAD(&session->chains, link);
    session_free_message(session, first);
}

static void report_mapping(struct session *session, const struct process *process,
                           const struct mapping *mapping, enum language_id language)
{
    const struct module *module = mapping->module;
    size_t path_size = strlen(module->path) + 1;
    struct interpreter_mapping *body =
        channel_post(&session->worker->channel, WORKER_INTERPRETER, session->id, sizeof *body + path_size);
    *body = (struct interpreter_mapping){ language, process->pid, mapping->time,
                                          .area = { mapping->start, mapping->end - mapping->start,
                                                    mapping->offset, module->file } };
    memcpy(body->path, module->path, path_size);
}

void chains_search(struct session *session, struct process *process, uint64_t time)
{
    if (process->exited || time < process->next_search)
        return;
    process->search_pause = MIN(MAX(2 * process->search_pause, SEARCH_PAUSE_MIN), SEARCH_PAUSE_MAX);
    process->next_search = time + process->search_pause;

    const struct module *last = NULL;
    for (size_t i = 0, found = 0; i < process->mapping_count && found < FILES_OF_A_SEARCH_MAX; i++) {
        const struct module *module = process->mappings[i].module;
        if (!module || module == last || module->is_copy)
            continue;
        last = module;
        enum language_id language =
            module->cached ? binary_language(module->cached->binary) : language_of_path(module->path);
        if (language != LANGUAGE_NONE) {
            report_mapping(session, process, &process->mappings[i], language);
            found++;
        }
    }
}

void chains_advance(struct session *session, struct process *process, const struct worker_record *sample)
{
    bool is_known = sample->chain != CHAIN_NONE;
    if (sample->chain == CHAIN_AWAITED && STAILQ_EMPTY(&session->chains)) {
        if (session->chains_to_skip++ == 0)
            session_warn(session,
                         "some samples have only native frames: naming the interpreter's fell behind");
    } else if (sample->chain == CHAIN_AWAITED) {
        is_known = STAILQ_FIRST(&session->chains)->message.size > 0;
        drop_first(session);
    }
    if (!is_known)
        chains_search(session, process, sample->record.time);
}

void chains_release(struct session *session)
{
    while (!STAILQ_EMPTY(&session->chains))
        drop_first(session);
}
