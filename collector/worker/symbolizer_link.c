#include "worker/symbolizer_link.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/protocol/packet.h"
#include "worker/symbolizer/protocol.h"

#include <fcntl.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/sysinfo.h>

#define LOOKUPS_MAX 131072

/* Reading debug information costs more than a container that is sampled so rarely uses itself. */
#define CONTINUOUS_SAMPLES_MIN 10
#define MEMORY_OF_A_SESSION (4096 * (uint64_t)MIB)
#define HOST_MEMORY_DIVISOR 4

/* Of the files that no process maps any more, and of their symbols. Past either, a renewal is worth it. */
#define UNUSED_SOURCES_MAX 64
#define UNUSED_BYTES_MAX (32 * MIB)

struct debug_source {
    struct cached_binary *cached;
    char *path;
    int fd; /* until it is sent */
};

struct symbolizer_link {
    int fd;
    bool can_download, has_ended, wants_work;
    char *wanted_path; /* until the opener is asked for it */
    enum opener_request_type wanted_type;
    uint64_t memory;
    unsigned samples_to_wait;

    struct debug_source *sources;
    size_t source_count, sources_sent;
    struct table lookups;
    STAILQ_HEAD(, lookup) unanswered;
};

struct symbolizer_link *symbolizer_link_new(const struct worker_begin *begin)
{
    struct symbolizer_link *link = NEW(struct symbolizer_link);
    link->fd = -1;
    link->can_download = begin->can_download;
    link->samples_to_wait = begin->is_continuous ? CONTINUOUS_SAMPLES_MIN : 0;
    STAILQ_INIT(&link->unanswered);
    return link;
}

static void lookup_free(void *value)
{
    struct lookup *lookup = value;
    free(lookup->frames);
    free(lookup);
}

static void hang_up(struct session *session)
{
    struct symbolizer_link *link = session->symbolizer;
    close_fd(&link->fd);
    for (size_t i = 0; i < link->source_count; i++)
        close_fd(&link->sources[i].fd);
    free(MOVE(link->wanted_path));
    session->worker->symbolizers_memory -= link->memory;
    link->memory = 0;
    link->has_ended = true;
    link->wants_work = false;
}

void symbolizer_link_free(struct session *session)
{
    struct symbolizer_link *link = session->symbolizer;
    hang_up(session);
    for (size_t i = 0; i < link->source_count; i++) {
        binary_cache_unref(&session->worker->binaries, link->sources[i].cached);
        free(link->sources[i].path);
    }
    free(link->sources);
    table_release(&link->lookups, lookup_free);
    free(link);
}

static bool has_many_unused(const struct symbolizer_link *link, const struct table *modules)
{
    bool is_used[SYMBOLIZER_FILES_MAX + 1] = { false };
    struct table_cursor cursor = { 0 };
    for (const struct module *module; (module = table_next(modules, &cursor));)
        is_used[module->debug_source] = true;

    size_t count = 0, bytes = 0;
    for (size_t i = 0; i < link->source_count; i++) {
        count += !is_used[i + 1];
        bytes += is_used[i + 1] ? 0 : binary_bytes(link->sources[i].cached->binary);
    }
    return count > UNUSED_SOURCES_MAX || bytes > UNUSED_BYTES_MAX;
}

bool symbolizer_link_renew(struct session *session, const struct table *modules)
{
    const struct symbolizer_link *link = session->symbolizer;
    if (link->has_ended ? !retry_take(&session->symbolizer_retry)
                        : link->fd < 0 || !has_many_unused(link, modules))
        return false;
    struct symbolizer_link *next =
        symbolizer_link_new(&(struct worker_begin){ .can_download = link->can_download });
    symbolizer_link_free(session);
    session->symbolizer = next;
    return true;
}

bool symbolizer_link_reuse(struct session *session, struct module *module)
{
    const struct symbolizer_link *link = session->symbolizer;
    for (size_t i = 0; i < link->source_count; i++)
        if (link->sources[i].cached == module->cached && text_equal(link->sources[i].path, module->path))
            module->debug_source = i + 1;
    return module->debug_source > 0;
}

