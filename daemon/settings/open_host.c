#include "daemon/settings/open_host.h"

#include "lib/log.h"
#include "probes/cgroup/pods.h"

bool open_host(const struct settings *settings, struct root *root, struct sources *sources)
{
    int r = *settings->root ? root_open_replay(root, settings->root)
                            : root_open_live(root, settings->procfs, settings->sysfs);

    sources_init(sources, root);
    settings_apply_to_sources(settings, sources);
    if (!*settings->root)
        pods_load(settings->pod_links);
    if (r < 0)
        log_message(LOG_ERR, "%s", root->error);
    return r == 0;
}
