/* From a command line to settings. */
#include <getopt.h>

#include "daemon/settings/checks.h"
#include "lib/file.h"
#include "lib/log.h"

#define IS_EMPTY "--%s is empty: is a variable unset?"

/* What the command line says: a name and a value for each flag, and the operands. */
struct command_line {
    struct list pairs, operands;
    struct option *known; /* for getopt_long */
    size_t known_count;
};

static void command_line_free(struct command_line *line)
{
    for (size_t i = 0; i < line->known_count; i++)
        free((char *)line->known[i].name);
    free(line->known);
    list_free(&line->pairs);
    list_free(&line->operands);
}

static void add_known(struct command_line *line, const char *prefix, const char *name, int argument)
{
    struct text whole = { 0 };

    text_printf(&whole, "%s%s", prefix, name);
    line->known[line->known_count++] = (struct option){ whole.data, argument };
}

static int usage_error(const struct command *command, char *error, const char *what,
                       const char *word)
{
    set_error(error, "%s \"%.80s\": see thpmon %s --help", what, word, command->name);
    return -EINVAL;
}

static int split(struct command_line *line, const struct command *command, char **arguments,
                 char *error)
{
    int count = 0, code, index;

    while (arguments[count])
        count++;
    line->known = check_alloc(calloc(2 * (option_count + 1), sizeof *line->known));
    add_known(line, "", "help", no_argument);
    FOR_ROWS (row) {
        if (row->commands & command->bit)
            add_known(line, "", row->name,
                      row->type == FLAG ? optional_argument : required_argument);
        if (row->commands & command->bit && row->type == FLAG)
            add_known(line, "no-", row->name, no_argument);
    }
    optind = 0;
    for (int at = 1; (code = getopt_long(count, arguments, command->runs_command ? "+:h" : "-:h",
                                         line->known, &index)) != -1;
         at = optind) {
        const char *name = code == 0 ? line->known[index].name : "";
        const char *negated = skip_prefix(name, "no-");

        if (code == 1) {
            list_add(&line->operands, optarg);
            continue;
        }
        if (code == 'h' || streq(name, "help"))
            return 1;
        if (code == ':')
            return usage_error(command, error, "no value for", arguments[at]);

        /* An abbreviation that works today would break when a later release adds a flag. */
        if (code || !skip_prefix(arguments[at] + 2, name))
            return usage_error(command, error, "unknown option", arguments[at]);
        list_add(&line->pairs, negated ?: name);
        list_add(&line->pairs, negated ? "false" : optarg ?: "true");
        if (option_find(command->bit, negated ?: name)->two_words) {
            if (optind == count || skip_prefix(arguments[optind], "--"))
                return usage_error(command, error, "two values are needed for", arguments[at]);
            list_add(&line->pairs, name);
            list_add(&line->pairs, arguments[optind++]);
        }
    }
    while (optind < count)
        list_add(&line->operands, arguments[optind++]);
    if (line->operands.count && !command->operands)
        return usage_error(command, error, "unexpected argument", line->operands.item[0]);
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

/* So that a command which is run in the daemon's container sees the host as the daemon does. */
static bool set_from_environment(struct settings *settings, const struct command *command,
                                 char *error)
{
    static const struct {
        const char *variable, *option;
    } paths[] = { { "THPMON_PROCFS", "path.procfs" }, { "THPMON_SYSFS", "path.sysfs" } };

    for (size_t i = 0; i < LENGTH(paths); i++) {
        const struct option_row *row = option_find(command->bit, paths[i].option);
        const char *value = getenv(paths[i].variable);
        char cause[REASON_SIZE];

        if (row && value && *value && !option_set(settings, row, value, true, cause))
            return set_error(error, "%s: %.280s", paths[i].variable, cause);
    }
    return true;
}

static bool set_flags(struct settings *settings, const struct command *command,
                      const struct list *pairs, char *error)
{
    for (size_t i = 0; i < pairs->count; i += 2) {
        const char *name = pairs->item[i], *value = pairs->item[i + 1];
        const struct option_row *row = option_find(command->bit, name);
        char cause[REASON_SIZE];
        size_t first = 0;

        while (!streq(pairs->item[first], name))
            first += 2;
        if (!option_set(settings, row, value, first == i, cause))
            return set_error(error, "--%s=%.60s: %.280s", name, value, cause);
        if (value && !*value && row->not_empty)
            return set_error(error, IS_EMPTY, name);
        if (value && !*value && command->summary && !row->two_words && !row->check)
            log_message(LOG_WARNING, IS_EMPTY, name);
    }
    return true;
}

int settings_load(struct settings *settings, const struct command *command, char **arguments,
                  char error[REASON_SIZE])
{
    CLEANUP(command_line_free) struct command_line line = { 0 };
    double patience = command->bit == SERVE ? PIPE_PATIENCE : INFINITY;
    const char *config = NULL;
    int r = split(&line, command, arguments, error);

    *settings = (struct settings){ .arguments = arguments, .operand_count = line.operands.count };
    if (r != 0)
        return r;
    settings->operands = check_alloc(calloc(line.operands.count + 1, sizeof *settings->operands));
    for (size_t i = 0; i < line.operands.count; i++) {
        settings->operands[i] = (char *)line.operands.item[i];
        if (streq(settings->operands[i], "") && (i == 0 || !command->runs_command))
            log_message(LOG_WARNING, "argument %zu is empty: is a variable unset?", i + 1);
    }
    for (size_t i = 0; i < line.pairs.count; i += 2)
        if (streq(line.pairs.item[i], "config"))
            config = line.pairs.item[i + 1];
    settings_default(settings);
    if (!set_from_environment(settings, command, error) ||
        (config && *config && !config_read(settings, config, patience, error)) ||
        !set_flags(settings, command, &line.pairs, error))
        return -EINVAL;
    if (*settings->root && !(streq(settings->procfs, "/proc") && streq(settings->sysfs, "/sys")))
        log_message(LOG_WARNING, "--path.procfs and --path.sysfs have no effect beside --root");
    return command->bit != SERVE || check_together(settings, error) ? 0 : -EINVAL;
}
