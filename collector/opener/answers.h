/* What the opener does for each request. */
#pragma once

#include "lib/protocol/opener_protocol.h"
#include "opener/scope.h"

/* Gives the descriptor to hand over, and fills in `reply`; or a negative errno value. */
int answer_request(const struct opener_scope *scope, const struct opener_request *request,
                   struct opener_reply *reply);
