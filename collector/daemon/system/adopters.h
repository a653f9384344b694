/*
 * Keeps one `ociperf-hook adopt --follow` running for root, and one for each user who has a runtime folder.
 * It is a part of the launcher.
 */
#pragma once

#include "daemon/config/settings.h"

/* Starts the hook of that user, with `input` as its standard input. */
typedef void adopter_starter(const struct settings *settings, uid_t uid, int input);

struct adopters;

struct adopters *adopters_new(const struct settings *settings, adopter_starter *start);

/* Closes their inputs. */
void adopters_free(struct adopters *adopters);

/* The first call lets them start. A later one has them offer the refused containers again. */
void adopters_wake(struct adopters *adopters);

/* Starts and restarts them until `fd` can be read. */
void adopters_tend_until_readable(struct adopters *adopters, int fd);
