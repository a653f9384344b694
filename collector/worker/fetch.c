#include "worker/fetch.h"

#include "lib/base/file.h"
#include "lib/kernel/registers.h"
#include "lib/protocol/packet.h"
#include "worker/late_names.h"
#include "worker/processes/listing.h"
#include "worker/symbolizer_link.h"

#include <lzma.h>
#include <stddef.h>
#include <sys/socket.h>

/* An opener that hangs where no signal reaches it cannot end itself. */
#define ANSWER_TIMEOUT (OPENER_DEADLINE + 500 * MILLISECOND)

#define MISSING_JIT_MAP_PAUSE SECOND

/* Else each container of a host would have one. */
#define CONTINUOUS_OPENER_IDLE_TIME (3 * SECOND)
#define JIT_MAPS_BYTES_MAX (128 * MIB)

/* So much of what is known of a JIT map is read again, since Java writes a whole new one into the same file.
 */
#define JIT_TAIL_BYTES (4 * KIB)

static void forget_request(struct session *session)
{
    modules_unref(&session->processes.modules, MOVE(session->fetch.module));
    if (session->fetch.is_for_symbolizer)
        symbolizer_link_give_file(session, -1);
    session->fetch.is_for_symbolizer = false;
}

static void close_opener(struct session *session)
{
    forget_request(session);
    close_fd(&session->fetch.fd);
}

void fetch_set_opener(struct session *session, int fd)
{
    close_opener(session);
    session->fetch.fd = fd;
    session->fetch.sent = clock_monotonic();
    session->fetch.state = fd >= 0 ? OPENER_IDLE : OPENER_GONE;
}

static void lose_opener(struct session *session)
{
    close_opener(session);
    session->fetch.state = OPENER_AWAITED;
    channel_post(&session->worker->channel, WORKER_OPENER_LOST, session->id, 0);
}

/* The request to fill in, or NULL if none can be sent now. */
static struct opener_request *begin_request(struct session *session, enum opener_request_type type, pid_t pid)
{
    if (session->fetch.state == OPENER_UNNEEDED) {
        session->fetch.state = OPENER_AWAITED;
        channel_post(&session->worker->channel, WORKER_WANTS_OPENER, session->id, 0);
    }
    if (session->fetch.state != OPENER_IDLE)
        return NULL;
    session->fetch.request = (struct opener_request){ .type = type, .pid = pid };
    return &session->fetch.request;
}

static bool send_request(struct session *session, const struct opener_request *request)
{
    struct fetch *fetch = &session->fetch;
    if (request) {
        fetch->state = OPENER_BUSY;
        fetch->sent = clock_monotonic();
        size_t size = offsetof(struct opener_request, path) + strlen(request->path) + 1;
        if (packet_send(fetch->fd, request, size, NULL, 0, MSG_DONTWAIT) < 0)
            lose_opener(session);
    }
    return fetch->state != OPENER_GONE && !session_is_overdue(session);
}

/* The container's places come first, and then the host's by build id. Gives false if all have been tried. */
static bool next_debug_path(const struct module *module, struct opener_request *request)
{
    char *paths[DEBUG_PATHS_MAX];
    size_t count = binary_debug_paths(module->cached->binary, module->path, paths);
    bool is_on_host =
        count > 0 && module->debug_paths_tried == count && *binary_build_id(module->cached->binary);
    for (size_t i = 0; i < count; i++) {
        if (i == (is_on_host ? 0 : module->debug_paths_tried))
            snprintf(request->path, sizeof request->path, "%s", paths[i]);
        free(paths[i]);
    }
    request->type = is_on_host ? OPEN_HOST_DEBUG_FILE : OPEN_PATH;
    return module->debug_paths_tried < count || is_on_host;
}

bool fetch_module(struct session *session, const struct process *process, const struct mapping *mapping)
{
    struct module *module = mapping->module;
    bool unopened = module->state == MODULE_UNOPENED;
    struct opener_request *request = begin_request(session, unopened ? OPEN_MAPPED : OPEN_PATH, process->pid);
    if (!request)
        return send_request(session, NULL);

    if (unopened) {
        request->mapping = (struct record_mmap){ mapping->start, mapping->end - mapping->start,
                                                 mapping->offset, module->file };
        request->time = mapping->time;
        request->is_copy = module->is_copy;
        request->is_program = module->is_program;
        snprintf(request->path, sizeof request->path, "%s", module->path);
    } else if (!next_debug_path(module, request)) {
        symbolizer_link_add(session, module, -1);
        module->state = MODULE_SETTLED;
        return false;
    }
    module->users++;
    session->fetch.module = module;
    return send_request(session, request);
}

/* To the opener, 0 means that nothing was read yet. */
static uint64_t tail_start(const struct jit_names *jit)
{
    return jit->offset > JIT_TAIL_BYTES ? jit->offset - JIT_TAIL_BYTES : MIN(jit->offset, 1);
}

/* A map from before this is not the process's. The opener can tell the start only of one that lives. */
static uint64_t earliest_jit_map(const struct process *process)
{
    return process->began ?: process->late.first_sampled;
}

