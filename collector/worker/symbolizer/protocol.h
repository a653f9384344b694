/* Between the worker and a symbolizer: packets. The symbolizer asks, and waits for each answer. */
#pragma once

#include "worker/names/elf_file.h"
#include "worker/symbolizer/source_frames.h"

#include <limits.h>

#define SYMBOLIZER_FILES_MAX 1024
#define SYMBOLIZER_BATCH_MAX 256

enum symbolizer_request_type {
    SYMBOLIZER_WORK,      /* answered with a struct symbolizer_work, once there is some */
    SYMBOLIZER_OPEN,      /* a path in the container; answered with a byte, and perhaps a descriptor */
    SYMBOLIZER_OPEN_HOST, /* the same in the host's debug folder */
    SYMBOLIZER_MEMORY,    /* a uint64_t of more bytes; answered with a byte that is 1 if it may use them */
    SYMBOLIZER_FRAMES,    /* those of the next address; these two get no answer */
    SYMBOLIZER_WARNING
};

struct symbolizer_request {
    uint32_t type;
    char body[SOURCE_FRAMES_BYTES_MAX + 1];
};

/* Addresses, or if there are none, the next file. That comes with a descriptor unless it is to be downloaded.
 */
struct symbolizer_work {
    size_t count;
    union {
        struct {
            uint64_t file; /* they count from 0 */
            uint64_t address;
        } addresses[SYMBOLIZER_BATCH_MAX];
        struct {
            char build_id[BUILD_ID_TEXT_SIZE];
            char path[PATH_MAX];
        };
    };
};
