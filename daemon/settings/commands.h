/* The table of subcommands, for the parser of flags, --help and the manual. */
#pragma once

#include "lib/base.h"

#define EXIT_USAGE 2

enum {
#define COMMAND(bit, ...) bit##_ROW,
#include "daemon/settings/commands.def"
#undef COMMAND
    COMMAND_COUNT
};

enum {
#define COMMAND(bit, ...) bit = 1 << bit##_ROW,
#include "daemon/settings/commands.def"
#undef COMMAND
    EVERY_COMMAND = (1 << COMMAND_COUNT) - 1
};

struct command {
    const char *name;
    unsigned bit;         /* what its rows in the options table carry */
    const char *operands; /* as the usage line shows them; NULL if it takes none */
    const char *summary;  /* NULL for one that only thpmon itself runs */
    const char *details;  /* paragraphs for --help and the manual; may be NULL */
    bool runs_command;    /* options end at the first operand */
};

extern const struct command commands[COMMAND_COUNT];

/* NULL if there is none of that name. */
const struct command *command_find(const char *name);
