/* The top of /sys/kernel/mm/transparent_hugepage. */
#include "probes/counters/collector.h"

static int collect_defrag(struct root *root, struct snapshot *snapshot, const char *directory,
                          char mode[MODE_SIZE])
{
    char *choices;
    int r = root_read(root, ROOT_KEEP_OPEN, &choices, "%s/defrag", directory);

    if (r < 0)
        return optional(r);
    if (parse_mode(choices, mode) < 0)
        return root_garbled(root, "has no single [active] word");
    snapshot_count(snapshot, M_THP_CAN_DEFER, LABELS(directory), strstr(choices, "defer") != NULL);
    return 0;
}

int collect_thp(struct counters *counters, struct snapshot *snapshot)
{
    static const struct scalar switches[] = {
        { "use_zero_page", M_THP_ZERO_PAGE, AS_IS },
        { "shrink_underused", M_THP_SHRINK_UNDERUSED, AS_IS },
        { 0 },
    };
    struct root *root = counters->root;
    const char *directory = thp_directory(root);
    char enabled[MODE_SIZE], defrag[MODE_SIZE] = "", shmem[MODE_SIZE] = "";
    int r = root_read_mode(root, ROOT_KEEP_OPEN, enabled, "%s/enabled", directory);

    if (r == 0)
        r = collect_defrag(root, snapshot, directory, defrag);
    if (r == 0)
        r = optional(root_read_mode(root, ROOT_KEEP_OPEN, shmem, "%s/shmem_enabled", directory));
    if (r < 0)
        return r;
    snapshot_count(snapshot, M_THP_MODE, LABELS(enabled, defrag, shmem), 1);
    if (counters->host.thp_size)
        snapshot_count(snapshot, M_THP_PAGE_SIZE, NULL, counters->host.thp_size);
    r = collect_scalars(root, snapshot, directory, switches, NULL);
    return MIN(r, 0);
}
