/* The lines of Prometheus's text format. */
#pragma once

#include "lib/base/buffer.h"

struct metric {
    const char *name;
    const char *type;
    const char *help;
    unsigned decimals; /* values are given in units of 10^-decimals */
};

void exposition_header(struct buffer *out, const struct metric *metric);

/* A series is its start, any labels, and its value. */
void exposition_start(struct buffer *out, const struct metric *metric);
void exposition_label(struct buffer *out, const char *name, const char *value);
void exposition_number_label(struct buffer *out, const char *name, uint64_t value);
void exposition_value(struct buffer *out, const struct metric *metric, uint64_t value);
