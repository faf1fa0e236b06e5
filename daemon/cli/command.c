#include "daemon/cli/command.h"

int command_run(const struct command *command, const struct settings *settings)
{
    static int (*const functions[])(const struct settings *) = {
#define COMMAND(bit, name, ...) name##_command,
#include "daemon/settings/commands.def"
    };

    return functions[command - commands](settings);
}

volatile sig_atomic_t interrupted;

static void note_interrupt(int number)
{
    interrupted = number;
    if (number == SIGHUP)
        signal(SIGPIPE, SIG_IGN); /* a message to the lost terminal must not cost the results */
}

void catch_interrupts(void)
{
    struct sigaction action = { .sa_handler = note_interrupt }, hangup;

    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* as under nohup */
        sigaction(SIGHUP, &action, NULL);
}
