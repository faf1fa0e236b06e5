/* From a command line to settings. */
#include <getopt.h>

#include "daemon/settings/checks.h"
#include "probes/sources/sources.h"

/* What the command line says: a name and a value for each flag, and the operands. */
struct given {
    struct list pairs, operands;
    struct option *known;
    size_t known_count;
};

static void given_free(struct given *given)
{
    for (size_t i = 0; i < given->known_count; i++)
        free((char *)given->known[i].name);
    free(given->known);
    list_free(&given->pairs);
    list_free(&given->operands);
}

static void know(struct given *given, const char *prefix, const char *name, int argument)
{
    struct text whole = { 0 };

    text_printf(&whole, "%s%s", prefix, name);
    given->known[given->known_count++] = (struct option){ whole.data, argument, NULL, 0 };
}

static void know_options(struct given *given, const struct command *command)
{
    given->known = check_alloc(calloc(2 * (option_count + SOURCE_COUNT + 1), sizeof *given->known));
    know(given, "", "help", no_argument);
    for (const struct option_row *row = option_rows; row < option_rows + option_count; row++) {
        if (row->commands & command->bit)
            know(given, "", row->name, row->type == FLAG ? optional_argument : required_argument);
        if (row->commands & command->bit && row->type == FLAG)
            know(given, "no-", row->name, no_argument);
    }
    for (size_t i = 0; command->bit & (SERVE | METRICS) && i < SOURCE_COUNT; i++) {
        know(given, COLLECTOR_PREFIX, source_table[i].name, optional_argument);
        know(given, "no-" COLLECTOR_PREFIX, source_table[i].name, no_argument);
    }
}

static int refuse(const struct command *command, char *error, const char *what, const char *word)
{
    snprintf(error, REASON_SIZE, "%s \"%.80s\": see thpmon %s --help", what, word, command->name);
    return -EINVAL;
}

static int split(struct given *given, const struct command *command, char **arguments, char *error)
{
    int count = 0, code, index;

    while (arguments[count])
        count++;
    know_options(given, command);
    optind = 0;
    for (int at = 1; (code = getopt_long(count, arguments, command->runs_command ? "+:h" : "-:h",
                                         given->known, &index)) != -1;
         at = optind) {
        const char *name = code == 0 ? given->known[index].name : "";
        const char *negated = skip_prefix(name, "no-");
        struct option_row row;

        if (code == 1) {
            list_add(&given->operands, optarg);
            continue;
        }
        if (code == 'h' || streq(name, "help"))
            return 1;
        if (code == ':')
            return refuse(command, error, "no value for", arguments[at]);

        /* An abbreviation that works today would break when a later release adds a flag. */
        if (code || !skip_prefix(arguments[at] + 2, name))
            return refuse(command, error, "unknown option", arguments[at]);
        list_add(&given->pairs, negated ?: name);
        list_add(&given->pairs, negated ? "false" : optarg ?: "true");
        if (option_find(command->bit, name, &row) && row.two_words) {
            if (optind == count || skip_prefix(arguments[optind], "--"))
                return refuse(command, error, "two values are needed for", arguments[at]);
            list_add(&given->pairs, name);
            list_add(&given->pairs, arguments[optind++]);
        }
    }
    while (optind < count)
        list_add(&given->operands, arguments[optind++]);
    if (given->operands.count && !command->operands)
        return refuse(command, error, "unexpected argument", given->operands.item[0]);
    return 0;
}

void settings_default(struct settings *settings)
{
    char error[REASON_SIZE];

    for (size_t i = 0; i < option_count; i++) {
        struct option_row row = option_rows[i];

        row.check = NULL;
        if (*row.fallback || row.type == TEXT)
            option_set(settings, &row, row.fallback, true, error);
    }
}

static int set_flags(struct settings *settings, const struct command *command,
                     const struct list *pairs, char *error)
{
    for (size_t i = 0; i < pairs->count; i += 2) {
        const char *name = pairs->item[i], *value = pairs->item[i + 1];
        char cause[REASON_SIZE];
        struct option_row row;
        size_t first = 0;

        while (!streq(pairs->item[first], name))
            first += 2;
        option_find(command->bit, name, &row);
        if (!option_set(settings, &row, value, first == i, cause)) {
            snprintf(error, REASON_SIZE, "--%s=%.60s: %.280s", name, value, cause);
            return -EINVAL;
        }
    }
    return 0;
}

int settings_load(struct settings *settings, const struct command *command, char **arguments,
                  char error[REASON_SIZE])
{
    CLEANUP(given_free) struct given given = { 0 };
    const char *config = NULL;
    int r = split(&given, command, arguments, error);

    *settings = (struct settings){ .arguments = arguments, .operand_count = given.operands.count };
    if (r != 0)
        return r;
    settings->operands = check_alloc(calloc(given.operands.count + 1, sizeof *settings->operands));
    for (size_t i = 0; i < given.operands.count; i++)
        settings->operands[i] = (char *)given.operands.item[i];
    for (size_t i = 0; i < given.pairs.count; i += 2)
        if (streq(given.pairs.item[i], "config"))
            config = given.pairs.item[i + 1];
    settings_default(settings);
    if (config && !config_read(settings, config, error))
        return -EINVAL;
    r = set_flags(settings, command, &given.pairs, error);
    return r == 0 && command->bit == SERVE && !check_together(settings, error) ? -EINVAL : r;
}
