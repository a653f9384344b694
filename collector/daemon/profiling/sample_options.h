/* What to sample and how fast, as a request or an annotation asks for it and this machine allows it. */
#pragma once

#include "daemon/system/event_choice.h"
#include "server/connection.h"

#define DEFAULT_FREQUENCY 99

struct sample_rules {
    const struct settings *settings;
    const struct machine *machine;
    struct event_choice *events;
};

struct sample_options {
    bool prefers_cycles; /* set by the caller: the default is cycles where they can be sampled, not cpu-clock
                          */
    bool is_off_cpu;     /* likewise */
    uid_t asker;         /* set by the caller too */
    struct event *event;
    uint64_t frequency;
    uint64_t duration; /* 0 if none is given */
};

void sample_options_release(struct sample_options *options);
#define AUTO_SAMPLE_OPTIONS __attribute__((cleanup(sample_options_release)))

uint64_t sample_options_frequency_limit(const struct settings *settings, uid_t asker);

/* Settles the event and the frequency; `event` may be NULL and `frequency` 0. A cap costs a warning. */
int sample_options_choose(const struct sample_rules *rules, const char *event, uint64_t frequency,
                          struct sample_options *options, struct warnings *warnings, struct error *error);

/* The same for a request's members `event`, `frequency` and `duration`. Warnings go to its client. */
int sample_options_read(const struct sample_rules *rules, const struct request *request,
                        struct connection *connection, struct sample_options *options, struct error *error);
