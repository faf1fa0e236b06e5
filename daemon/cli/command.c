#include "daemon/cli/command.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/ioctl.h>

#include "daemon/log.h"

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
        if (same(commands[i]->name, name))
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
        say(LOG_ERR, "%s", root->error);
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

static bool write_text(const struct text *text, FILE *file)
{
    return fwrite(text_string(text), 1, text->length, file) == text->length && fflush(file) == 0;
}

int print_text(const struct text *text)
{
    return write_text(text, stdout) ? 0
                                    : complain(1, "cannot write the output: %s", strerror(errno));
}

int save_text(const struct text *text, const char *path)
{
    CLEANUP(close_file) FILE *file = fopen(path, "we");

    return file && write_text(text, file) ? 0 : complain(1, "%s: %s", path, strerror(errno));
}

bool can_save(const char *path)
{
    CLEANUP(free_pointer) char *copy = must(strdup(path));
    CLEANUP(close_fd) int fd = open(path, O_WRONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd >= 0 || (errno == ENOENT && access(dirname(copy), W_OK) == 0))
        return true;
    say(LOG_ERR, "%s: %s", path, strerror(errno));
    return false;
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
           !same(getenv("TERM") ?: "", "dumb");
}
