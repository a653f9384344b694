#include "lib/terminal/options.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/memory.h"
#include "lib/protocol/protocol.h"
#include "lib/terminal/grid.h"
#include "lib/terminal/output.h"
#include "lib/text/near_matches.h"
#include "lib/text/parse.h"

#include <getopt.h>

#define TIMEOUT_DEFAULT "10s"

/* getopt_long's results, beside the letters. */
enum {
    OPERAND = 1,
    FIRST_LONG_OPTION = 256,
};

struct spec_list {
    struct option_spec *specs;
    size_t count;
};

static void spec_list_release(struct spec_list *list)
{
    free(list->specs);
}

static void spec_list_add(struct spec_list *list, const struct option_spec *specs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *ARRAY_APPEND(list->specs, list->count) = specs[i];
}

void words_release(struct words *words)
{
    free(words->items);
}

int usage_error(const struct command *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = output_printable(format, arguments);
    va_end(arguments);

    log_error("%s", text);
    fprintf(stderr, "See 'ociperf %s%s--help'.\n", command ? command->name : "", command ? " " : "");
    return EXIT_USAGE;
}

static int print_help(const struct command *command, const struct spec_list *list)
{
    AUTO_BUFFER struct buffer out = { 0 };
    AUTO(grid) *grid = grid_new("ll", 2);

    buffer_add_format(&out, "Usage: ociperf %s %s\n\n%s\n\nOptions:\n", command->name, command->arguments,
                      command->description);
    for (size_t i = 0; i < list->count; i++) {
        const struct option_spec *spec = &list->specs[i];
        const char short_form[] = { '-', spec->letter, ',', '\0' };
        grid_cell(grid, "%3s --%s %s", spec->letter ? short_form : "", spec->name, spec->argument ?: "");
        grid_cell(grid, "%s", spec->help);
    }
    grid_render(grid, &out);
    return output_print(&out);
}

static const struct option_spec *find_spec(const struct spec_list *list, int code)
{
    if (code >= FIRST_LONG_OPTION)
        return &list->specs[code - FIRST_LONG_OPTION];
    for (size_t i = 0; i < list->count; i++)
        if (code != 0 && list->specs[i].letter == code)
            return &list->specs[i];
    return NULL;
}

static int explain_mistake(const struct invocation *invocation, const struct spec_list *list)
{
    const struct command *command = invocation->command;
    const struct option_spec *spec = find_spec(list, optopt);

    if (spec && spec->argument)
        return usage_error(command, "--%s needs a value: %s", spec->name, spec->argument);
    if (spec)
        return usage_error(command, "--%s takes no value", spec->name);
    if (optopt != 0)
        return usage_error(command, "unknown option '-%c'", optopt);

    const char *typed = invocation->argv[optind - 1] + strlen("--");
    AUTO_FREE char *name = must_strndup(typed, strcspn(typed, "="));
    struct near_matches nearest = { .word = name };
    for (size_t i = 0; i < list->count; i++)
        near_matches_consider(&nearest, list->specs[i].name);
    if (nearest.count > 0)
        return usage_error(command, "unknown option '--%s': did you mean '--%s'?", name, nearest.names[0]);
    return usage_error(command, "unknown option '--%s'", name);
}

static int store(const struct command *command, const struct option_spec *spec, const char *value)
{
    if (spec->flag) {
        *spec->flag = true;
        return OPTIONS_PARSED;
    }
    if (!*value)
        return usage_error(command, "--%s needs a value that is not empty: %s", spec->name, spec->argument);
    if (spec->values)
        *ARRAY_APPEND(spec->values->items, spec->values->count) = value;
    else if (*spec->value)
        return usage_error(command, "--%s may be given only once", spec->name);
    else
        *spec->value = value;
    return OPTIONS_PARSED;
}

static int read_arguments(const struct invocation *invocation, const struct spec_list *list,
                          struct words *operands)
{
    AUTO_FREE struct option *table = NEW_ARRAY(struct option, list->count + 1);
    AUTO_BUFFER struct buffer letters = { 0 };

