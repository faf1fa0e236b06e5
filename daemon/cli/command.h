/* Subcommands, and what they share. */
#pragma once

#include <signal.h>

#include "daemon/settings/options.h"
#include "probes/counters/counters.h"

#define EXIT_USAGE 2

struct command {
    const char *name;
    unsigned bit;         /* what its rows in the options table carry */
    const char *operands; /* as the usage line shows them; NULL if it takes none */
    const char *summary;  /* NULL for one that only thpmon itself runs */
    const char *details;  /* paragraphs for --help and the manual; may be NULL */
    bool runs_command;    /* options end at the first operand */
    int (*run)(const struct settings *settings); /* returns the exit status */
};

extern const struct command *const commands[];
extern const size_t command_count;

const struct command *command_find(const char *name);

/* Opens the live host or --root, and prepares the collectors. Says why if it returns false.
 * Close the root either way. */
bool open_host(const struct settings *settings, struct root *root, struct counters *counters);

/* After this, SIGINT and SIGTERM set `interrupted` and break off system calls. */
void catch_interrupts(void);
extern volatile sig_atomic_t interrupted;
