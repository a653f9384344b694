#include "lib/model/registration.h"

void registration_release(struct registration *registration)
{
    if (registration->run)
        run_free(registration->run);
    close_fd(&registration->cgroup_fd);
    close_fd(&registration->pidfd);
    close_fd(&registration->root_fd);
    free(registration->problem);
    free(registration->command_hash);
    free(registration->events);
    *registration = REGISTRATION_EMPTY;
}