    /* Operands come in their place, whatever POSIXLY_CORRECT says, and the messages are ours. */
    buffer_add_text(&letters, "-:");
    for (size_t i = 0; i < list->count; i++) {
        const struct option_spec *spec = &list->specs[i];
        table[i] = (struct option){ .name = spec->name,
                                    .has_arg = spec->argument ? required_argument : no_argument,
                                    .val = FIRST_LONG_OPTION + (int)i };
        if (spec->letter)
            buffer_add_format(&letters, "%c%s", spec->letter, spec->argument ? ":" : "");
    }

    optind = 0;
    for (int code;
         (code = getopt_long(invocation->argc, invocation->argv, letters.data, table, NULL)) != -1;) {
        if (code == OPERAND) {
            *ARRAY_APPEND(operands->items, operands->count) = optarg;
            continue;
        }
        const struct option_spec *spec = find_spec(list, code);
        int status = spec ? store(invocation->command, spec, optarg) : explain_mistake(invocation, list);
        if (status != OPTIONS_PARSED)
            return status;
    }
    for (int i = optind; i < invocation->argc; i++)
        *ARRAY_APPEND(operands->items, operands->count) = invocation->argv[i];
    return OPTIONS_PARSED;
}

int options_parse(struct invocation *invocation, const struct option_spec *specs, size_t spec_count,
                  struct words *operands)
{
    const struct command *command = invocation->command;
    const char *socket = NULL, *timeout = NULL;
    bool help = false, version = false;
    const struct option_spec json = { "json", .help = "print JSON, for scripts", .flag = &invocation->json };
    const struct option_spec of_clients[] = {
        { "timeout", .argument = "DURATION",
          .help = "how long to wait for the collector (default " TIMEOUT_DEFAULT ")", .value = &timeout },
    };
    const struct option_spec of_all[] = {
        { "socket", .argument = "PATH",
          .help = "the collector's; else $OCIPERF_SOCKET, else " PROTOCOL_DEFAULT_SOCKET, .value = &socket },
        { "help", 'h', .help = "print this help", .flag = &help },
        { "version", .help = "print the version", .flag = &version },
    };
    __attribute__((cleanup(spec_list_release))) struct spec_list list = { 0 };
    spec_list_add(&list, specs, spec_count);
    if (command->asks_collector && !command->lacks_json)
        spec_list_add(&list, &json, 1);
    if (command->asks_collector)
        spec_list_add(&list, of_clients, ARRAY_SIZE(of_clients));
    spec_list_add(&list, of_all, ARRAY_SIZE(of_all));

    AUTO_WORDS struct words unwanted = { 0 };
    int status = read_arguments(invocation, &list, operands ?: &unwanted);
    if (status != OPTIONS_PARSED)
        return status;
    if (help)
        return print_help(command, &list);
    if (version)
        return output_print_version();
    if (unwanted.count > 0)
        return usage_error(command, "unexpected argument '%s'", unwanted.items[0]);

    struct error error;
    if (parse_duration(timeout ?: TIMEOUT_DEFAULT, MILLISECOND, DAY, &invocation->timeout, &error) < 0)
        return usage_error(command, "--timeout: %s", error.text);
    invocation->socket = protocol_socket_path(socket ?: invocation->socket);
    if (!*invocation->socket)
        return usage_error(command, "--socket needs a value that is not empty: PATH");
    return OPTIONS_PARSED;
}

int options_parse_one_operand(struct invocation *invocation, const struct option_spec *specs,
                              size_t spec_count, const char *operand_name, const char **ret)
{
    AUTO_WORDS struct words operands = { 0 };
    int status = options_parse(invocation, specs, spec_count, &operands);
    if (status != OPTIONS_PARSED)
        return status;

    if (operands.count == 0 || !*operands.items[0])
        return usage_error(invocation->command, "%s is missing: 'ociperf ls' lists the names", operand_name);
    if (operands.count > 1)
        return usage_error(invocation->command, "unexpected argument '%s': give one %s", operands.items[1],
                           operand_name);
    *ret = operands.items[0];
    return OPTIONS_PARSED;
}
