#include "probes/cgroup/memo.h"

#include "lib/hash.h"

/* Each cgroup is read in full at least once in so many scans. That finds what leaves its usage as
 * it was: a new limit, a split of its THPs, or a new cgroup below it. */
#define SCANS_PER_TURN 8

/* No rule judges a growth by less than this share. */
#define NOTABLE_SHARE 0.05

static uint64_t hash_path(const char *path)
{
    return hash_bytes(0, path, strlen(path));
}

static int by_hash(const void *left, const void *right)
{
    const struct cgroup_memo *a = left, *b = right;

    return (a->path_hash > b->path_hash) - (a->path_hash < b->path_hash);
}

struct cgroup_memo cgroup_memo_of(const char *path, const struct cgroup *cgroup)
{
    return (struct cgroup_memo){ hash_path(path), cgroup->usage, cgroup->limit,
                                 cgroup->events.kills };
}

void cgroup_memos_sort(struct cgroup_memos *memos)
{
    if (memos->count)
        qsort(memos->memo, memos->count, sizeof *memos->memo, by_hash);
}

const struct cgroup_memo *cgroup_memo_if_unchanged(const struct cgroup_memos *memos,
                                                   const struct cgroup_tree *tree, const char *path,
                                                   uint64_t scan_number)
{
    const struct cgroup_memo key = { hash_path(path) }, *memo;
    double usage;

    if (!memos->count || (key.path_hash + scan_number) % SCANS_PER_TURN == 0)
        return NULL;
    memo = bsearch(&key, memos->memo, memos->count, sizeof key, by_hash);
    if (!memo || cgroup_read_usage_alone(tree, path, &usage) < 0)
        return NULL;
    if (usage / memo->limit >= NEAR_LIMIT || fabs(usage - memo->usage) > NOTABLE_SHARE * usage)
        return NULL;
    return memo;
}
