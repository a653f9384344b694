/* A profile's stacks, before they are compressed: no mutation would get past gzip's checksum. */
#include "lib/profile/pprof.h"
#include "support/report_checks.h"

static void check_entries(const struct profile *profile)
{
    uint64_t samples = 0, weight = 0;
    for (size_t i = 0; i < profile_entry_count(profile); i++) {
        const struct profile_entry *entry = profile_entry_at(profile, i);
        CHECK(entry->stack.depth >= 1 && entry->stack.depth <= PROFILE_DEPTH_MAX);
        for (size_t j = 0; j < entry->stack.depth; j++)
            CHECK(entry->stack.frames[j] < profile_frame_count(profile));
        samples += entry->samples;
        weight += entry->weight;
    }
    CHECK(samples == profile_samples(profile) && samples <= INT64_MAX);
    CHECK(weight == profile_weight(profile) && weight <= INT64_MAX);
}

static void check_round_trip(const struct profile *profile)
{
    AUTO_BUFFER struct buffer written = { 0 };
    AUTO(profile) *again = profile_new();
    struct error error;
    pprof_write_stacks(profile, &written);
    CHECK(pprof_read_stacks(written.data, written.length, again, &error) == 0);
    CHECK(profile_samples(again) == profile_samples(profile) &&
          profile_weight(again) == profile_weight(profile));
    CHECK(profile_entry_count(again) <= profile_entry_count(profile));
}

bool fuzz_input(const char *bytes, size_t size)
{
    AUTO_BUFFER struct buffer compressed = { 0 };
    AUTO(profile_report) *report = bare_report();
    struct error error = { "" };
    gzip_compress(bytes, size, &compressed);

    if (!succeeded(pprof_read_stacks(compressed.data, compressed.length, report->profile, &error), &error)) {
        CHECK(profile_entry_count(report->profile) == 0);
        return false;
    }
    check_entries(report->profile);
    check_round_trip(report->profile);
    check_report(report);
    return true;
}
