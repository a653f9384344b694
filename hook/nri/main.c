/* ociperf-nri, which has containerd or CRI-O give each container the hooks. */
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/exit_status.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/bundle/hook_entry.h"
#include "lib/kernel/stop_signals.h"
#include "lib/protocol/protocol.h"
#include "lib/text/parse.h"
#include "nri/plugin.h"
#include "nri/probes.h"

#include <getopt.h>

#define NRI_SOCKET_DEFAULT "/run/nri/nri.sock"

/* Not in /run, which is often noexec, nor in /var/lib, which some nodes mount so. */
#define HOOK_FOLDER_DEFAULT "/opt/ociperf"

enum flag {
    NRI_SOCKET,
    HOOK,
    COPY_HOOK_TO,
    SOCKET,
    TIMEOUT,
    LISTEN,
    HELP,
    VERSION,
    FLAG_COUNT
};

static const struct option flags[] = {
    { "nri-socket", required_argument, NULL, NRI_SOCKET },
    { "hook", required_argument, NULL, HOOK },
    { "copy-hook-to", required_argument, NULL, COPY_HOOK_TO },
    { "socket", required_argument, NULL, SOCKET },
    { "timeout", required_argument, NULL, TIMEOUT },
    { "listen", required_argument, NULL, LISTEN },
    { "help", no_argument, NULL, HELP },
    { "version", no_argument, NULL, VERSION },
    { 0 },
};

static const char help[] =
    "Usage: ociperf-nri [--nri-socket PATH] [--hook PATH | --copy-hook-to DIR] [--socket PATH] [OPTION]...\n"
    "\n"
    "Has containerd or CRI-O give each new container ociperf's hooks and its pod's io.ociperf.* "
    "annotations.\n"
    "\n"
    "  --nri-socket PATH      the runtime's; default: " NRI_SOCKET_DEFAULT "\n"
    "  --copy-hook-to DIR     where a copy of the hook outlives the plugin; default: " HOOK_FOLDER_DEFAULT
    "\n"
    "  --hook PATH            a hook that is installed already, in place of that copy\n"
    "  --socket PATH          the collector's; default: $OCIPERF_SOCKET, else " PROTOCOL_DEFAULT_SOCKET "\n"
    "  --timeout DURATION     how long a hook waits for the collector (default 1s)\n"
    "  --listen ADDRESS:PORT  answer the probes /readyz and /healthz there\n"
    "  --help, --version";

static int read_flags(int argc, char **argv, const char **values, struct error *error)
{
    for (int flag, at = 1; (flag = getopt_long(argc, argv, "+:h", flags, NULL)) != -1; at = optind) {
        if (flag == ':' || (optarg && !*optarg))
            return FAIL(error, -EINVAL, "%s needs a value", argv[at]);
        if (flag == '?')
            return FAIL(error, -EINVAL, "unknown flag %s", argv[at]);
        values[flag == 'h' ? HELP : flag] = optarg ?: "";
    }
    if (optind < argc)
        return FAIL(error, -EINVAL, "unexpected argument \"%s\"", argv[optind]);
    if (values[HOOK] && values[COPY_HOOK_TO])
        return FAIL(error, -EINVAL, "give either --hook or --copy-hook-to");

    uint64_t timeout;
    int r = parse_duration(values[TIMEOUT] ?: "1s", HOOK_TIMEOUT_MIN, HOOK_TIMEOUT_MAX, &timeout, error);
    if (r < 0)
        error_prefix(error, "--timeout");
    return r;
}

static int usage_error(const struct error *error)
{
    log_error("%s: see ociperf-nri --help", error->text);
    return EXIT_USAGE;
}

static int run(const char *const *values)
{
    AUTO_FREE char *copy = must_format("%s/" HOOK_PROGRAM, values[COPY_HOOK_TO] ?: HOOK_FOLDER_DEFAULT);
    AUTO_FREE char *hook = file_absolute_path(values[HOOK] ?: copy);
    AUTO_FREE char *socket = file_absolute_path(protocol_socket_path(values[SOCKET]));
    struct plugin_settings settings = { .hook = { hook, .is_copy = !values[HOOK] },
                                        .socket = socket,
                                        .hook_timeout = values[TIMEOUT] };
    union address address;
    struct error error;
    if (protocol_address(values[NRI_SOCKET] ?: NRI_SOCKET_DEFAULT, &settings.runtime, &error) < 0 ||
        hook_entry_check_paths(&(struct hook_entry){ hook, socket }, &error) < 0 ||
        (values[LISTEN] && address_parse(values[LISTEN], &address, &error) < 0))
        return usage_error(&error);

    AUTO_CLOSE int stop = stop_signals_open();
    if (stop < 0) {
        log_error("cannot wait for signals: %m");
        return EXIT_FAILURE;
    }

    AUTO_CLOSE int probes = -1;
    if (values[LISTEN]) {
        probes = probes_listen(&address, &error);
        if (probes < 0) {
            log_error("%s", error.text);
            return EXIT_FAILURE;
        }
        log_info("listening on http://%s/readyz", address_format(&address).text);
    }
    settings.stop = stop;
    settings.probes = probes;
    plugin_run(&settings);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    const char *values[FLAG_COUNT] = { 0 };
    struct error error;
    if (read_flags(argc, argv, values, &error) < 0)
        return usage_error(&error);
    if (!values[HELP] && !values[VERSION])
        return run(values);
    puts(values[HELP] ? help : "ociperf-nri " OCIPERF_VERSION);
    return EXIT_SUCCESS;
}
