/* The collector's state file. The input lacks the last line, whose checksum no mutation would get past. */
#include "storage/state_input.h"
#include "storage/state_output.h"
#include "support/run_checks.h"

#include <zlib.h>

static bool parse(const char *bytes, size_t size, struct saved_state *ret)
{
    struct error error = { "" };
    int r = saved_state_parse(bytes, size, ret, &error);
    if (succeeded(r, &error))
        return true;
    CHECK(r == -EBADMSG || r == -EPROTONOSUPPORT);
    CHECK(ret->run_count == 0 && ret->tally_count == 0);
    return false;
}

static void write_state(const struct saved_state *state, struct buffer *out)
{
    struct state_lines lines = { .last_serial = state->last_serial };
    AUTO_BUFFER struct buffer header = { 0 };
    for (size_t i = 0; i < state->run_count; i++)
        state_add_run(&lines, &state->runs[i]);
    for (size_t i = 0; i < state->tally_count; i++)
        state_add_tally(&lines, &state->tallies[i]);
    state_put_header(&lines, state->boot_id, &state->health, &header);
    state_put(&header, &lines, out, NULL);
    state_lines_release(&lines);
}

static void check_runs(const struct saved_state *state)
{
    for (size_t i = 0; i < state->run_count; i++) {
        const struct saved_run *saved = &state->runs[i];
        const struct run *run = saved->run;
        CHECK(run->serial <= state->last_serial && (i == 0 || saved[-1].run->serial < run->serial));
        CHECK(run->counts.count <= EVENTS_MAX);
        for (size_t j = 0; j < saved->counter_count; j++)
            CHECK(saved->counters[j].cpu >= 0 &&
                  (saved->counters[j].place < run->counts.count || saved->counters[j].place == UINT8_MAX));
        check_run(run);
    }
}

/* What was taken is written so that it is taken again, and then stays the same. */
static void check_round_trip(const struct saved_state *state)
{
    AUTO_BUFFER struct buffer first = { 0 }, second = { 0 };
    AUTO_SAVED_STATE struct saved_state again = { 0 }, cut = { 0 };
    write_state(state, &first);
    CHECK(parse(first.data, first.length, &again));
    CHECK(again.run_count == state->run_count && again.tally_count == state->tally_count);
    write_state(&again, &second);
    CHECK(text_equal(first.data, second.data));
    CHECK(!parse(first.data, first.length - 1, &cut));
}

bool fuzz_input(const char *bytes, size_t size)
{
    AUTO_BUFFER struct buffer file = { 0 };
    AUTO_SAVED_STATE struct saved_state state = { 0 };
    buffer_add(&file, bytes, size);
    buffer_add_format(&file, "{\"crc32\":\"%08lx\"}\n", crc32_z(0, (const Bytef *)bytes, size));
    if (!parse(file.data, file.length, &state))
        return false;

    check_runs(&state);
    for (size_t i = 0; i < state.tally_count; i++)
        CHECK(state.tallies[i].retired.count <= TOTALS_EVENTS_MAX &&
              is_text(state.tallies[i].key->image, PROTOCOL_IMAGE_MAX));
    check_round_trip(&state);
    return true;
}
