/* The clients of the `samples` request: which containers each follows, and what it could not keep up with. */
#pragma once

#include "daemon/profiling/sample_options.h"
#include "daemon/profiling/sampling.h"
#include "daemon/system/launcher.h"

struct readers;

struct readers_parts {
    sd_event *loop;
    struct watches *watches;
    struct sampler *sampler;
    struct sampling *sampling;
    struct sample_rules rules;
    struct launcher *launcher;
};

struct readers *readers_new(struct readers_parts parts);

/* After the server, whose connections own the readers. */
void readers_free(struct readers *readers);

/* The handler of that request. Its userdata is the readers. */
int readers_add(struct connection *connection, struct request *request, void *userdata, struct error *error);

/* Each gets its last samples, and its reply is closed. */
void readers_finish(struct readers *readers);
