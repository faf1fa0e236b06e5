#include "daemon/cli/help.h"

#include "daemon/render/text/table.h"

#define WIDTH 80
#define FLAG_WIDTH 30

static const struct option_row collector_row = { .type = FLAG,
                                                 .name = COLLECTOR_PREFIX "NAME",
                                                 .fallback = "true",
                                                 .help = "Read a source:",
                                                 .reloads = true };

const struct option_row *help_next_option(const struct command *command,
                                          const struct option_row *previous)
{
    if (previous == &collector_row)
        return NULL;
    for (const struct option_row *row = previous ? previous + 1 : option_rows;
         row < option_rows + option_count; row++)
        if (row->commands & command->bit && !row->unlisted)
            return row;
    return command->bit & (SERVE | METRICS) ? &collector_row : NULL;
}

void help_flag(struct text *text, const struct option_row *row)
{
    if (row->type == FLAG)
        text_printf(text, "--%s%s", streq(row->fallback, "true") ? "no-" : "", row->name);
    else
        text_printf(text, "--%s %s", row->name, row->argument);
}

void help_meaning(struct text *text, const struct option_row *row)
{
    text_put(text, row->help);
    for (size_t i = 0; row == &collector_row && i < SOURCE_COUNT; i++)
        text_printf(text, "%s %s", i ? "," : "", source_table[i].name);
    if (row->type == LIST)
        text_put(text, "; may be repeated");
    if (row->type != FLAG && *row->fallback)
        text_printf(text, " (default %s)", row->fallback);
    else if (streq(row->fallback, "true"))
        text_printf(text, " (on by default; --no-%s turns it off)", row->name);
}

void help_overview(struct text *text)
{
    text_put(text, "Usage: thpmon COMMAND [FLAGS]\n\n");
    text_wrap(text, "", TAGLINE, WIDTH);
    text_put(text, "\n");
    FOR_COMMANDS (command) {
        char name[16];

        FORMAT(name, "  %-9s", command->name);
        text_wrap(text, name, command->summary, WIDTH);
    }
    text_put(text, "\nSee thpmon COMMAND --help for its flags, and thpmon --version.\n");
}

void help_for_command(struct text *text, const struct command *command)
{
    CLEANUP(free_pointer) char *details = check_alloc(strdup(command->details ?: ""));
    char *rest = details, *paragraph;

    text_printf(text, "Usage: thpmon %s [FLAGS]%s%s\n\n", command->name,
                command->operands ? " " : "", command->operands ?: "");
    text_wrap(text, "", command->summary ?: "For thpmon's own use", WIDTH);
    text_put(text, "\n");
    while ((paragraph = next_line(&rest))) {
        text_wrap(text, "", paragraph, WIDTH);
        text_put(text, "\n");
    }
    FOR_OPTIONS (row, command) {
        CLEANUP(text_free) struct text flag = { 0 }, meaning = { 0 };
        char first[FLAG_WIDTH + 1];

        text_put(&flag, "  ");
        help_flag(&flag, row);
        help_meaning(&meaning, row);
        if (flag.length >= FLAG_WIDTH - 1)
            text_printf(text, "%s\n", flag.data);
        FORMAT(first, "%-*s", FLAG_WIDTH, flag.length < FLAG_WIDTH - 1 ? flag.data : "");
        text_wrap(text, first, meaning.data, WIDTH);
    }
}
