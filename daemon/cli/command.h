/* Subcommands, and what they share. */
#pragma once

#include <signal.h>

#include "daemon/settings/open_host.h"

/* Each command's function returns the exit status. */
#define COMMAND(bit, name, ...) int name##_command(const struct settings *settings);
#include "daemon/settings/commands.def"
#undef COMMAND

int command_run(const struct command *command, const struct settings *settings);

/* After this, SIGINT, SIGTERM and SIGHUP set `interrupted` and break off system calls. */
void catch_interrupts(void);
extern volatile sig_atomic_t interrupted;