bool fetch_jit_map(struct session *session, const struct process *process, pid_t own_pid)
{
    struct opener_request *request = begin_request(session, OPEN_JIT_MAP, process->pid);
    if (request) {
        request->own_pid = own_pid;
        request->time = earliest_jit_map(process);
        request->offset = tail_start(&process->jit);
        request->inode = process->jit.inode;
    }
    return send_request(session, request);
}

bool fetch_listing(struct session *session, const struct record *sample)
{
    struct opener_request *request = begin_request(session, OPEN_MAPPINGS, sample->pid);
    const uint64_t *registers = sample->sample.registers.bytes;
    if (request) {
        request->tid = sample->tid;
        request->time = sample->time;
        request->stack_pointer =
            sample->sample.registers.size > 0 ? registers[position_in_sample(REGISTER_SP)] : 0;
    }
    return send_request(session, request);
}

bool fetch_sleeper(struct session *session, const struct worker_record *sample)
{
    struct opener_request *request = begin_request(session, OPEN_SLEEPER, sample->record.pid);
    if (request) {
        request->tid = sample->record.tid;
        request->offset = sample->sleeper_turns;
    }
    return send_request(session, request);
}

void fetch_for_symbolizer(struct session *session)
{
    enum opener_request_type type;
    if (session->fetch.state == OPENER_UNNEEDED && symbolizer_link_wants_file(session))
        begin_request(session, OPEN_PATH, 0);
    bool is_free = session->fetch.state == OPENER_IDLE || session->fetch.state == OPENER_GONE;
    AUTO_FREE char *path = is_free ? symbolizer_link_take_wanted_path(session, &type) : NULL;
    if (!path)
        return;
    struct opener_request *request = begin_request(session, type, 0);
    if (!request) {
        symbolizer_link_give_file(session, -1);
        return;
    }
    snprintf(request->path, sizeof request->path, "%s", path);
    session->fetch.is_for_symbolizer = true;
    send_request(session, request);
}

static const char *failure_text(int failure)
{
    switch (-failure) {
    case ETIMEDOUT:
        return "its file system did not answer in time";
    case ENOENT:
    case ESRCH:
        return "it was gone before it could be opened";
    case ESTALE:
        return "it has changed since it was mapped";
    case EINVAL:
        return "it is no ordinary file";
    case EFBIG:
        return "it is too large to be copied";
    default:
        return strerror(-failure);
    }
}

static void take_binary(struct session *session, struct module *module, const struct opener_reply *reply,
                        int fd)
{
    struct error error;
    struct binary_claim claim = { session->id, session->scope, &module->file, reply };
    int r = reply->failure < 0
                ? FAIL(&error, reply->failure, "%s", failure_text(reply->failure))
                : binary_cache_take(&session->worker->binaries, &claim, fd, &module->cached, &error);
    module->state = MODULE_SETTLED;
    if (r < 0) {
        if (!module->is_copy)
            session_warn(session, "%.200s has no names: %s", module->path, error.text);
        if (r != -ETIMEDOUT)
            modules_unshare(&session->processes.modules, module);
        return;
    }
    if (symbolizer_link_reuse(session, module))
        return;

    const struct binary *binary = module->cached->binary;
    if (binary_has_lines(binary))
        symbolizer_link_add(session, module, fd);
    if (module->cached->searched_by != session->id || binary_has_debug_file(binary))
        module->state = MODULE_SEEKING_DEBUG_FILE;
    module->cached->searched_by = session->id;
}

static void take_debug_file(struct session *session, struct module *module, const struct opener_reply *reply,
                            int fd)
{
    struct error error;
    module->debug_paths_tried++;
    if (fd >= 0 && binary_add_debug_file(module->cached->binary, fd, &error) < 0) {
        session_warn(session, "the debug file %.200s is not used: %s", session->fetch.request.path,
                     error.text);
    } else if (fd >= 0 || reply->failure == -ETIMEDOUT) {
        symbolizer_link_add(session, module, fd);
        module->state = MODULE_SETTLED;
    }
}

static size_t jit_maps_bytes(const struct session *session)
{
    size_t bytes = 0;
    struct table_cursor cursor = { 0 };
    for (const struct process *process; (process = table_next(&session->processes.by_pid, &cursor));)
        bytes += process->jit.map ? jit_map_bytes(process->jit.map) : 0;
    return bytes;
}

static uint32_t tail_checksum(const struct jit_names *jit, const struct opener_reply *reply, int fd)
{
    uint8_t bytes[JIT_TAIL_BYTES];
    ssize_t size = pread(fd, bytes, jit->offset - tail_start(jit), (off_t)(tail_start(jit) - reply->offset));
    return lzma_crc32(bytes, (size_t)MAX(size, 0), 0);
}

