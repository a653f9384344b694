#include "container/command.h"

#include "common/deadline.h"
#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/kernel/task.h"

#include <fcntl.h>
#include <sys/stat.h>

#define PROGRAM_MAX 256
#define START_TIME_ERROR (20 * MILLISECOND) /* two of the kernel's ticks */

/* With copies of all that it needs, as its thread may outlive the state. */
struct command_search {
    char *path;
    uint64_t start_ticks;
    struct container_command found;
};

/* A bundle may have been edited for another container since an adopted one started. */
static bool is_newer_than_container(const struct command_search *search)
{
    struct stat status;
    return search->start_ticks != 0 && stat(search->path, &status) == 0 &&
           (uint64_t)status.st_mtim.tv_sec * SECOND + (uint64_t)status.st_mtim.tv_nsec >
               task_start_time(search->start_ticks) + START_TIME_ERROR;
}

static void *run_search(void *data)
{
    struct command_search *search = data;
    AUTO_JSON json_object *config = NULL;
    struct error error;
    if (json_parse_file(AT_FDCWD, search->path, STATE_SIZE_MAX, json_type_object, &config, &error) < 0)
        search->found.problem = must_strdup(error.text);
    if (!config || is_newer_than_container(search))
        return NULL;

    search->found.rootfs = state_member_copy(json_member(config, "root", json_type_object), "path");
    json_object *arguments =
        json_member(json_member(config, "process", json_type_object), "args", json_type_array);
    SHA2_CTX sum;
    SHA256Init(&sum);
    for (size_t i = 0; i < json_length(arguments); i++) {
        const char *argument = json_object_get_string(json_object_array_get_idx(arguments, i)) ?: "";
        SHA256Update(&sum, (const uint8_t *)argument, strlen(argument) + 1);
        if (i == 0)
            search->found.program = text_valid_copy(argument, strlen(argument), PROGRAM_MAX);
    }
    SHA256End(&sum, search->found.sha256);
    return NULL;
}

struct container_command command_read(const struct state *state, uint64_t deadline)
{
    if (!state->bundle)
        return (struct container_command){ .problem = must_strdup("the runtime named no bundle") };

    struct command_search *search = NEW(struct command_search);
    search->path = must_format("%s/config.json", state->bundle);
    search->start_ticks = state->start_ticks;
    if (!deadline_call(run_search, search, deadline_halfway(deadline)))
        return (struct container_command){ .problem = must_strdup("its bundle could not be read in time") };

    struct container_command found = search->found;
    free(search->path);
    free(search);
    return found;
}
