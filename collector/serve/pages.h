/* What each path answers. docs/reference/serve.md describes them. */
#pragma once

#include "serve/exchange.h"

#define PATH_PPROF "/debug/pprof/profile"
#define PATH_FLAME_GRAPH "/flamegraph"

#define URL_UNRESERVED "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._"

page_handler page_health;
page_handler page_metrics;
page_handler page_pprof;
page_handler page_flame_graph;
page_handler page_index;
page_handler page_targets;
