#include "daemon/cli/output.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/ioctl.h>

#include "daemon/cli/command.h"
#include "daemon/render/results.h"
#include "lib/log.h"

static bool write_text(const struct text *text, FILE *file)
{
    return fwrite(text_string(text), 1, text->length, file) == text->length && fflush(file) == 0;
}

int print_text(const struct text *text)
{
    return write_text(text, stdout) ? 0
                                    : log_error(1, "cannot write the output: %s", strerror(errno));
}

int print_results(const struct text *text)
{
    CLEANUP(close_file) FILE *file = NULL;
    int status = print_text(text);
    char name[40];

    FORMAT(name, "thpmon-%d.out", getpid());
    if (status && interrupted == SIGHUP && (file = fopen(name, "wxe")) && write_text(text, file))
        log_message(LOG_NOTICE, "the results are in %s", name);
    return status;
}

int save_plot(const struct results *results, const char *path)
{
    CLEANUP(text_free) struct text plot = { 0 };
    CLEANUP(close_file) FILE *file = NULL;

    if (!*path)
        return 0;
    results_plot(&plot, results);
    file = fopen(path, "we");
    return file && write_text(&plot, file) ? 0 : log_error(1, "%s: %s", path, strerror(errno));
}

bool can_save(const char *path)
{
    CLEANUP(free_pointer) char *copy = check_alloc(strdup(path));
    CLEANUP(close_fd) int fd = open(path, O_WRONLY | O_CLOEXEC | O_NONBLOCK);

    return !*path || fd >= 0 || (errno == ENOENT && access(dirname(copy), W_OK) == 0) ||
           log_error(false, "%s: %s", path, strerror(errno));
}

void show_progress(const char *doing)
{
    struct winsize window;
    char line[400];

    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) < 0)
        return;
    clean_copy(line, MIN(sizeof line, window.ws_col ?: 80U), doing ?: "");
    fprintf(stderr, "\r\033[K%s", line);
}

bool wants_colour(void)
{
    return isatty(STDOUT_FILENO) && !*(getenv("NO_COLOR") ?: "") &&
           !streq(getenv("TERM") ?: "", "dumb");
}
