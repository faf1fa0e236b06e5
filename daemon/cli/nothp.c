#include <sys/prctl.h>

#include "daemon/advice/drop_in.h"
#include "daemon/cli/command.h"
#include "daemon/cli/output.h"
#include "lib/log.h"

/* As a shell's. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

static int print_drop_in(const struct settings *settings)
{
    CLEANUP(unit_setup_free) struct unit_setup unit = { 0 };
    CLEANUP(text_free) struct text text = { 0 }, name = { 0 };
    const char *given = settings->drop_in_unit;

    text_printf(&name, "%s%s", given,
                streq(strrchr(given, '.') ?: "", ".service") ? "" : ".service");
    unit_setup_read(&unit, name.data, settings->is_user_unit ? show_count(getuid()).text : "");
    if (!unit.is_known)
        return log_error(EXIT_FAILURE, "%s", unit.error);
    if (unit.has_own_root)
        return log_error(EXIT_FAILURE, "%s has a root directory of its own, where thpmon is not",
                         name.data);
    text_put(&text, "[Service]\n");
    drop_in_put_commands(&text, &unit, true, NULL);
    return print_text(&text);
}

int nothp_command(const struct settings *settings)
{
    char *program;
    int error;

    if (*settings->drop_in_unit)
        return settings->operand_count ? log_error(EXIT_USAGE, "nothp --drop-in takes no command")
                                       : print_drop_in(settings);
    if (!settings->operand_count)
        return log_error(EXIT_USAGE, "nothp needs a command: see thpmon help nothp");
    if (prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) < 0)
        return log_error(EXIT_FAILURE, "cannot disable THPs: %s", strerror(errno));
    program = settings->operands[0];
    if (*settings->own_name)
        settings->operands[0] = (char *)settings->own_name;
    execvp(program, settings->operands);
    error = errno;
    return log_error(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run %s: %s",
                     program, strerror(error));
}
