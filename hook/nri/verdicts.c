#include "nri/verdicts.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"

/* One failure may have another cause. Each costs a container one more attempt by the kubelet. */
#define FAILURES_MAX 2

void verdicts_release(struct verdicts *verdicts)
{
    for (size_t i = 0; i < VERDICTS_AWAITED_MAX; i++)
        free(verdicts->awaited[i]);
}

void verdicts_await(struct verdicts *verdicts, const char *id)
{
    char **place = &verdicts->awaited[verdicts->next++ % VERDICTS_AWAITED_MAX];
    free(*place);
    *place = must_strdup(id);
}

void verdicts_note(struct verdicts *verdicts, const char *id, bool is_created)
{
    for (size_t i = 0; i < VERDICTS_AWAITED_MAX; i++) {
        if (!verdicts->awaited[i] || !text_equal(verdicts->awaited[i], id))
            continue;
        free(MOVE(verdicts->awaited[i]));
        verdicts->has_succeeded |= is_created;
        verdicts->failures += !is_created;
    }
}

/* The setting changes only with a restart of the runtime, and so with a new session. */
bool verdicts_reject_hooks(const struct verdicts *verdicts)
{
    return !verdicts->has_succeeded && verdicts->failures >= FAILURES_MAX;
}
