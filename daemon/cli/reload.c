/* The unit's ExecReload. Unlike kill, it waits for the daemon, and fails if the reload did. */
#include "daemon/serve/reload.h"

#include "daemon/cli/command.h"
#include "lib/log.h"
#include "lib/parse.h"

int reload_command(const struct settings *settings)
{
    uint64_t pid = 0;
    int r;

    if (settings->operand_count != 1 || parse_count(settings->operands[0], &pid) < 0 || pid == 0 ||
        pid > INT_MAX)
        return log_error(EXIT_USAGE, "reload needs the daemon's PID");
    r = reload_ask((pid_t)pid);
    if (r < 0)
        return log_error(EXIT_FAILURE, "the daemon gave no answer: %s", strerror(-r));
    if (r == RELOAD_FAILED)
        return log_error(EXIT_FAILURE, "the daemon could not reload, and its log says why");
    return 0;
}
