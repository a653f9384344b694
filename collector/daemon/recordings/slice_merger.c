#include "daemon/recordings/slice_merger.h"

#include "lib/base/memory.h"
#include "lib/protocol/worker_protocol.h"
#include "storage/slices/slice_aging.h"

#define PAUSE (10 * SECOND)
#define HOLD_MAX (5 * MINUTE)

enum merger_state {
    MERGER_IDLE,
    MERGER_AT_STORE,
    MERGER_AT_WORKER,
    MERGER_FREED /* while it was at the store */
};

struct slice_merger {
    struct slice_work work;
    struct slice_store *store;
    struct worker_link *link;
    const uint64_t *size_limit;
    enum merger_state state;
    size_t holders;
    uint64_t next_look;

    /* The thread's, while it is at the store. */
    uint64_t limit;
    struct slice_merge merge;
    struct buffer stacks;
    bool has_more;
};

static void destroy(struct slice_merger *merger)
{
    slice_merge_release(&merger->merge);
    buffer_release(&merger->stacks);
    free(merger);
}

static void work_on_file(struct slice_work *work, struct database *file)
{
    struct slice_merger *merger = (struct slice_merger *)work;
    if (merger->merge.count > 0 && !work->is_new_file)
        slice_aging_replace(file, &merger->merge, &merger->stacks);
    slice_merge_release(&merger->merge);
    buffer_release(&merger->stacks);
    merger->has_more = slice_aging_step(file, merger->limit, clock_wall(), &merger->merge);
}

static void go_to_store(struct slice_merger *merger)
{
    bool is_held = merger->holders > 0 && clock_monotonic() < merger->next_look + HOLD_MAX;
    merger->state = is_held ? MERGER_IDLE : MERGER_AT_STORE;
    merger->limit = *merger->size_limit;
    if (!is_held)
        slice_store_submit(merger->store, &merger->work);
}

static void go_to_worker(struct slice_merger *merger)
{
    AUTO_BUFFER struct buffer all = { 0 };
    for (size_t i = 0; i < merger->merge.count; i++) {
        const struct buffer *stacks = &merger->merge.parts[i]->data;
        buffer_add(&all, &(uint32_t){ (uint32_t)stacks->length }, sizeof(uint32_t));
        buffer_add(&all, buffer_text(stacks), stacks->length);
    }
    memcpy(worker_link_post(merger->link, WORKER_MERGE, 0, all.length), buffer_text(&all), all.length);
    merger->link->sessions++;
    merger->state = MERGER_AT_WORKER;
}

static void on_finished(struct slice_work *work)
{
    struct slice_merger *merger = (struct slice_merger *)work;
    if (merger->state == MERGER_FREED) {
        destroy(merger);
    } else if (work->failure < 0 || !merger->has_more ||
               (merger->merge.count > 0 && worker_link_start(merger->link, &work->error) < 0)) {
        slice_merge_release(&merger->merge);
        merger->state = MERGER_IDLE;
        merger->next_look = clock_monotonic() + PAUSE;
    } else if (merger->merge.count > 0) {
        go_to_worker(merger);
    } else {
        go_to_store(merger);
    }
}

void slice_merger_take(struct slice_merger *merger, const void *stacks, size_t size)
{
    if (merger->state != MERGER_AT_WORKER)
        return;
    merger->link->sessions--;
    buffer_truncate(&merger->stacks, 0);
    buffer_add(&merger->stacks, stacks, size);
    go_to_store(merger);
}

void slice_merger_tick(struct slice_merger *merger)
{
    if (merger->state == MERGER_IDLE && clock_monotonic() >= merger->next_look)
        go_to_store(merger);
}

void slice_merger_hold(struct slice_merger *merger)
{
    merger->holders++;
}

void slice_merger_unhold(struct slice_merger *merger)
{
    merger->holders--;
}

struct slice_merger *slice_merger_new(struct slice_store *store, struct worker_link *link,
                                      const uint64_t *size_limit)
{
    struct slice_merger *merger = NEW(struct slice_merger);
    *merger = (struct slice_merger){
        { work_on_file, on_finished, .failure = 0 }, store, link, size_limit, .next_look = clock_monotonic()
    };
    return merger;
}

void slice_merger_free(struct slice_merger *merger)
{
    if (merger->state == MERGER_AT_STORE)
        merger->state = MERGER_FREED;
    else
        destroy(merger);
}
