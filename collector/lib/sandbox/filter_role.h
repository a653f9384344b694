/* The processes that have a seccomp filter of their own. */
#pragma once

enum filter_role {
    FILTER_COLLECTOR,
    FILTER_LAUNCHER,
    FILTER_OPENER,
    FILTER_WORKER,
    FILTER_SERVER
};
