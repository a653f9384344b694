#include "worker/renewal.h"

#include "lib/base/memory.h"
#include "worker/late_names.h"
#include "worker/symbolizer_link.h"

static void renew_frames(struct session *session)
{
    if (!profile_frames_are_crowded(session->profile) || !symbolizer_link_forget_lookups(session))
        return;
    late_names_forget(session);
    free(MOVE(session->frames));
    profile_free(session->profile);
    session->profile = profile_new();
}

/* Those that are mapped, by their serials. */
static struct table list_modules(const struct processes *processes)
{
    struct table modules = { 0 };
    struct table_cursor cursor = { 0 };
    for (const struct process *process; (process = table_next(&processes->by_pid, &cursor));)
        for (size_t i = 0; i < process->mapping_count; i++)
            if (process->mappings[i].module)
                table_put_number(&modules, process->mappings[i].module->serial, process->mappings[i].module);
    return modules;
}

static void renew_files(struct session *session)
{
    struct table modules = list_modules(&session->processes);
    bool has_new_symbolizer = symbolizer_link_renew(session, &modules);
    if (has_new_symbolizer)
        free(MOVE(session->frames));

    struct table_cursor cursor = { 0 };
    for (struct module *module; (module = table_next(&modules, &cursor));) {
        bool has_failed =
            module->state == MODULE_SETTLED && !module->cached && !module->is_copy && !module->is_vdso;
        if (has_failed ? retry_take(&module->retry) : has_new_symbolizer && module->cached)
            modules_reopen(&session->processes.modules, module);
    }
    table_release(&modules, NULL);
}

void renewal_run(struct session *session)
{
    session->warnings = 0;
    if (session->fetch.state == OPENER_GONE)
        session->fetch.state = OPENER_UNNEEDED;
    if (!STAILQ_EMPTY(&session->pending))
        return;
    renew_frames(session);
    if (session->fetch.state != OPENER_BUSY)
        renew_files(session);
}
