/* Reading the `register` and `add` requests. `registration` starts as REGISTRATION_EMPTY; release it either
 * way. */
#pragma once

#include "lib/model/registration.h"
#include "server/request.h"

int message_read_register(struct request *request, struct registration *registration, struct error *error);
int message_read_add(struct request *request, struct registration *registration, struct error *error);
