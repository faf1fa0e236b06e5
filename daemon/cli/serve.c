#include "daemon/cli/command.h"
#include "daemon/cli/output.h"
#include "daemon/http/access.h"
#include "daemon/http/listen.h"
#include "daemon/serve/daemon.h"
#include "lib/log.h"
#include "probes/bench/placement.h"

/* A file may be checked on another host than it is meant for, so this only warns. */
static bool has_round_cpu(const struct settings *settings)
{
    if (!*settings->round_cpus || may_run_on_any(settings->round_cpus))
        return true;
    log_message(LOG_WARNING, NO_ROUND_CPU ", so every round will fail", settings->round_cpus);
    return false;
}

static int check_settings(const struct settings *settings)
{
    CLEANUP(access_free) struct access access = { 0 };
    CLEANUP(root_close) struct root root;
    CLEANUP(text_free) struct text changed = { 0 };
    int listening = listeners_check(&settings->listen_addresses);
    CLEANUP(sources_free) struct sources sources;

    if (!open_host(settings, &root, &sources) || listening == -EINVAL ||
        (settings->check_secrets && !access_load(&access, settings, &(struct access){ 0 })))
        return EXIT_USAGE;
    settings_describe(&changed, settings);
    printf("The settings are %s.%s\n",
           has_round_cpu(settings) && listening == 0
               ? "valid"
               : "well-formed, but will not work on this host",
           changed.length ? " These differ from the defaults:" : "");
    return print_text(&changed);
}

int serve_command(const struct settings *settings)
{
    return settings->config_check ? check_settings(settings) : daemon_run(settings);
}
