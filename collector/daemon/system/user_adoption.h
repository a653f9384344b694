/* Adopting one user's running containers, by a hook that runs as that user. */
#pragma once

#include "daemon/config/settings.h"

/* For a child of the launcher, which becomes that hook. */
_Noreturn void user_adoption_run(const struct settings *settings, uid_t uid);
