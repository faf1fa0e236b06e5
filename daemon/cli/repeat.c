#include "daemon/cli/repeat.h"

#include <sys/wait.h>

#include "daemon/cli/command.h"
#include "lib/child.h"
#include "lib/json.h"
#include "lib/log.h"
#include "probes/measure/json.h"

static void add_results(struct results *results, const char *output, unsigned run)
{
    CLEANUP(json_free) cJSON *document = cJSON_Parse(output);
    const cJSON *list = json_get(document, "results"), *item;

    cJSON_ArrayForEach (item, list) {
        struct result result;

        if (result_from_json(item, &result))
            continue;
        result.run = run;
        results_add(results, &result);
    }
}

static int run_once(const char *const *arguments, struct results *results, unsigned run)
{
    CLEANUP(text_free) struct text output = { 0 };
    CLEANUP(close_fd) int fd = -1;
    pid_t pid = spawn_self(arguments, &fd);
    char piece[4096];
    int status = 0;
    ssize_t got;

    if (pid < 0)
        return log_error(1, "cannot start a run: %s", strerror(-pid));
    do {
        if (interrupted)
            kill(pid, SIGINT);
        got = read(fd, piece, sizeof piece);
        text_add(&output, piece, (size_t)MAX(got, 0));
    } while (got > 0 || (got < 0 && errno == EINTR));
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    add_results(results, output.data, run);
    if (WIFSIGNALED(status))
        return log_error(1, "run %u ended with: %s", run, strsignal(WTERMSIG(status)));
    return WEXITSTATUS(status);
}

int run_repeatedly(const struct settings *settings, struct results *results)
{
    static const char *const overrides[] = { "--repeat=1", "--json", "--plot=/dev/null" };
    CLEANUP(list_free) struct list arguments = { 0 };
    char **given = settings->arguments;
    int status = 0;

    /* The last flag wins, and flags end at "--". */
    while (*given && !streq(*given, "--"))
        list_add(&arguments, *given++);
    for (size_t i = 0; i < LENGTH(overrides); i++)
        list_add(&arguments, overrides[i]);
    while (*given)
        list_add(&arguments, *given++);
    for (unsigned run = 1; run <= settings->repeat && status == 0 && !interrupted; run++) {
        if (isatty(STDERR_FILENO))
            log_message(LOG_INFO, "run %u of %u", run, settings->repeat);
        status = run_once(arguments.item, results, run);
    }
    return status;
}
