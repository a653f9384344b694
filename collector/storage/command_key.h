/* The secret with which the digests of commands are made. It stays in the state folder, so that they last. */
#pragma once

#include "lib/model/run.h"

#define COMMAND_KEY_DIGITS 64

struct command_key {
    char digits[COMMAND_KEY_DIGITS + 1];
};

/* Makes a new key if the folder has none that can be used. */
struct command_key command_key_load(const char *folder);

/* Writes it, unless the folder has one. It may wait for the disk. */
int command_key_save(const struct command_key *key, const char *folder);

/* Each owner gets other digests, so nobody can try out guesses at another's arguments by running them. */
void command_key_digest(const struct command_key *key, uid_t owner, const char *hash,
                        char ret[COMMAND_DIGEST_DIGITS + 1]);
