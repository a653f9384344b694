#include "worker/inspector/inspector.h"

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/protocol/worker_protocol.h"
#include "lib/sandbox/confinement.h"
#include "worker/inspector/interpreters.h"
#include "worker/inspector/opening.h"
#include "worker/inspector/readers.h"

#include <poll.h>
#include <sys/prctl.h>

#define WATCH_SECONDS 2
#define MEMORY_MAX (512 * MIB)

/* For one message. A read waits for as long as the process's own handler of page faults likes. */
#define DEADLINE (5 * SECOND)

/* Past this, all are opened anew. */
#define PROCESSES_MAX 1024

#define UNSENT_MAX (4 * MIB)

struct inspected_process {
    uint64_t serial;
    int memory;
};

struct inspector {
    struct channel channel;
    struct interpreters interpreters;
    struct table processes; /* by pid and generation */
    uint64_t last_serial;
    struct memo memo;
    struct buffer answer;
};

static void process_free(void *process)
{
    close_fd(&((struct inspected_process *)process)->memory);
    free(process);
}

static const struct inspected_process *process_of(struct inspector *inspector, uint64_t pid,
                                                  const struct chain_header *header)
{
    const uint64_t key[] = { pid, header->generation };
    struct inspected_process *process = table_get(&inspector->processes, key, sizeof key);
    if (process)
        return process;
    if (inspector->processes.count == PROCESSES_MAX)
        table_release(&inspector->processes, process_free);

    struct exec_identity exec;
    process = NEW(struct inspected_process);
    *process = (struct inspected_process){ ++inspector->last_serial, opening_memory((pid_t)pid, &exec) };
    if (memcmp(&exec, &header->exec, sizeof exec) != 0)
        close_fd(&process->memory);
    table_put(&inspector->processes, key, sizeof key, process);
    return process;
}

static void answer_chain(struct inspector *inspector, const struct message *message)
{
    const struct chain_header *header = message_body(message);
    int first_memory;
    const struct interpreter *interpreter =
        interpreters_find(&inspector->interpreters, &header->exec, &first_memory);

    buffer_truncate(&inspector->answer, 0);
    if (interpreter) {
        /* A fork that has ended had most of its code from the first process. */
        const struct inspected_process *process = process_of(inspector, message->session, header);
        struct naming naming = { process->memory >= 0 ? process->memory : first_memory, process->serial,
                                 &inspector->memo, &inspector->answer, false };
        readers_name_chain(interpreter, &naming, (struct span){ header, message->size });
    }
    memcpy(channel_post(&inspector->channel, INSPECTED_CHAIN, 0, inspector->answer.length),
           buffer_text(&inspector->answer), inspector->answer.length);
}

static void set_alarm(uint64_t delay)
{
    confinement_rest();
    setitimer(ITIMER_REAL, &(struct itimerval){ .it_value = clock_timeval(delay) }, NULL);
}

static int serve_once(struct inspector *inspector)
{
    struct channel *channel = &inspector->channel;
    struct message *message;

    int r = channel_queued(channel) < UNSENT_MAX ? channel_receive(channel) : 0;
    while (r >= 0 && (r = channel_next(channel, &message)) > 0) {
        set_alarm(DEADLINE);
        if (message->type == INSPECT_CHAIN) {
            answer_chain(inspector, message);
        } else {
            interpreters_discover(&inspector->interpreters, message_body(message));
            r = channel_send(channel);
        }
    }
    set_alarm(DEADLINE);
    uint64_t next_try = interpreters_retry(&inspector->interpreters);
    set_alarm(0);

    r = r < 0 ? r : channel_send(channel);
    size_t unsent = channel_queued(channel);
    if (r >= 0)
        file_wait(channel->fd, (short)((unsent > 0 ? POLLOUT : 0) | (unsent < UNSENT_MAX ? POLLIN : 0)),
                  next_try);
    return r;
}

_Noreturn void inspector_serve(enum filter_mode filter)
{
    static struct inspector inspector = {
        .channel = { .fd = WORKER_CHANNEL_FD, .message_max = INSPECTOR_MESSAGE_MAX },
        .interpreters.channel = &inspector.channel,
    };
    struct error error;
    prctl(PR_SET_NAME, "ociperf-inspect");
    if (confinement_enter(NULL, WATCH_SECONDS, filter, &error) < 0) {
        log_error("%s", error.text);
        _exit(EXIT_FAILURE);
    }
    confinement_allow_memory(MEMORY_MAX);
    while (serve_once(&inspector) >= 0)
        continue;
    _exit(EXIT_SUCCESS);
}
