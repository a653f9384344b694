#include "cli/setup/hooks_dir.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/bundle/bundle.h"
#include "lib/bundle/hook_copy.h"
#include "lib/terminal/options.h"
#include "lib/terminal/output.h"

struct target {
    const char *hooks_dir;
    const char *bundle;
    const char *copy_folder; /* or NULL, to name the hook beside this program */
};

static void warn_of_build_folder(const char *program)
{
    AUTO_FREE char *folder = must_strdup(program);

    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        AUTO_FREE char *cache = must_format("%s/CMakeCache.txt", folder);
        if (access(cache, F_OK) == 0) {
            log_warning("the hook is in the build folder %s. A missing hook stops every container: undo this "
                        "with --remove before that folder goes, or install ociperf and run its setup",
                        folder);
            return;
        }
    }
}

static int install(const struct target *target, const char *typed_socket, struct buffer *report,
                   struct error *error)
{
    AUTO_FREE char *copy = target->copy_folder ? must_format("%s/" HOOK_PROGRAM, target->copy_folder) : NULL;
    AUTO_FREE char *program = copy ? file_absolute_path(copy) : file_sibling_program(HOOK_PROGRAM);
    AUTO_FREE char *socket = file_absolute_path(typed_socket);
    const struct hook_entry entry = { .program = program, .socket = socket };

    int r = (copy ? hook_copy(program, error) : 0) ?: hook_entry_check(&entry, error);
    if (r < 0)
        return r;
    r = target->bundle ? bundle_update(target->bundle, &entry, report, error)
                       : hooks_dir_install(target->hooks_dir, &entry, report, error);
    if (r < 0)
        return r;
    warn_of_build_folder(program);
    return 0;
}

static int uninstall(const struct target *target, struct buffer *report, struct error *error)
{
    return target->bundle ? bundle_update(target->bundle, NULL, report, error)
                          : hooks_dir_remove(target->hooks_dir, report, error);
}

static int run_setup(struct invocation *invocation)
{
    struct target target = { 0 };
    bool undo = false;
    const struct option_spec specs[] = {
        { "hooks-dir", .argument = "DIR",
          .help = "for podman and CRI-O: write two files in this hooks.d folder",
          .value = &target.hooks_dir },
        { "bundle", .argument = "DIR",
          .help = "for runc and crun: add the hooks to this bundle's config.json", .value = &target.bundle },
        { "copy-hook-to", .argument = "DIR", .help = "name a copy of the hook in DIR, as an image must",
          .value = &target.copy_folder },
        { "remove", .help = "take the hooks out again", .flag = &undo },
    };
    int status = options_parse(invocation, specs, ARRAY_SIZE(specs), NULL);
    if (status != OPTIONS_PARSED)
        return status;
    if (!target.hooks_dir == !target.bundle)
        return usage_error(invocation->command, "give either --hooks-dir DIR or --bundle DIR");

    AUTO_BUFFER struct buffer report = { 0 };
    struct error error;
    int r =
        undo ? uninstall(&target, &report, &error) : install(&target, invocation->socket, &report, &error);
    status = output_print(&report);
    if (r < 0)
        log_error("%s", error.text);
    return r < 0 ? EXIT_FAILURE : status;
}

const struct command command_setup = {
    .name = "setup",
    .arguments = "--hooks-dir DIR | --bundle DIR [--remove]",
    .summary = "make an engine or a bundle call the hook",
    .description =
        "Has containers call " HOOK_PROGRAM ", from this program's folder, as they start and end.\n"
        "For example: ociperf setup --hooks-dir /usr/share/containers/oci/hooks.d",
    .run = run_setup,
};
