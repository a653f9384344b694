#include "lib/model/saved.h"

void saved_state_release(struct saved_state *state)
{
    for (size_t i = 0; i < state->run_count; i++) {
        if (state->runs[i].run)
            run_free(state->runs[i].run);
        free(state->runs[i].counters);
    }
    for (size_t i = 0; i < state->tally_count; i++) {
        container_unref(state->tallies[i].key);
        totals_release(&state->tallies[i].retired);
    }
    free(state->runs);
    free(state->tallies);
    free(state->boot_id);
    *state = (struct saved_state){ 0 };
}
