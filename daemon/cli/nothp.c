#include <sys/prctl.h>

#include "daemon/cli/command.h"
#include "lib/log.h"

/* As a shell's. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

int nothp_command(const struct settings *settings)
{
    int error;

    if (!settings->operand_count)
        return log_error(EXIT_USAGE, "nothp needs a command: see thpmon help nothp");
    if (prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) < 0)
        return log_error(EXIT_FAILURE, "cannot disable THPs: %s", strerror(errno));
    execvp(settings->operands[0], settings->operands);
    error = errno;
    return log_error(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "cannot run %s: %s",
                     settings->operands[0], strerror(error));
}