static void take_jit_map(struct session *session, struct process *process, const struct opener_reply *reply,
                         int fd)
{
    struct jit_names *jit = &process->jit;
    if (fd >= 0 && reply->offset > 0 && tail_checksum(jit, reply, fd) != jit->tail_checksum) {
        jit_map_free(jit->map);
        *jit = (struct jit_names){ 0 };
        return;
    }

    process->late.map_read = MAX(reply->time, session->fetch.sent);
    bool has_news = fd >= 0 && reply->size != jit->offset;
    bool is_too_large = has_news && jit_maps_bytes(session) > JIT_MAPS_BYTES_MAX;
    if (is_too_large)
        session_warn(session, "JIT maps fill their limit of %zu MiB for a container",
                     JIT_MAPS_BYTES_MAX / MIB);
    bool is_unreadable = reply->failure == -ETIMEDOUT || reply->failure == -EFBIG;
    if (is_unreadable || reply->failure == -EINVAL || reply->failure == -EACCES)
        session_warn(session, "a JIT map is not read: %s", failure_text(reply->failure));

    /* What is no longer kept up to date could name code that has been replaced. */
    bool gives_up = is_too_large || is_unreadable;
    if (jit->map && (gives_up || (fd >= 0 && reply->offset == 0)))
        jit_map_free(MOVE(jit->map));
    if (gives_up || fd < 0) {
        jit->fresh_until = gives_up ? UINT64_MAX : clock_monotonic() + MISSING_JIT_MAP_PAUSE;
        return;
    }

    *jit = (struct jit_names){ .map = jit->map ?: jit_map_new(),
                               .inode = reply->inode,
                               .offset = reply->offset > 0 ? jit->offset : 0,
                               .fresh_until = reply->time };
    char bytes[64 * KIB];
    for (ssize_t size; (size = pread(fd, bytes, sizeof bytes, (off_t)(jit->offset - reply->offset))) > 0;) {
        jit_map_add(jit->map, bytes, (size_t)size);
        jit->offset += (uint64_t)size;
    }
    jit->tail_checksum = tail_checksum(jit, reply, fd);
    if (has_news || reply->offset == 0)
        late_names_apply(session, process, reply->offset == 0, reply->modified);
}

/* The sample that asked may have gone on without it. */
static void take_sleeper(struct session *session, int fd)
{
    const struct waiting_message *first = STAILQ_FIRST(&session->waiting);
    const struct worker_record *sample =
        first && message_record(&first->message) ? message_body(&first->message) : NULL;
    session->has_sleeper = sample && sample->record.tid == session->fetch.request.tid &&
                           sample->sleeper_turns == session->fetch.request.offset;
    if (session->has_sleeper && fd >= 0 && lseek(fd, 0, SEEK_SET) == 0)
        file_read_all(fd, 2 * STACK_SIZE_MAX, &session->sleeper);
}

static void take_answer(struct session *session, const struct opener_reply *reply, int fd)
{
    const struct opener_request *request = &session->fetch.request;
    struct process *process = processes_find(&session->processes, request->pid);

    if (session->fetch.is_for_symbolizer) {
        session->fetch.is_for_symbolizer = false;
        symbolizer_link_give_file(session, fd);
        return;
    }
    if (request->type == OPEN_MAPPED)
        take_binary(session, session->fetch.module, reply, fd);
    else if (request->type == OPEN_PATH || request->type == OPEN_HOST_DEBUG_FILE)
        take_debug_file(session, session->fetch.module, reply, fd);
    else if (request->type == OPEN_SLEEPER)
        take_sleeper(session, fd);
    else if (request->type == OPEN_MAPPINGS)
        listings_put(&session->listings, request->pid, fd >= 0 ? fd : reply->failure,
                     fd >= 0 ? reply->time : clock_monotonic(), reply->is_same_program);
    else if (process && earliest_jit_map(process) == request->time &&
             tail_start(&process->jit) == request->offset)
        take_jit_map(session, process, reply, fd);
}

void fetch_let_opener_go(struct session *session)
{
    if (session->is_continuous && session->fetch.state == OPENER_IDLE &&
        clock_monotonic() > session->fetch.sent + CONTINUOUS_OPENER_IDLE_TIME) {
        close_opener(session);
        session->fetch.state = OPENER_UNNEEDED;
    }
}

uint64_t fetch_deadline(const struct session *session)
{
    return session->fetch.state == OPENER_BUSY ? session->fetch.sent + ANSWER_TIMEOUT : NO_DEADLINE;
}

void fetch_receive(struct session *session)
{
    struct fetch *fetch = &session->fetch;
    struct opener_reply reply;
    AUTO_CLOSE int fd = -1;
    ssize_t size = packet_receive(fetch->fd, &reply, sizeof reply, &fd, &(size_t){ 1 }, MSG_DONTWAIT);
    uint64_t now = clock_monotonic();

    if (size == sizeof reply) {
        reply.failure = fd < 0 ? reply.failure ?: -EMFILE : 0;
        take_answer(session, &reply, fd);
        forget_request(session);
        fetch->state = OPENER_IDLE;
    } else if (size != -EAGAIN || now >= fetch_deadline(session)) {
        /* If it died sooner, the file is not to blame, and the next opener is asked again. */
        if (now >= fetch->sent + OPENER_DEADLINE)
            take_answer(session, &(struct opener_reply){ .failure = -ETIMEDOUT }, -1);
        lose_opener(session);
    }
}
