/* Whether what a person typed means a container, or an image. */
#pragma once

#include "lib/model/caller.h"
#include "lib/protocol/protocol.h"

#include <stdbool.h>

/* As many as engines print. */
#define SHORT_ID_DIGITS 12

/* As in uid:1000:web, which means only that owner's runs. No id starts with it. */
#define OWNER_PREFIX "uid:"

/* The best comes first. */
enum name_match {
    MATCH_ID,
    MATCH_NAME,   /* also as POD/NAME or NAMESPACE/POD/NAME */
    MATCH_PREFIX, /* of the id */
    MATCH_NONE
};

struct full_name {
    char text[3 * (PROTOCOL_NAME_MAX + 1)];
};

/* NAMESPACE/POD/NAME, without those of the first two that are NULL or empty. */
struct full_name naming_full(const char *namespace, const char *pod, const char *name);

/* Lower is better: any match among the caller's own runs beats all others. */
static inline unsigned naming_rank(enum name_match match, bool is_own)
{
    return match + (is_own ? 0 : MATCH_NONE);
}

static inline bool naming_rank_is_own(unsigned rank)
{
    return rank < MATCH_NONE;
}

/* The reference as the engine gave it, or at least 12 digits of the id, which may be NULL. */
bool naming_is_image(const char *image, const char *image_id, const char *typed);

/* Follows the name in a message that says that nothing has it. */
static inline const char *naming_scope(struct caller caller)
{
    return caller.sees_all ? "" : " among your own (only root and the reader-group see all users')";
}
