#pragma once

#include "daemon/cli/command.h"

#define TAGLINE                                                                                    \
    "Measures what transparent huge pages gain on this host, what they cost, and who pays."

/* The commands that are meant for people. */
#define FOR_COMMANDS(at)                                                                           \
    for (const struct command *(at) = commands; (at) < commands + COMMAND_COUNT; (at)++)           \
        if ((at)->summary)

void help_overview(struct text *text);
void help_for_command(struct text *text, const struct command *command);

/* "--size SIZE" or "--no-trace", and the sentence that describes it. */
void help_flag(struct text *text, const struct option_row *row);
void help_meaning(struct text *text, const struct option_row *row);

/* The command's options, one after another, with a row that stands for all collectors. */
const struct option_row *help_next_option(const struct command *command,
                                          const struct option_row *previous);
#define FOR_OPTIONS(variable, command)                                                             \
    for (const struct option_row *(variable) = NULL;                                               \
         ((variable) = help_next_option(command, variable));)
