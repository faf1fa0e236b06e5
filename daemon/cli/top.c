#include <sys/ioctl.h>
#include <termios.h>

#include "daemon/cli/command.h"
#include "daemon/cli/output.h"
#include "daemon/render/services.h"
#include "daemon/render/stalls.h"
#include "daemon/render/top.h"
#include "daemon/serve/tracing.h"
#include "probes/own_round/watch.h"
#include "probes/services/sizes.h"

/* More than a screen has rows, as --json lists them all, and few enough to read in each update. */
#define MOST_PROCESSES 1000
#define MOST_CGROUPS 200

/* Reading the huge pages of processes takes their mmap locks, so it gets at most this share of the
 * time. */
#define HOLDERS_SHARE 0.02

/* Switch to the alternate screen, without cursor and line wrap; and back. */
#define ENTER_SCREEN "\033[?1049h\033[?25l\033[?7l"
#define LEAVE_SCREEN "\033[?7h\033[?25h\033[?1049l"

struct top {
    const struct settings *settings;
    struct root root;
    struct tracer *tracer;
    char note[REASON_SIZE];
    double started, holders_due;
    bool has_smaller_thps; /* which only a reading of the services shows */
    struct sources sources;
};

static void add_rounds(cJSON *document, struct root *root)
{
    CLEANUP(round_watch_free) struct round_watch rounds = { 0 };
    cJSON *rows = json_array(document, "own_rounds");

    round_watch_read(&rounds, root);
    for (size_t i = 0; i < rounds.count; i++) {
        cJSON *row = json_append(rows);

        json_count(row, "pid", (uint64_t)rounds.running[i].process.pid);
        json_real(row, "anon_bytes", rounds.running[i].usage.anon);
        json_real(row, "thp_anon_bytes", rounds.running[i].usage.thp_anon);
        json_real(row, "hugetlb_bytes", rounds.running[i].usage.hugetlb);
    }
}

static void read_holders(struct top *top)
{
    const struct host_paging paging = host_paging_read(&top->root);
    const struct smaller_thps smaller = smaller_thps_read(&top->root, &paging);

    sources_read(&top->sources, OFF_LOOP, READ_AFRESH);
    top->has_smaller_thps = smaller.anon_sizes || smaller.shared_sizes;
    if (top->has_smaller_thps)
        source_read(&top->sources, SOURCE_services);
}

static cJSON *read_frame(struct top *top)
{
    double now = monotonic();
    cJSON *document;

    if (top->tracer) {
        tracer_read(top->tracer);
        document = stalls_json(top->tracer);
        json_real(json_object(document, "window"), "seconds",
                  round((now - top->started) * 1e6) / 1e6);
    } else {
        document = json_document();
        json_string(document, "not_traced", *top->note ? top->note : "--no-trace");
    }
    if (now >= top->holders_due) {
        read_holders(top);
        top->holders_due = now + (monotonic() - now) / HOLDERS_SHARE;
    }
    if (!top->sources.facts.health[SOURCE_processes].failed)
        processes_json(document, &top->sources.facts.processes);
    if (!top->sources.facts.health[SOURCE_cgroups].failed)
        cgroups_json(document, &top->sources.facts.cgroups);
    if (top->has_smaller_thps)
        sizes_json(document, &top->sources.facts.services);
    add_rounds(document, &top->root);
    return document;
}

static int print_once(struct top *top)
{
    const struct screen screen = { .rows = top->settings->top_rows, .colour = wants_colour() };
    CLEANUP(text_free) struct text text = { 0 };
    CLEANUP(json_free) cJSON *document = NULL;

    if (top->tracer) {
        show_progress("watching for stalls");
        tracer_wait(top->tracer, -1, top->settings->top_interval);
        show_progress(NULL);
    }
    if (top->settings->json) {
        json_render(&text, read_frame(top), true);
    } else {
        document = read_frame(top);
        top_render(&text, document, NULL, &screen);
    }
    return print_text(&text);
}

/* Writes over the last frame, which flickers less than clearing it. */
static int draw(const struct top *top, const cJSON *document, const cJSON *earlier)
{
    CLEANUP(text_free) struct text lines = { 0 }, frame = { 0 };
    struct winsize size = { 0 };
    struct screen screen;
    char *rest;

    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    screen = (struct screen){ top->settings->top_rows, size.ws_col ? size.ws_col : 80,
                              size.ws_row ? size.ws_row : 24, wants_colour() };
    top_render(&lines, document, earlier, &screen);
    rest = lines.data;
    for (size_t row = 1; row <= screen.height; row++)
        text_printf(&frame, "\033[%zuH\033[K%s", row, rest ? strsep(&rest, "\n") : "");
    return print_text(&frame);
}

static volatile sig_atomic_t suspending;

/* Any signal ends the wait, and so redraws. */
static void on_signal(int number)
{
    suspending |= number == SIGTSTP;
}

static void take_terminal(const struct termios *usual)
{
    struct termios keys = *usual;

    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    keys.c_cc[VMIN] = 1;
    keys.c_cc[VQUIT] = _POSIX_VDISABLE;
    tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    dprintf(STDOUT_FILENO, ENTER_SCREEN);
}

static void return_terminal(const struct termios *usual)
{
    dprintf(STDOUT_FILENO, LEAVE_SCREEN);
    tcsetattr(STDIN_FILENO, TCSANOW, usual);
}

static bool quit_is_typed(void)
{
    char key;

    return read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q';
}

static int show_live(struct top *top, const struct termios *usual)
{
    const struct sigaction action = { .sa_handler = on_signal };
    CLEANUP(json_free) cJSON *document = NULL, *earlier = NULL;
    int status = EXIT_SUCCESS;
    double due = 0;

    sigaction(SIGWINCH, &action, NULL);
    sigaction(SIGTSTP, &action, NULL);
    take_terminal(usual);
    while (!interrupted && status == EXIT_SUCCESS) {
        if (suspending) {
            suspending = false;
            return_terminal(usual);
            raise(SIGSTOP);
            take_terminal(usual);
        }
        if (monotonic() >= due) {
            cJSON_Delete(earlier);
            earlier = document;
            document = read_frame(top);
            due = monotonic() + top->settings->top_interval;
        }
        status = draw(top, document, earlier);
        if (tracer_wait(top->tracer, STDIN_FILENO, due - monotonic()) && quit_is_typed())
            break;
    }
    return_terminal(usual);
    return status;
}

int top_command(const struct settings *settings)
{
    struct top top = { settings };
    int status = EXIT_FAILURE;
    struct termios usual;

    catch_interrupts();
    if (open_host(settings, &top.root, &top.sources)) {
        bool live = !settings->once && !settings->json && isatty(STDOUT_FILENO) &&
                    tcgetattr(STDIN_FILENO, &usual) == 0;

        top.sources.disabled = 0;
        top.sources.options.process_count = MOST_PROCESSES;
        top.sources.options.cgroups.largest = MOST_CGROUPS;
        top.tracer = open_tracer(settings, top.note);
        top.started = monotonic();
        status = live ? show_live(&top, &usual) : print_once(&top);
    }
    tracer_close(&top.tracer);
    sources_free(&top.sources);
    root_close(&top.root);
    return status;
}
