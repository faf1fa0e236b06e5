#include "daemon/cli/command.h"

#include "lib/log.h"

extern const struct command serve_command, metrics_command, bench_command, round_command,
    report_command, top_command, capture_command, compare_command, diff_command, scan_command,
    manual_command;

const struct command *const commands[] = {
    &serve_command, &metrics_command, &bench_command,   &report_command,
    &top_command,   &capture_command, &compare_command, &diff_command,
    &round_command, &scan_command,    &manual_command,
};
const size_t command_count = LENGTH(commands);

const struct command *command_find(const char *name)
{
    for (size_t i = 0; i < command_count; i++)
        if (streq(commands[i]->name, name))
            return commands[i];
    return NULL;
}

bool open_host(const struct settings *settings, struct root *root, struct counters *counters)
{
    int r = *settings->root ? root_open_replay(root, settings->root)
                            : root_open_live(root, settings->procfs, settings->sysfs);

    *counters = (struct counters){ .root = root,
                                   .disabled = settings->disabled_collectors,
                                   .every_thp_size = settings->every_thp_size };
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
