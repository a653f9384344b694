/* Which of the registry's runs a person means by CONTAINER. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/caller.h"
#include "registry/registry.h"

/* Whether the text is the run's id, its name, or the start of its id. */
bool run_answers_to(const struct run *run, const char *text);

/* By the rule in lib/model/lookup.h. */
int registry_lookup(const struct registry *registry, const char *text, struct caller caller, struct run **ret,
                    struct error *error);
