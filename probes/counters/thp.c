/* The top of /sys/kernel/mm/transparent_hugepage. */
#include "probes/counters/fields.h"

#define AT(member) offsetof(struct thp_policy, member)
static const struct field switches[] = {
    { "use_zero_page", AT(use_zero_page), M_THP_ZERO_PAGE },
    { "shrink_underused", AT(shrink_underused), M_THP_SHRINK_UNDERUSED },
    { 0 },
};

static int read_defrag(struct root *root, struct thp_policy *thp)
{
    char *choices;
    int r = root_read(root, ROOT_KEEP_OPEN, &choices, "%s/defrag", thp->directory);

    if (r < 0)
        return optional(r);
    if (parse_mode(choices, thp->defrag) < 0)
        return root_garbled(root, "has no single [active] word");
    thp->can_defer = strstr(choices, "defer") != NULL;
    return 0;
}

static int read_thp(struct collection *collection)
{
    struct thp_policy *thp = &collection->facts->thp;
    struct root *root = collection->root;
    int r;

    thp->directory = thp_directory(root);
    r = root_read_mode(root, ROOT_KEEP_OPEN, thp->enabled, "%s/enabled", thp->directory);
    r = r ?: read_defrag(root, thp);
    r = r
            ?: optional(root_read_mode(root, ROOT_KEEP_OPEN, thp->shmem, "%s/shmem_enabled",
                                       thp->directory));
    r = r ?: optional(fields_read_files(thp, switches, root, ROOT_SETTING, thp->directory));
    snapshot_count(&collection->samples, M_THP_MODE, LABELS(thp->enabled, thp->defrag, thp->shmem),
                   1);
    snapshot_whole(&collection->samples, M_THP_PAGE_SIZE, NULL, facts_thp_size(collection->facts));
    fields_export(thp, switches, &collection->samples, NULL);
    return r;
}

const struct collector thp_collector = { read_thp, RECORD(thp) };