void symbolizer_link_add(struct session *session, struct module *module, int fd)
{
    struct symbolizer_link *link = session->symbolizer;
    if (link->has_ended || symbolizer_link_reuse(session, module) ||
        (fd < 0 && !(link->can_download && *binary_build_id(module->cached->binary))))
        return;
    if (link->source_count == SYMBOLIZER_FILES_MAX) {
        session_warn(session, "only %d files have lines and inlined functions", SYMBOLIZER_FILES_MAX);
        return;
    }
    if (link->source_count == 0 && link->samples_to_wait == 0)
        channel_post(&session->worker->channel, WORKER_WANTS_SYMBOLIZER, session->id, 0);
    module->cached->users++;
    *ARRAY_APPEND(link->sources, link->source_count) =
        (struct debug_source){ module->cached, must_strdup(module->path),
                               fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0) };
    module->debug_source = link->source_count;
}

const struct lookup *symbolizer_link_look_up(struct session *session, const struct module *module,
                                             uint64_t address, uint32_t symbol_frame)
{
    struct symbolizer_link *link = session->symbolizer;
    const uint64_t key[] = { module->debug_source - 1, address };
    struct lookup *lookup = table_get(&link->lookups, key, sizeof key);
    if (lookup || link->has_ended || link->samples_to_wait > 0 || link->lookups.count == LOOKUPS_MAX)
        return lookup;

    lookup = NEW(struct lookup);
    *lookup = (struct lookup){ .file = key[0], .address = address, .symbol_frame = symbol_frame };
    table_put(&link->lookups, key, sizeof key, lookup);
    STAILQ_INSERT_TAIL(&link->unanswered, lookup, link);
    if (link->lookups.count == LOOKUPS_MAX)
        session_warn(session, "only %d addresses have lines and inlined functions: record for a shorter time",
                     LOOKUPS_MAX);
    return lookup;
}

void symbolizer_link_count_sample(struct session *session)
{
    struct symbolizer_link *link = session->symbolizer;
    if (link->samples_to_wait == 0 || --link->samples_to_wait > 0)
        return;
    free(MOVE(session->frames));
    if (link->source_count > 0)
        channel_post(&session->worker->channel, WORKER_WANTS_SYMBOLIZER, session->id, 0);
}

bool symbolizer_link_forget_lookups(struct session *session)
{
    if (!STAILQ_EMPTY(&session->symbolizer->unanswered))
        return false;
    table_release(&session->symbolizer->lookups, lookup_free);
    return true;
}

/* The function keeps its symbol's name, which is the one that it has without debug information. */
static void take_frames(struct session *session, const void *bytes, size_t size)
{
    struct lookup *lookup = STAILQ_FIRST(&session->symbolizer->unanswered);
    STAILQ_REMOVE_HEAD(&session->symbolizer->unanswered, link);
    const struct profile_frame *symbol = profile_frame_at(session->profile, lookup->symbol_frame);
    struct source_frame found[SOURCE_FRAMES_MAX];
    size_t count = text_equal(symbol->file, PROFILE_LIMIT_FILE) ? 0 : source_frames_read(bytes, size, found);

    lookup->count = (uint32_t)MAX(count, 1);
    lookup->frames = NEW_ARRAY(uint32_t, lookup->count);
    lookup->frames[0] = lookup->symbol_frame;
    for (size_t i = 0; i < count; i++) {
        struct profile_frame frame = *symbol;
        frame.source = found[i].source;
        frame.line = found[i].line;
        frame.is_inlined = i + 1 < count;
        if (frame.is_inlined || (!symbol->name && *found[i].name)) {
            frame.name = *found[i].name ? found[i].name : "[inlined]";
            frame.offset = 0;
        }
        lookup->frames[i] = profile_number_frame(session->profile, &frame);
    }
}

static void lose(struct session *session)
{
    session_warn(session,
                 "some frames lack lines and inlined functions: the symbolizer failed on a debug file, "
                 "or could not start");
    hang_up(session);
    while (!STAILQ_EMPTY(&session->symbolizer->unanswered))
        take_frames(session, NULL, 0);
}

void symbolizer_link_start(struct session *session, int fd)
{
    session->symbolizer->fd = fd;
    if (fd < 0)
        lose(session);
}

