#include "worker/inspector/opening.h"

#include "lib/base/cleanup.h"
#include "lib/protocol/opener_protocol.h"
#include "lib/protocol/packet.h"
#include "lib/protocol/worker_protocol.h"

#include <stddef.h>
#include <string.h>

/* Without an opener it ends, and the collector starts both anew. */
static int ask(const struct opener_request *request, struct opener_reply *reply)
{
    int fd = -1;
    size_t size = offsetof(struct opener_request, path) + strlen(request->path) + 1;
    if (packet_send(WORKER_ASSISTANT_FD, request, size, NULL, 0, 0) < 0 ||
        packet_receive(WORKER_ASSISTANT_FD, reply, sizeof *reply, &fd, &(size_t){ 1 }, 0) != sizeof *reply)
        _exit(EXIT_FAILURE);
    return fd >= 0 ? fd : reply->failure ?: -EMFILE;
}

int opening_memory(pid_t pid, struct exec_identity *ret_exec)
{
    struct opener_reply reply;
    int fd = ask(&(struct opener_request){ .type = OPEN_MEMORY, .pid = pid }, &reply);
    *ret_exec = reply.exec;
    return fd;
}

int opening_file(const struct interpreter_mapping *mapping)
{
    struct opener_request request = {
        .type = OPEN_MAPPED, .pid = mapping->pid, .mapping = mapping->area, .time = mapping->time
    };
    snprintf(request.path, sizeof request.path, "%s", mapping->path);
    return ask(&request, &(struct opener_reply){ 0 });
}
