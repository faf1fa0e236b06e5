#include "probes/services/frame_census.h"

#include "lib/hash.h"

/* So many hits put a share within 3 points, 19 times in 20. */
#define ENOUGH_HITS 1500

/* Each frame takes under a microsecond. The services share them, so several get more. */
#define FRAMES_PER_GROUP 60000
#define MOST_FRAMES (4 * FRAMES_PER_GROUP)
#define FRAMES_PER_CHECK 1000

#define MOST_CGROUPS_OF_GROUP 16

void frame_census_free(struct frame_census *census)
{
    free(census->row);
}

static void add_cgroup(struct frame_census *census, const struct cgroup_tree *tree,
                       const struct process_group *group, const char *path)
{
    const uint64_t id = *path ? cgroup_read_id(tree, path) : 0;

    for (size_t i = 0; i < census->count; i++)
        if (census->row[i].group == group && census->row[i].cgroup == id)
            return;
    if (id)
        *APPEND(census->row, census->count) = (struct census_row){ group, id };
}

void frame_census_add(struct frame_census *census, struct root *root,
                      const struct process_group *group)
{
    struct cgroup_tree tree;

    if (cgroup_tree_find(&tree, root) < 0)
        return;
    census->groups++;
    add_cgroup(census, &tree, group, group->cgroup);
    for (size_t i = 0; i < MIN(group->count, MOST_CGROUPS_OF_GROUP); i++)
        add_cgroup(census, &tree, group, group->member[i].cgroup);
}

/* The order of its page, or -1 for a page of the file cache or of a hugetlb pool. */
static int order_if_counted(const struct frames *frames, uint64_t frame, uint64_t thp_frames)
{
    const unsigned order = frame_order(frames, frame, thp_frames);
    uint64_t flags;

    if (!frames_read_flags(frames, frame >> order << order, &flags, 1) || flags & FRAME_FLAG(HUGE))
        return -1;
    return flags & (FRAME_FLAG(ANON) | FRAME_FLAG(SWAPBACKED)) ? (int)order : -1;
}

static void count_frame(struct frame_census *census, const struct frames *frames, uint64_t frame,
                        uint64_t thp_frames)
{
    bool has_order = false;
    uint64_t cgroup;
    int order = -1;

    frames_read_cgroups(frames, frame, &cgroup, 1);
    for (struct census_row *row = census->row; cgroup && row < census->row + census->count; row++) {
        if (row->cgroup != cgroup)
            continue;
        if (!has_order)
            order = order_if_counted(frames, frame, thp_frames);
        has_order = true;
        if (order >= 0) {
            row->hits.all++;
            row->hits.of_order[order]++;
        }
    }
}

static bool has_enough(const struct frame_census *census)
{
    for (size_t i = 0; i < census->count; i++)
        if (frame_census_hits(census, census->row[i].group).all < ENOUGH_HITS)
            return false;
    return true;
}

void frame_census_take(struct frame_census *census, struct root *root,
                       const struct host_paging *paging)
{
    CLEANUP(frames_close) struct frames frames = NO_FRAMES;
    const size_t most = MIN(FRAMES_PER_GROUP * census->groups, MOST_FRAMES);
    uint64_t seed = (uint64_t)(monotonic() * 1e9), spanned;
    double place = (double)(random_next(&seed) >> 11) * 0x1p-53;
    size_t taken = 0;

    if (!census->count || frames_open(&frames, root) < 0)
        return;
    spanned = node_frame_count(&frames, ALL_NODES);
    for (; taken < most && (taken % FRAMES_PER_CHECK || !has_enough(census)); taken++) {
        /* Steps of the golden ratio cover memory more evenly than random ones. */
        place = fmod(place + (sqrt(5) - 1) / 2, 1);
        count_frame(census, &frames,
                    node_frame_at(&frames, ALL_NODES, (uint64_t)(place * (double)spanned)),
                    paging->thp_size / paging->page_size);
    }
    for (size_t i = 0; i < census->count; i++)
        census->row[i].hits.bytes_each =
            (double)spanned * (double)paging->page_size / (double)MAX(taken, 1);
}

struct frame_hits frame_census_hits(const struct frame_census *census,
                                    const struct process_group *group)
{
    struct frame_hits sum = { 0 };

    for (const struct census_row *row = census->row; row < END_OF(census->row, census->count);
         row++) {
        if (row->group != group)
            continue;
        sum.all += row->hits.all;
        sum.bytes_each = row->hits.bytes_each;
        for (size_t order = 0; order < MAX_PAGE_ORDERS; order++)
            sum.of_order[order] += row->hits.of_order[order];
    }
    return sum;
}
