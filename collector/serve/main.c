/* ociperf-serve, which `ociperf serve` executes. */
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/kernel/descriptors.h"
#include "lib/kernel/stop_signals.h"
#include "lib/protocol/address.h"
#include "lib/sandbox/syscall_filter.h"
#include "lib/terminal/options.h"
#include "lib/text/parse.h"
#include "serve/http.h"

#include <stdlib.h>
#include <time.h>

#define LISTEN_DEFAULT "127.0.0.1:9747"
#define RECORDINGS_DEFAULT "8"
#define RECORDINGS_MAX 256

static const struct command command = {
    .name = "serve",
    .arguments = "[--listen ADDRESS:PORT] [--profiles] [--token-file FILE] [--no-token]",
    .description =
        "Offers the collector's metrics at /metrics, for which it must run as root or in the\n"
        "reader-group. With --profiles it also offers /debug/pprof/profile, flame graphs, an index\n"
        "page, and /targets for HTTP service discovery. Clients must send a token, which it makes\n"
        "and keeps unless --token-file names one.",
    .asks_collector = true,
    .lacks_json = true,
};

static int serve_until_stopped(struct site *site, union address *address, enum filter_mode filter)
{
    struct error error;
    descriptors_raise_limit();
    AUTO_CLOSE int fd = address_listen(address, &error);
    if (fd < 0) {
        log_error("%s", error.text);
        return EXIT_FAILURE;
    }

    AUTO_CLOSE int stop_fd = stop_signals_open();
    struct MHD_Daemon *daemon = stop_fd < 0 ? NULL : http_start(site, fd);
    if (!daemon) {
        log_error("cannot start the HTTP server: %m");
        return EXIT_FAILURE;
    }

    tzset(); /* it can open no file after this */
    int r = syscall_filter_enter(FILTER_SERVER, filter, 0, &error);
    if (r < 0) {
        log_error("%s", error.text);
    } else {
        log_info("listening on http://%s/%s", address_format(address).text,
                 site->has_profiles ? "" : "metrics");
        clients_admit(site->clients, daemon, stop_fd);
    }
    MHD_stop_daemon(daemon);
    clients_free(site->clients);
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int get_token(const char *file, struct token *ret, struct error *error)
{
    if (file)
        return token_read(file, ret, error);

    AUTO_FREE char *path = NULL;
    int r = token_keep_own(ret, &path, error);
    if (r == 0)
        log_info("the token is in %s: send it as `Authorization: Bearer TOKEN`, or as the password of any "
                 "user name",
                 path);
    return r;
}

int main(int argc, char **argv)
{
    struct invocation invocation = { .command = &command, .argc = argc, .argv = argv };
    const char *address_text = NULL, *token_file = NULL, *recordings_text = NULL, *filter_text = NULL;
    struct site site = { 0 };
    const struct option_spec specs[] = {
        { "listen", 0, "ADDRESS:PORT", "where to listen (default " LISTEN_DEFAULT ")",
          .value = &address_text },
        { "profiles", 0, NULL, "offer profiles too", .flag = &site.has_profiles },
        { "token-file", 0, "FILE", "demand the token that FILE holds, in place of its own",
          .value = &token_file },
        { "no-token", 0, NULL, "open /metrics, and nothing else, to all who can connect",
          .flag = &site.has_open_metrics },
        { "max-recordings", 0, "COUNT", "profiles that are made at once (default " RECORDINGS_DEFAULT ")",
          .value = &recordings_text },
        { "syscall-filter", 0, "MODE", "enforce (the default), log or off", .value = &filter_text },
    };
    int status = options_parse(&invocation, specs, ARRAY_SIZE(specs), NULL);
    if (status != OPTIONS_PARSED)
        return status;

    union address address;
    uint64_t recordings;
    enum filter_mode filter = FILTER_ENFORCE;
    struct token token;
    struct error error;
    if (address_parse(address_text ?: LISTEN_DEFAULT, &address, &error) < 0)
        return usage_error(&command, "--listen: %s", error.text);
    if (parse_number(recordings_text ?: RECORDINGS_DEFAULT, 1, RECORDINGS_MAX, &recordings, &error) < 0)
        return usage_error(&command, "--max-recordings: %s", error.text);
    if (filter_text && filter_mode_parse(filter_text, &filter, &error) < 0)
        return usage_error(&command, "--syscall-filter: %s", error.text);
    bool needs_token = token_file || site.has_profiles || !site.has_open_metrics;
    if (needs_token && get_token(token_file, &token, &error) < 0) {
        log_error("%s", error.text);
        return EXIT_FAILURE;
    }

    site.started = clock_monotonic();
    site.socket = invocation.socket;
    site.timeout = invocation.timeout;
    site.token = needs_token ? &token : NULL;
    site.recordings_max = (unsigned)recordings;
    return serve_until_stopped(&site, &address, filter);
}
