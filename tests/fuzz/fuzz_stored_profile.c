/* A stored profile, from its file to each form in which it is shown. Its name has the right checksum. */
#include "storage/profile_folder.h"
#include "support/report_checks.h"

#include <zlib.h>

static bool show(const struct profile_part *part)
{
    AUTO_JSON json_object *header = NULL;
    AUTO(profile_report) *report = profile_report_new();
    struct error error = { "" };

    /* The index has read the same line. */
    CHECK(json_parse(part->header, strlen(part->header), json_type_object, &header, &error) == 0);
    if (!succeeded(profile_report_merge(report, header, &part->data, &error), &error)) {
        CHECK(report->runs == 0 && profile_entry_count(report->profile) == 0);
        return false;
    }
    CHECK(profile_report_merge(report, header, &part->data, &error) == 0);
    /* Two parts of one run. */
    CHECK(report->runs == 1 && report->from <= report->until && report->lost <= INT64_MAX);
    check_report(report);
    return true;
}

static bool read_back(const struct profile_folder *folder, const char *bytes, size_t size)
{
    AUTO(profile_part) *part = NULL;
    struct error error = { "" };
    if (!succeeded(profile_folder_read(folder, folder->profiles[0], &part, &error), &error))
        return false;

    size_t header_size = strlen(part->header) + 1;
    CHECK(header_size + part->data.length == size && memcmp(part->header, bytes, header_size - 1) == 0);
    CHECK(memcmp(buffer_text(&part->data), bytes + header_size, part->data.length) == 0);
    return show(part);
}

bool fuzz_input(const char *bytes, size_t size)
{
    AUTO_FREE char *name = must_format("000000000001-%08lx.profile", crc32_z(0, (const Bytef *)bytes, size));
    struct profile_folder folder = { .path = must_strdup(scratch_folder()),
                                     .size_limit = UINT32_MAX,
                                     .user_percent = 50 };
    struct error error = { "" };
    scratch_put(name, bytes, size);

    CHECK(profile_folder_load(&folder, &error) == 0 && folder.count <= 1);
    CHECK(folder.size == folder.count * size && folder.last_number == 1);
    bool taken = folder.count == 1 && read_back(&folder, bytes, size);
    profile_folder_release(&folder);
    CHECK(unlink(name) == 0); /* also a damaged file is left where it is */
    return taken;
}
