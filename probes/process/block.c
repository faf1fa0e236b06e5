#include "probes/process/block.h"

int block_reader_open(struct block_reader *reader, struct root *root, uint64_t thp_size)
{
    *reader = (struct block_reader){ .page_size = (uint64_t)getpagesize(), .size = thp_size };
    reader->pages = reader->size / reader->page_size;
    reader->entries = check_alloc(calloc(reader->pages, sizeof *reader->entries));
    reader->flags = check_alloc(calloc(reader->pages, sizeof *reader->flags));
    return frames_open(&reader->frames, root);
}

void block_reader_close(struct block_reader *reader)
{
    if (!reader->entries)
        return;
    frames_close(&reader->frames);
    free(reader->entries);
    free(reader->flags);
}

/* 0 for a page that is not mapped. */
static uint64_t frame_of(const struct block_reader *reader, size_t page)
{
    return reader->entries[page] & ENTRY_PRESENT ? reader->entries[page] & ENTRY_FRAME : 0;
}

static bool is_resident(const struct block_reader *reader, size_t page)
{
    return frame_of(reader, page) && !(reader->flags[page] & FRAME_FLAG(ZERO_PAGE));
}

bool block_read_entries(struct block_reader *reader, const struct pagemap *pagemap,
                        uint64_t address)
{
    return pagemap_entries(pagemap, address, reader->entries, reader->pages);
}

/* One read for each run of consecutive frames. The holes after a split all have the same one. */
static bool read_flags(struct block_reader *reader)
{
    for (size_t page = 0, run; page < reader->pages; page += run) {
        uint64_t frame = frame_of(reader, page);

        run = 1;
        if (!frame) {
            reader->flags[page] = 0;
        } else if (page && frame == frame_of(reader, page - 1)) {
            reader->flags[page] = reader->flags[page - 1];
        } else {
            while (page + run < reader->pages && frame_of(reader, page + run) == frame + run)
                run++;
            if (!frames_read_flags(&reader->frames, frame, reader->flags + page, run))
                return false;
        }
    }
    return true;
}

/* Some kernels keep the flags of a compound page in its head alone. */
static bool is_lazily_freed(uint64_t flags)
{
    return flags & FRAME_FLAG(ANON) &&
           !(flags & (FRAME_FLAG(SWAPBACKED) | FRAME_FLAG(COMPOUND_TAIL)));
}

static void add_page(const struct block_reader *reader, size_t page, struct block_state *state)
{
    const uint64_t flags = reader->flags[page];
    const int node = frame_node(&reader->frames, frame_of(reader, page));

    state->node = !state->resident || state->node == node ? node : NO_NODE;
    state->resident += reader->page_size;
    /* This covers KSM too. Its own flag is useless: Linux 6.12 sets it on every anonymous page. */
    state->is_shared |= !(reader->entries[page] & ENTRY_EXCLUSIVE);
    state->is_lazily_freed |= is_lazily_freed(flags);
}

/* Returns how many of the block's pages lie in that THP at their own place. */
static size_t find_thp(const struct block_reader *reader, uint64_t address,
                       struct block_state *state)
{
    const uint64_t compound = FRAME_FLAG(COMPOUND_HEAD) | FRAME_FLAG(COMPOUND_TAIL);
    uint64_t asked = UINT64_MAX;
    size_t in_place = 0;

    for (size_t page = 0; page < reader->pages; page++) {
        uint64_t frame = frame_of(reader, page), first = frame - frame % reader->pages;

        if (!is_resident(reader, page) || !(reader->flags[page] & compound))
            continue;
        state->backing = BLOCK_MIXED;
        if (!state->thp_page && first != asked &&
            frame_is_in_compound(&reader->frames, frame, reader->pages)) {
            state->thp_page = address + page * reader->page_size;
            state->thp_frame = first;
        }
        asked = first;
        in_place += state->thp_page && frame == state->thp_frame + page;
    }
    return in_place;
}

bool block_read(struct block_reader *reader, struct pagemap *pagemap, uint64_t address,
                struct block_state *state)
{
    *state = (struct block_state){ BLOCK_BASE, .node = NO_NODE };
    if (!block_read_entries(reader, pagemap, address) || !read_flags(reader))
        return false;
    for (size_t page = 0; page < reader->pages; page++) {
        state->is_swapped |= (reader->entries[page] & ENTRY_SWAPPED) != 0;
        if (is_resident(reader, page))
            add_page(reader, page, state);
        else if (frame_of(reader, page))
            state->zero_mapped += reader->page_size;
    }
    /* Before Linux 6.7 nothing tells a whole THP that base entries map from one that is mapped as
     * a whole. */
    if (find_thp(reader, address, state) == reader->pages && address % reader->size == 0 &&
        (pagemap_is_huge(pagemap, address) || pagemap->cannot_scan))
        state->backing = BLOCK_HUGE;
    return true;
}

bool block_has_frames(const struct block_reader *reader, uint64_t first_frame)
{
    for (size_t page = 0; page < reader->pages; page++)
        if (frame_of(reader, page) == first_frame + page)
            return true;
    return false;
}

ssize_t block_zero_bytes(const struct block_reader *reader, const struct pagemap *pagemap,
                         uint64_t address)
{
    ssize_t total = 0;

    for (size_t page = 0, run; page < reader->pages; page += MAX(run, 1)) {
        ssize_t bytes;

        for (run = 0; page + run < reader->pages && is_resident(reader, page + run);)
            run++;
        bytes = pagemap_zero_bytes(pagemap, address + page * reader->page_size,
                                   run * reader->page_size);
        if (bytes < 0)
            return -1;
        total += bytes;
    }
    return total;
}

struct block_walk block_walk_new(const struct block_reader *reader, uint64_t start, uint64_t end)
{
    return (struct block_walk){ start - start % reader->size, roundup(end, reader->size) };
}

/* A kernel that cannot scan makes us read every block, which takes over a second for each TiB. A
 * vast mapping mostly has its pages at one end, so both ends take turns until next to nothing is
 * unseen. */
bool block_walk_next(struct block_walk *walk, struct pagemap *pagemap, double unseen,
                     uint64_t *address)
{
    const uint64_t size = pagemap->thp_size, vast = 16 * GIB;

    if (walk->low < walk->high && pagemap_next_resident(pagemap, &walk->low, walk->high) == 0)
        walk->low -= walk->low % size;
    else if (unseen <= 0 || (unseen < (double)size && walk->high - walk->low > vast))
        return false;
    if (walk->low >= walk->high)
        return false;
    walk->takes_high = pagemap->cannot_scan && !walk->takes_high;
    if (walk->takes_high) {
        walk->high -= size;
        *address = walk->high;
    } else {
        *address = walk->low;
        walk->low += size;
    }
    return true;
}

uint64_t block_mapped_between(const struct block_reader *reader, uint64_t address, uint64_t start,
                              uint64_t end)
{
    uint64_t bytes = 0;

    for (size_t page = 0; page < reader->pages; page++, address += reader->page_size)
        if (address >= start && address < end && frame_of(reader, page))
            bytes += reader->page_size;
    return bytes;
}
