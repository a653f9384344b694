/* Keeps a session with the runtime, whenever there is one. */
#pragma once

#include "nri/hook_file.h"

#include <sys/un.h>

struct plugin_settings {
    struct sockaddr_un runtime; /* its NRI socket */
    struct hook_file hook;
    const char *socket;       /* the collector's */
    const char *hook_timeout; /* or NULL */
    int probes;               /* their socket, or -1 */
    int stop;                 /* becomes readable when the plugin is to end */
};

void plugin_run(struct plugin_settings *settings);
