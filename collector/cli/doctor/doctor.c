#include "cli/doctor/checks.h"
#include "lib/base/memory.h"
#include "lib/terminal/grid.h"
#include "lib/terminal/output.h"
#include "lib/text/json_output.h"

static const struct {
    const char *name, *shown;
} verdicts[] = {
    [VERDICT_OK] = { "ok", "ok" },
    [VERDICT_NOTE] = { "note", "note" },
    [VERDICT_SKIPPED] = { "skipped", "skipped" },
    [VERDICT_FAILED] = { "failed", "FAILED" },
};

static const struct {
    const char *name;
    void (*run)(struct checkup *checkup);
} checks[] = {
    { "socket", check_socket },   { "parts", check_parts },       { "kernel", check_kernel },
    { "cgroups", check_cgroups }, { "paranoid", check_paranoid }, { "pmu", check_pmu },
    { "limits", check_limits },   { "textfile", check_textfile }, { "refusals", check_refusals },
};

void checkup_add(struct checkup *checkup, enum verdict verdict, const char *fix, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = output_printable(format, arguments);
    va_end(arguments);

    *ARRAY_APPEND(checkup->findings, checkup->count) =
        (struct finding){ checkup->check, verdict, text, fix ? must_strdup(fix) : NULL };
}

static void checkup_release(struct checkup *checkup)
{
    for (size_t i = 0; i < checkup->count; i++) {
        free(checkup->findings[i].text);
        free(checkup->findings[i].fix);
    }
    free(checkup->findings);
    json_object_put(checkup->status);
}

static void write_table(const struct checkup *checkup, size_t faults, struct buffer *out)
{
    AUTO(grid) *grid = grid_new("lll", 0);

    for (size_t i = 0; i < checkup->count; i++) {
        const struct finding *finding = &checkup->findings[i];
        grid_cell(grid, "%s", verdicts[finding->verdict].shown);
        grid_cell(grid, "%s", finding->check);
        grid_rest_of_row(grid, "%s", finding->text);
        if (finding->fix) {
            grid_cell(grid, "%s", "");
            grid_cell(grid, "%s", "");
            grid_rest_of_row(grid, "fix: %s", finding->fix);
        }
    }
    grid_render(grid, out);
    if (faults == 0)
        buffer_add_text(out, "\nNo faults found.\n");
    else
        buffer_add_format(out, "\n%zu fault%s found.\n", faults, faults == 1 ? "" : "s");
}

static void write_json(const struct checkup *checkup, size_t faults, struct buffer *out)
{
    json_open_object(out, NULL);
    json_put_boolean(out, "healthy", faults == 0);
    json_open_array(out, "findings");
    for (size_t i = 0; i < checkup->count; i++) {
        const struct finding *finding = &checkup->findings[i];
        json_open_object(out, NULL);
        json_put_string(out, "check", finding->check);
        json_put_string(out, "result", verdicts[finding->verdict].name);
        json_put_string(out, "text", finding->text);
        json_put_string(out, "fix", finding->fix);
        json_close_object(out);
    }
    json_close_array(out);
    json_close_line(out);
}

static int run_doctor(struct invocation *invocation)
{
    AUTO_WORDS struct words folders = { 0 };
    AUTO_WORDS struct words bundles = { 0 };
    const struct option_spec specs[] = {
        { "hooks-dir", 0, "DIR", "check this hooks.d folder, not the usual ones; may be repeated",
          .values = &folders },
        { "bundle", 0, "DIR", "check this bundle's hooks, not the usual folders; may be repeated",
          .values = &bundles },
    };
    int status = options_parse(invocation, specs, ARRAY_SIZE(specs), NULL);
    if (status != OPTIONS_PARSED)
        return status;

    __attribute__((cleanup(checkup_release))) struct checkup checkup = { .invocation = invocation,
                                                                         .is_node = host_is_node() };
    for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
        checkup.check = checks[i].name;
        checks[i].run(&checkup);
    }
    checkup.check = "nri";
    if (checkup.is_node)
        check_nri(&checkup);
    checkup.check = "hooks";
    check_hooks(&checkup, &folders, &bundles);

    size_t faults = 0;
    for (size_t i = 0; i < checkup.count; i++)
        faults += checkup.findings[i].verdict == VERDICT_FAILED;

    AUTO_BUFFER struct buffer out = { 0 };
    (invocation->json ? write_json : write_table)(&checkup, faults, &out);
    return output_print(&out) == EXIT_SUCCESS && faults == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command command_doctor = {
    .name = "doctor",
    .arguments = "[--hooks-dir DIR]... [--bundle DIR]... [--json]",
    .summary = "find why containers are not counted",
    .description =
        "Checks the host, the collector and the hooks, and gives a fix for each fault. It changes nothing,\n"
        "and exits 1 if it finds a fault.",
    .asks_collector = true,
    .run = run_doctor,
};
