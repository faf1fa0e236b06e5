/* thpmon(1) and thpmon.conf(5), in roff. */
#include "config.h"

#include "daemon/cli/manual/manual.h"

#define CONFIG_PATH SYSCONFDIR "/thpmon/thpmon.conf"

/* One line of text, in which nothing is taken for a request. A newline starts a paragraph. */
static void put_line(struct text *text, const char *macro, const char *words)
{
    text_printf(text, "%s\\&", macro);
    for (; *words; words++) {
        if (*words == '\n')
            text_put(text, "\n.PP\n\\&");
        else if (*words == '"')
            text_put(text, "\\(dq");
        else
            text_printf(text, "%s%c", strchr("-\\", *words) ? "\\" : "", *words);
    }
    text_put(text, "\n");
}

static void put_head(struct text *text, const char *name, int section, const char *purpose)
{
    text_printf(text, ".TH %s %d \"\" \"" PACKAGE_STRING "\"\n.nh\n.ad l\n.SH NAME\n%s \\- %s\n",
                name, section, name, purpose);
}

static void put_option(struct text *text, const char *term, const struct option_row *row)
{
    CLEANUP(text_free) struct text meaning = { 0 };

    help_meaning(&meaning, row);
    text_put(&meaning, ".");
    put_line(text, ".TP\n.B ", term);
    put_line(text, "", meaning.data);
}

static void put_command(struct text *text, const struct command *command)
{
    CLEANUP(text_free) struct text line = { 0 };

    text_printf(&line, "thpmon %s [FLAGS] %s", command->name, command->operands ?: "");
    put_line(text, ".SS ", line.data);
    line.length = 0;
    text_printf(&line, "%s. %s", command->summary, command->details ?: "");
    put_line(text, "", line.data);
    FOR_OPTIONS (row, command) {
        line.length = 0;
        help_flag(&line, row);
        put_option(text, line.data, row);
    }
}

void man_program(struct text *text)
{
    put_head(text, "thpmon", 1, "monitor and benchmark transparent huge pages");
    text_put(text, ".SH SYNOPSIS\n.B thpmon\n.I COMMAND\n.RI [ FLAGS ]\n"
                   ".SH DESCRIPTION\n" TAGLINE "\nIt never changes a setting of the host.\n"
                   ".PP\n" UNITS_RULE "\n"
                   ".SH COMMANDS\n");
    FOR_COMMANDS (command)
        put_command(text, command);
    text_put(text, ".SH EXIT STATUS\n");
#define EXIT_STATUS(status, meaning) put_line(text, ".TP\n.B " status "\n", meaning ".");
#include "daemon/cli/manual/exit_statuses.def"
    text_put(text, ".SH ENVIRONMENT\n"
                   ".TP\n.B NO_COLOR\nTurns colour off.\n"
                   ".TP\n.B CREDENTIALS_DIRECTORY\n"
                   "Where a token, certificate or key is read whose name has no slash.\n"
                   ".SH FILES\n");
    put_line(text, ".TP\n.I ", CONFIG_PATH);
    text_put(text, "The settings of thpmon.service.\n");
    put_line(text, ".TP\n.I ", DOCDIR);
    text_put(text, "The manual: operations, the runbook, metrics and routes.\n"
                   ".SH SEE ALSO\n.BR thpmon.conf (5),\n.BR madvise (2),\n.BR proc (5)\n");
}

/* The length of "bench." in "bench.interval"; 0 without a section. */
static int section_length(const struct option_row *row)
{
    return (int)(option_key(row) - row->name);
}

static bool is_key_of(const struct option_row *row, const char *section, int length)
{
    return !row->flag_only && section_length(row) == length &&
           strncmp(row->name, section, (size_t)length) == 0;
}

static void put_keys(struct text *text, const char *section, int length)
{
    FOR_OPTIONS (row, command_find("serve")) {
        char term[128];

        if (!is_key_of(row, section, length))
            continue;
        FORMAT(term, "%s = %s", row->name + length,
               row->type == FLAG ? "true|false" : row->argument);
        put_option(text, term, row);
        if (row->type == FLAG)
            text_printf(text, "The default is %s.\n", *row->fallback ? row->fallback : "false");
        if (row->reloads)
            text_put(text, "A reload applies it.\n");
    }
}

static bool is_first_of_section(const struct option_row *row)
{
    FOR_OPTIONS (other, command_find("serve"))
        if (is_key_of(other, row->name, section_length(row)))
            return other == row && section_length(row);
    return false;
}

void man_configuration(struct text *text)
{
    put_head(text, "thpmon.conf", 5, "settings of the thpmon daemon");
    put_line(text, ".SH SYNOPSIS\n.I ", CONFIG_PATH);
    put_line(text, ".SH DESCRIPTION\n", CONFIG_RULE "\n" UNITS_RULE);
    text_put(text, ".SH KEYS\n.SS Before the first section\n");
    put_keys(text, "", 0);
    FOR_OPTIONS (row, command_find("serve")) {
        if (!is_first_of_section(row))
            continue;
        text_printf(text, ".SS [%.*s]\n", section_length(row) - 1, row->name);
        put_keys(text, row->name, section_length(row));
    }
    text_put(text, ".SH SEE ALSO\n.BR thpmon (1)\n");
}
