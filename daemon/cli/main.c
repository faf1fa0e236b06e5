#include <signal.h>

#include "daemon/cli/help.h"
#include "daemon/cli/output.h"
#include "daemon/findings/mute.h"
#include "lib/json.h"
#include "lib/log.h"
#include "lib/version.h"

#define EXIT_CHECK_UNKNOWN 3

/* A monitoring system takes status 2 for "critical", which a typing error must not claim. */
static int usage_status(const struct command *command, char **arguments)
{
    for (; command->bit == REPORT && *arguments; arguments++)
        if (skip_prefix(*arguments, "--check"))
            return EXIT_CHECK_UNKNOWN;
    return EXIT_USAGE;
}

static int run(const struct command *command, char **arguments)
{
    CLEANUP(settings_free) struct settings settings;
    CLEANUP(text_free) struct text help = { 0 };
    char error[REASON_SIZE];
    int r = settings_load(&settings, command, arguments, error);

    if (r < 0 || (r == 0 && !check_mutes(&settings, error)))
        return log_error(usage_status(command, arguments), "%s", error);
    if (r == 0) {
        log_set_level(settings.log_level);
        return command_run(command, &settings);
    }
    help_for_command(&help, command);
    return print_text(&help);
}

/* Unlike SIG_IGN, a handler is not passed on to the programs that thpmon runs. */
static void let_write_fail(int number)
{
    (void)number;
}

static void *allocate(size_t size)
{
    return check_alloc(malloc(size));
}

int main(int count, char **arguments)
{
    CLEANUP(text_free) struct text text = { 0 };
    const char *name = count > 1 ? arguments[1] : "";
    bool wants_help = streq(name, "--help") || streq(name, "-h") || streq(name, "help");
    const struct command *command = command_find(wants_help && count > 2 ? arguments[2] : name);

    signal(SIGXFSZ, let_write_fail);
    cJSON_InitHooks(&(cJSON_Hooks){ allocate, free }); /* or valid JSON would pass for damaged */
    if (command && !wants_help)
        return run(command, arguments + 1);
    if (command)
        help_for_command(&text, command);
    else if (wants_help || count < 2)
        help_overview(&text);
    else if (streq(name, "--version"))
        text_printf(&text, "thpmon %s (commit %s)\n", thpmon_version, thpmon_commit);
    else
        return log_error(EXIT_USAGE, "unknown command \"%.40s\": see thpmon --help", name);
    if (count > 1)
        return print_text(&text);
    fputs(text.data, stderr);
    return EXIT_USAGE;
}
