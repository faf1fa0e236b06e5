#include "daemon/cli/command.h"
#include "daemon/cli/output.h"
#include "daemon/http/access.h"
#include "daemon/serve/daemon.h"

static int check_settings(const struct settings *settings)
{
    CLEANUP(access_free) struct access access = { 0 };
    CLEANUP(root_close) struct root root;
    CLEANUP(text_free) struct text changed = { 0 };
    struct counters counters;

    if (!open_host(settings, &root, &counters) ||
        (settings->check_secrets && !access_load(&access, settings)))
        return EXIT_USAGE;
    settings_describe(&changed, settings);
    printf("The settings are valid.%s\n", changed.length ? " These differ from the defaults:" : "");
    return print_text(&changed);
}

static int serve(const struct settings *settings)
{
    return settings->config_check ? check_settings(settings) : daemon_run(settings);
}

const struct command serve_command = {
    .name = "serve",
    .bit = SERVE,
    .summary = "Run the daemon: metrics, benchmark rounds and a verdict over HTTP",
    .details = "Each flag is also a key of the configuration file: --bench.interval=5m is "
               "\"interval = 5m\" under [bench], and --no-trace is \"trace = false\" before the "
               "first section. SIGHUP reads the file again.",
    .run = serve,
};
