/* A client's line, from the socket to a registration with its annotations applied. */
#include "lib/base/clock.h"
#include "server/messages.h"
#include "support/run_checks.h"

#include <fcntl.h>
#include <sys/socket.h>

#define CLIENT_UID 1000

/* A user's cgroup is looked for in the scratch folder, not among the host's. CMakeLists.txt asks for this. */
int __wrap_cgroup_open_path(const char *path, struct error *error);
int __wrap_cgroup_open_path(const char *path, UNUSED struct error *error)
{
    CHECK(text_equal(path, "/"));
    return open(scratch_folder(), O_RDONLY | O_CLOEXEC);
}

static int receive(const char *bytes, size_t size, struct request *request, struct error *error)
{
    int ends[2], r = 0;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    for (size_t at = 0; r == 0;) {
        size_t piece = MIN(MIN(size / 2 + 1, 16 * KIB), size - at);
        CHECK(piece > 0 ? write(ends[0], bytes + at, piece) == (ssize_t)piece
                        : shutdown(ends[0], SHUT_WR) == 0);
        at += piece;
        r = request_receive(request, ends[1], error);
    }
    close(ends[0]);
    close(ends[1]);
    return r;
}

/* As many as the line names, so that their number is seldom what is wrong with it. */
static void attach_descriptors(struct request *request)
{
    AUTO_JSON json_object *body = json_tokener_parse(buffer_text(&request->input));
    size_t named = json_length(json_member(body, "descriptors", json_type_array));
    while (request->fd_count < MIN(named, PROTOCOL_DESCRIPTORS_MAX))
        request->fds[request->fd_count++] = open(scratch_folder(), O_RDONLY | O_CLOEXEC);
}

static bool read_message(struct request *request)
{
    AUTO_REGISTRATION struct registration registration = REGISTRATION_EMPTY;
    struct error error = { "" };
    int r = text_equal(request->name, "add") ? message_read_add(request, &registration, &error)
                                             : message_read_register(request, &registration, &error);
    if (!succeeded(r, &error))
        return false;

    check_run(registration.run);
    CHECK(registration.run->container->uid == CLIENT_UID);
    CHECK(registration.run->started <= clock_wall() + DAY);
    CHECK(is_text(registration.events, PROTOCOL_ANNOTATIONS_MAX));
    /* None of the descriptors is a cgroup or a pidfd. */
    CHECK(registration.problem && is_text(registration.problem, WARNING_LENGTH_MAX) &&
          registration.pidfd < 0);
    return true;
}

static int lowest_free_descriptor(void)
{
    AUTO_CLOSE int fd = dup(STDERR_FILENO);
    return fd;
}

bool fuzz_input(const char *bytes, size_t size)
{
    int lowest = lowest_free_descriptor();
    struct request request = { .caller.uid = CLIENT_UID };
    struct error error = { "" };

    bool taken = succeeded(receive(bytes, size, &request, &error), &error);
    if (taken) {
        attach_descriptors(&request);
        taken = succeeded(request_parse(&request, &error), &error) && read_message(&request);
    }
    request_release(&request);
    CHECK(lowest_free_descriptor() == lowest);
    return taken;
}
