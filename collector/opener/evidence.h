/* What a live process shows of its own past. `member` is its folder, from opener/member.h. */
#pragma once

#include "lib/protocol/opener_protocol.h"

/* 0 if the memory of `mapping` holds the file's code, -ESTALE if other code, and -ESRCH if it is gone. */
int evidence_of_copy(int member, int file, const struct record_mmap *mapping);

/* Whether it cannot have executed another program since the sample that the request describes. */
bool evidence_of_same_program(int member, const struct opener_request *request);
