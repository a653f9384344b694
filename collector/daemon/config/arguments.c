#include "daemon/config/arguments.h"

#include "daemon/config/config_file.h"
#include "events/event_list.h"
#include "lib/base/exit_status.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/protocol/protocol.h"

#include <getopt.h>
#include <unistd.h>

enum {
    OPTION_CONFIG = 256,
    OPTION_CHECK_CONFIG,
    OPTION_VERSION,
    OPTION_FIRST_SETTING
};

static const struct option own_options[] = {
    { "config", required_argument, NULL, OPTION_CONFIG },
    { "check-config", no_argument, NULL, OPTION_CHECK_CONFIG },
    { "help", no_argument, NULL, 'h' },
    { "version", no_argument, NULL, OPTION_VERSION },
};

static void print_help(void)
{
    puts("Usage: ociperfd [OPTION]...\n"
         "Counts what each container does on the CPU, and writes it to a textfile for Prometheus.\n"
         "It stays in the foreground. Each setting is also a key of the configuration file; a flag wins.\n\n"
         "  --config FILE\n"
         "        the configuration file (default: " CONFIG_DEFAULT_PATH ", if it exists)\n"
         "  --check-config\n"
         "        check the file and the flags, and exit");
    for (const struct setting *setting = all_settings; setting->name; setting++) {
        printf("  --%s%s%s\n        %s", setting->name, setting->argument ? " " : "", setting->argument ?: "",
               setting->help);
        if (setting->fallback)
            printf(" (default: %s)", setting->fallback);
        putchar('\n');
    }
    puts("  --help, --version\n\nA DURATION is like 200ms, 5s or 2m.");
}

static void list_options(struct option *options)
{
    for (size_t i = 0; i < ARRAY_SIZE(own_options); i++)
        *options++ = own_options[i];
    for (int i = 0; all_settings[i].name; i++)
        *options++ = (struct option){ all_settings[i].name,
                                      all_settings[i].argument ? required_argument : optional_argument, NULL,
                                      OPTION_FIRST_SETTING + i };
}

static void explain_refusal(int option, const char *word)
{
    /* Within a word of several letters, such as -socket, getopt has not moved on to that word yet. */
    if (option == '?' && optopt != 0 && optopt != 'h' && optopt < OPTION_CONFIG)
        log_error("'-%c' is not an option; see ociperfd --help", optopt);
    else
        log_error("'%s' %s; see ociperfd --help", word, option == ':' ? "needs a value" : "is not an option");
}

/* What a start would go on to say about settings that were read without an error. */
static int finish_check(const char *config_path, const struct settings *settings)
{
    struct error error;
    if (protocol_address(settings->socket, &(struct sockaddr_un){ 0 }, &error) < 0) {
        log_error("%s", error.text);
        return EXIT_FAILURE;
    }

    AUTO_EVENT_LIST struct event_list events = { 0 };
    struct warnings warnings = { 0 };
    if (settings->events)
        event_list_parse(settings->events, &events, &warnings);
    for (size_t i = 0; i < warnings.count; i++)
        log_warning("%s", warnings.texts[i]);
    warnings_release(&warnings);

    if (config_path || access(CONFIG_DEFAULT_PATH, F_OK) == 0)
        printf("%s is valid\n", config_path ?: CONFIG_DEFAULT_PATH);
    else
        puts("there is no " CONFIG_DEFAULT_PATH ", so the defaults hold");
    return EXIT_SUCCESS;
}

int arguments_read(int argc, char **argv, struct settings *settings)
{
    struct option options[ARRAY_SIZE(own_options) + SETTINGS_MAX] = { 0 };
    const char *config_path = NULL;
    bool only_check = false;
    uint64_t overridden = 0;
    struct error error;

    list_options(options);
    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option == 'h') {
            print_help();
            return EXIT_SUCCESS;
        }
        if (option == OPTION_VERSION) {
            puts("ociperfd " OCIPERF_VERSION);
            return EXIT_SUCCESS;
        }
        if (optarg == argv[optind - 1] && text_after(optarg, "--")) {
            explain_refusal(':', argv[optind - 2]);
            return EXIT_USAGE;
        }
        if (option == OPTION_CONFIG) {
            config_path = optarg;
            continue;
        }
        if (option == OPTION_CHECK_CONFIG) {
            only_check = true;
            continue;
        }
        if (option < OPTION_FIRST_SETTING) {
            explain_refusal(option, argv[optind - 1]);
            return EXIT_USAGE;
        }

        const struct setting *setting = &all_settings[option - OPTION_FIRST_SETTING];
        overridden |= UINT64_C(1) << (setting - all_settings);
        if (settings_set(settings, setting, optarg ?: "true", &error) < 0) {
            log_error("--%s: %s", setting->name, error.text);
            return EXIT_USAGE;
        }
    }
    if (optind < argc) {
        log_error("'%s' is not an option; see ociperfd --help", argv[optind]);
        return EXIT_USAGE;
    }

    if (config_read(config_path, overridden, settings, &error) < 0) {
        log_error("%s", error.text);
        return EXIT_FAILURE;
    }
    settings_complete(settings);
    return only_check ? finish_check(config_path, settings) : KEEP_GOING;
}
