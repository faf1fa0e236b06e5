#include "daemon/cli/command.h"
#include "daemon/cli/output.h"
#include "daemon/http/access.h"
#include "daemon/serve/daemon.h"

static int check_settings(const struct settings *settings)
{
    CLEANUP(access_free) struct access access = { 0 };
    CLEANUP(root_close) struct root root;
    CLEANUP(text_free) struct text changed = { 0 };
    struct sources sources;

    if (!open_host(settings, &root, &sources) ||
        (settings->check_secrets && !access_load(&access, settings)))
        return EXIT_USAGE;
    settings_describe(&changed, settings);
    printf("The settings are valid.%s\n", changed.length ? " These differ from the defaults:" : "");
    return print_text(&changed);
}

int serve_command(const struct settings *settings)
{
    return settings->config_check ? check_settings(settings) : daemon_run(settings);
}