static void send_answer(struct session *session, const void *bytes, size_t size, int fd)
{
    struct symbolizer_link *link = session->symbolizer;
    if (link->fd >= 0 && packet_send(link->fd, bytes, size, &fd, fd >= 0, MSG_DONTWAIT) < 0)
        lose(session);
}

void symbolizer_link_give_file(struct session *session, int fd)
{
    send_answer(session, "", 1, fd);
}

static void grant_memory(struct session *session, struct cursor body)
{
    uint64_t bytes = cursor_u64(&body), *all = &session->worker->symbolizers_memory;
    struct sysinfo host;
    bool fits = bytes <= MEMORY_OF_A_SESSION - session->symbolizer->memory && sysinfo(&host) == 0 &&
                *all + bytes <= (uint64_t)host.totalram * host.mem_unit / HOST_MEMORY_DIVISOR;
    if (fits) {
        session->symbolizer->memory += bytes;
        *all += bytes;
    }
    send_answer(session, &fits, 1, -1);
}

static void take_request(struct session *session, const struct symbolizer_request *request, size_t size)
{
    struct symbolizer_link *link = session->symbolizer;
    if (request->type == SYMBOLIZER_WORK) {
        link->wants_work = true;
    } else if (request->type == SYMBOLIZER_FRAMES && !STAILQ_EMPTY(&link->unanswered)) {
        take_frames(session, request->body, size);
    } else if ((request->type == SYMBOLIZER_OPEN || request->type == SYMBOLIZER_OPEN_HOST) &&
               !link->wanted_path) {
        link->wanted_path = must_strndup(request->body, size);
        link->wanted_type = request->type == SYMBOLIZER_OPEN ? OPEN_PATH : OPEN_HOST_DEBUG_FILE;
    } else if (request->type == SYMBOLIZER_MEMORY) {
        grant_memory(session, cursor_make(request->body, size));
    } else if (request->type == SYMBOLIZER_WARNING) {
        session_warn(session, "%.*s", (int)size, request->body);
    } else {
        lose(session);
    }
}

struct pollfd symbolizer_link_poll(const struct session *session)
{
    return (struct pollfd){ session->symbolizer->fd, POLLIN, 0 };
}

void symbolizer_link_receive(struct session *session)
{
    static struct symbolizer_request request;
    const ssize_t head = offsetof(struct symbolizer_request, body);
    for (int i = 0; i <= SYMBOLIZER_BATCH_MAX && session->symbolizer->fd >= 0; i++) {
        ssize_t size = recv(session->symbolizer->fd, &request, sizeof request, MSG_DONTWAIT);
        if (size < 0 && errno == EAGAIN)
            return;
        if (size < head)
            lose(session);
        else
            take_request(session, &request, (size_t)(size - head));
    }
}

void symbolizer_link_give_work(struct session *session)
{
    struct symbolizer_link *link = session->symbolizer;
    if (!link->wants_work || STAILQ_EMPTY(&link->unanswered))
        return;

    struct symbolizer_work work;
    AUTO_CLOSE int fd = -1;
    memset(&work, 0, sizeof work);

    if (link->sources_sent < link->source_count) {
        struct debug_source *source = &link->sources[link->sources_sent++];
        snprintf(work.build_id, sizeof work.build_id, "%s", binary_build_id(source->cached->binary));
        snprintf(work.path, sizeof work.path, "%s", source->path);
        fd = MOVE_FD(source->fd);
    } else {
        for (const struct lookup *lookup = STAILQ_FIRST(&link->unanswered);
             lookup && work.count < SYMBOLIZER_BATCH_MAX; lookup = STAILQ_NEXT(lookup, link)) {
            work.addresses[work.count].file = lookup->file;
            work.addresses[work.count++].address = lookup->address;
        }
    }
    link->wants_work = false;
    send_answer(session, &work, sizeof work, fd);
}

bool symbolizer_link_wants_file(const struct session *session)
{
    return session->symbolizer->wanted_path;
}

char *symbolizer_link_take_wanted_path(struct session *session, enum opener_request_type *ret_type)
{
    *ret_type = session->symbolizer->wanted_type;
    return MOVE(session->symbolizer->wanted_path);
}
