/* Subcommands, and what they share. */
#pragma once

#include <signal.h>

#include "daemon/settings/options.h"
#include "probes/sources/sources.h"

/* Each command's function returns the exit status. */
#define COMMAND(bit, name, ...) int name##_command(const struct settings *settings);
#include "daemon/settings/commands.def"
#undef COMMAND

int command_run(const struct command *command, const struct settings *settings);

/* Opens the live host or --root, and prepares the collectors. Says why if it returns false.
 * Close the root either way, and free the sources if they were read. */
bool open_host(const struct settings *settings, struct root *root, struct sources *sources);

/* After this, SIGINT and SIGTERM set `interrupted` and break off system calls. */
void catch_interrupts(void);
extern volatile sig_atomic_t interrupted;
