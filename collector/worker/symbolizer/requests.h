/* What a symbolizer asks of the worker and of its downloader. It ends itself once the worker has hung up. */
#pragma once

#include "worker/symbolizer/protocol.h"

void request_send(enum symbolizer_request_type type, const void *body, size_t size);
void request_warning(const char *format, ...) PRINTF_LIKE(1, 2);

/* Each gives a descriptor, or -1. */
int request_work(struct symbolizer_work *ret);
int request_file(enum symbolizer_request_type type, const char *path);
int request_download(const char *build_id, const char *for_path);

/* Raises its own limit of memory, if the worker allows that. */
bool request_memory(uint64_t bytes);
