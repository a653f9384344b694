/* It ends in exec, so the runtime has the caller's pid, descriptors and signals, and gives the exit status.
 */
#include "lib/base/exit_status.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "messages.h"
#include "wrapper/arguments.h"
#include "wrapper/choices.h"
#include "wrapper/hooks.h"
#include "wrapper/runtime.h"

#include <stdio.h>
#include <stdlib.h>

static const char help[] =
    "Usage: ociperf-runtime ARGUMENT...\n"
    "\n"
    "Stands in for runc under docker and containerd. On create, run and restore it adds ociperf's hooks to\n"
    "the bundle. Then it runs $OCIPERF_RUNTIME, else the configured runtime, else runc or crun on PATH.\n"
    "\n"
    "  --help     alone: print this help\n"
    "  --version  alone: print this program's version, then the runtime's";

int main(int argc, char **argv)
{
    if (argc < 1)
        return EXIT_USAGE;
    const char *only_word = argc == 2 ? argv[1] : "";
    if (text_equal(only_word, "--help") || text_equal(only_word, "-h"))
        return puts(help) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;

    /* docker asks so for the runtime's version. */
    bool wants_version = text_equal(only_word, "--version");
    if (wants_version) {
        puts("ociperf-runtime " OCIPERF_VERSION);
        fflush(stdout);
    }

    messages_prefix = "ociperf-runtime: ";
    log_set_sink(messages_write);
    AUTO_CHOICES struct choices choices;
    choices_read(&choices);
    const char *bundle = arguments_bundle(argv);
    if (bundle && !getenv("OCIPERF_NO_HOOKS")) /* set by what a removed package leaves in its place */
        hooks_add(bundle, choices.socket);

    struct error error;
    runtime_become(choices.runtime, argv, &error);
    log_error("%s", error.text);
    return wants_version ? EXIT_SUCCESS : EXIT_FAILURE;
}
