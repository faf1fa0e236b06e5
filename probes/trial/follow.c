#include "probes/trial/follow.h"

/* A search can miss a mapping that moves while it runs. */
#define SEARCHES 3

/* The displaced blocks that are not where they were, by rising frame. */
struct lost_blocks {
    struct lost_block {
        uint64_t frame;
        struct trial_block *block;
        uint64_t old_address;
        bool is_found;
    } * lost;
    size_t count, found;
};

static int compare_frames(const void *a, const void *b)
{
    const struct lost_block *left = a, *right = b;

    return (left->frame > right->frame) - (left->frame < right->frame);
}

static bool is_lost(struct trial_plan *plan, const struct trial_block *block)
{
    return block->displacement != IN_PLACE && block->frame &&
           block_read_entries(&plan->reader, &plan->member[block->member].pagemap,
                              block->address) &&
           !block_has_frames(&plan->reader, block->frame);
}

/* The frames of a block that was freed are soon reused. The block itself keeps its mapping's
 * advice, and is either still a THP or has all its pages in their places. */
static bool is_same_block(struct trial_plan *plan, const struct trial_block *moved,
                          const struct private_mapping *mapping)
{
    const struct block_reader *reader = &plan->reader;
    struct block_state state;
    uint64_t in_place = 0;

    if (mapping->asks_for_thp != moved->asks_for_thp || !plan_read_block(plan, moved, &state))
        return false;
    if (moved->displacement == COLLAPSED)
        return state.thp_frame == moved->frame;
    for (size_t page = 0; page < reader->pages; page++)
        if ((reader->entries[page] & ENTRY_FRAME) == moved->frame + page)
            in_place += reader->page_size;
    return in_place == state.resident;
}

/* Returns the lost block that the page at that index belongs to, or NULL. */
static struct lost_block *owner_of_page(const struct lost_blocks *all, size_t member,
                                        const struct block_reader *reader, size_t page)
{
    const uint64_t entry = reader->entries[page], frame = entry & ENTRY_FRAME;
    const struct lost_block key = { frame - frame % reader->pages };
    struct lost_block *lost = NULL;

    if (entry & ENTRY_PRESENT)
        lost = bsearch(&key, all->lost, all->count, sizeof key, compare_frames);
    return lost && !lost->is_found && lost->block->member == member ? lost : NULL;
}

static void search_block(struct trial_plan *plan, struct lost_blocks *all, size_t member,
                         const struct private_mapping *mapping, uint64_t address)
{
    struct block_reader *reader = &plan->reader;
    const struct lost_block *tried = NULL;

    for (size_t page = 0; page < reader->pages; page++) {
        struct lost_block *lost = owner_of_page(all, member, reader, page);
        struct trial_block moved;

        if (!lost || lost == tried)
            continue;
        tried = lost;
        moved = *lost->block;
        moved.address = address + page * reader->page_size -
                        ((reader->entries[page] & ENTRY_FRAME) - lost->frame) * reader->page_size;
        if (is_same_block(plan, &moved, mapping)) {
            *lost->block = moved;
            lost->is_found = true;
            all->found++;
        }
        if (!block_read_entries(reader, &plan->member[member].pagemap, address))
            return;
    }
}

static void search_member(struct trial_plan *plan, struct lost_blocks *all, size_t index)
{
    struct member *member = &plan->member[index];

    for (size_t i = 0; i < member->mapping_count && all->found < all->count; i++) {
        const struct private_mapping *mapping = &member->mapping[i];
        struct block_walk walk = block_walk_new(&plan->reader, mapping->start, mapping->end);
        double unseen = mapping->anon;
        uint64_t address;

        while (mapping->anon > 0 && block_walk_next(&walk, &member->pagemap, unseen, &address) &&
               block_read_entries(&plan->reader, &member->pagemap, address)) {
            unseen -=
                (double)block_mapped_between(&plan->reader, address, mapping->start, mapping->end);
            search_block(plan, all, index, mapping, address);
        }
    }
}

/* A block that moved between our collapse and our reading of its frame has moved as far as the
 * nearest block that was found. */
static void follow_neighbour(struct trial_plan *plan, const struct lost_blocks *all,
                             struct lost_block *unseen)
{
    struct trial_block moved = *unseen->block;
    uint64_t nearest = UINT64_MAX;
    struct block_state state;

    for (const struct lost_block *other = all->lost; other < all->lost + all->count; other++) {
        const uint64_t distance = MAX(other->old_address, unseen->old_address) -
                                  MIN(other->old_address, unseen->old_address);

        if (other->is_found && other->block->member == moved.member && distance < nearest) {
            nearest = distance;
            moved.address = unseen->old_address + (other->block->address - other->old_address);
        }
    }
    if (nearest == UINT64_MAX || !plan_read_block(plan, &moved, &state) || !state.thp_frame)
        return;
    moved.frame = state.thp_frame;
    *unseen->block = moved;
    unseen->is_found = true;
}

void follow_displaced_blocks(struct trial_plan *plan)
{
    struct lost_blocks all = { 0 };

    for (size_t i = 0; i < plan->block_count; i++)
        if (is_lost(plan, &plan->block[i]))
            *APPEND(all.lost, all.count) =
                (struct lost_block){ plan->block[i].frame, &plan->block[i],
                                     plan->block[i].address };
    if (!all.count)
        return;
    qsort(all.lost, all.count, sizeof *all.lost, compare_frames);
    for (int search = 0; search < SEARCHES && all.found < all.count; search++) {
        plan_survey(plan);
        for (size_t i = 0; i < plan->member_count; i++)
            if (plan->member[i].has_blocks)
                search_member(plan, &all, i);
    }
    for (struct lost_block *lost = all.lost; lost < all.lost + all.count; lost++) {
        if (lost->frame == UNSEEN_FRAME)
            follow_neighbour(plan, &all, lost);
        if (!lost->is_found)
            lost->block->frame = 0;
    }
    free(all.lost);
}
