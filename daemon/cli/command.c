#include "daemon/cli/command.h"

#include "lib/log.h"

int command_run(const struct command *command, const struct settings *settings)
{
    static int (*const functions[])(const struct settings *) = {
#define COMMAND(bit, name, ...) name##_command,
#include "daemon/settings/commands.def"
    };

    return functions[command - commands](settings);
}

bool open_host(const struct settings *settings, struct root *root, struct sources *sources)
{
    int r = *settings->root ? root_open_replay(root, settings->root)
                            : root_open_live(root, settings->procfs, settings->sysfs);

    sources_init(sources, root);
    settings_apply_to_sources(settings, sources);
    if (r < 0)
        log_message(LOG_ERR, "%s", root->error);
    return r == 0;
}

volatile sig_atomic_t interrupted;

static void note_interrupt(int number)
{
    interrupted = number;
}

void catch_interrupts(void)
{
    struct sigaction action = { .sa_handler = note_interrupt };

    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}
