#include "probes/host/frames.h"

#include "lib/parse.h"

struct zone_parser {
    struct frames *frames;
    uint64_t node, spanned;
};

/* "Node 0, zone   Normal", later "spanned  1048576", and last "start_pfn:  1048576". */
static int parse_zone_line(void *data, char *line)
{
    struct zone_parser *parser = data;
    struct frames *frames = parser->frames;
    const char *at = line + strspn(line, " "), *rest;
    uint64_t start;

    if ((rest = skip_prefix(at, "Node")))
        scan_count(&rest, &parser->node);
    else if ((rest = skip_prefix(at, "spanned")))
        scan_count(&rest, &parser->spanned);
    else if ((rest = skip_prefix(at, "start_pfn:")) && scan_count(&rest, &start) == 0)
        *APPEND(frames->zone, frames->zone_count) =
            (struct zone_span){ (int)parser->node, start, parser->spanned };
    return 0;
}

int frames_open(struct frames *frames, struct root *root)
{
    int r;

    *frames = NO_FRAMES;
    frames->flags_fd = root_open_file(root, "proc/kpageflags");
    if (frames->flags_fd < 0)
        return frames->flags_fd;

    /* A kernel without the memory controller has no kpagecgroup. */
    frames->cgroups_fd = root_open_file(root, "proc/kpagecgroup");
    if (frames->cgroups_fd < 0 && frames->cgroups_fd != -ENOENT)
        return frames->cgroups_fd;
    r = root_read_lines(root, parse_zone_line, &(struct zone_parser){ frames }, "proc/zoneinfo");
    return r == 0 && !frames->zone_count ? root_garbled(root, "lists no zone") : r;
}

void frames_close(struct frames *frames)
{
    close_fd(&frames->flags_fd);
    close_fd(&frames->cgroups_fd);
    free(frames->zone);
    *frames = NO_FRAMES;
}

static bool read_words(int fd, uint64_t first, uint64_t *words, size_t count)
{
    return pread(fd, words, count * sizeof *words, (off_t)(first * sizeof *words)) ==
           (ssize_t)(count * sizeof *words);
}

bool frames_read_flags(const struct frames *frames, uint64_t first, uint64_t *flags, size_t count)
{
    return read_words(frames->flags_fd, first, flags, count);
}

void frames_read_cgroups(const struct frames *frames, uint64_t first, uint64_t *cgroups,
                         size_t count)
{
    if (!read_words(frames->cgroups_fd, first, cgroups, count))
        memset(cgroups, 0, count * sizeof *cgroups);
}

/* A compound page is aligned to its size. So the middle of an aligned run of frames is a tail only
 * if one compound page covers the whole run. */
bool frame_is_in_compound(const struct frames *frames, uint64_t frame, uint64_t count)
{
    uint64_t flags;

    return frames_read_flags(frames, frame - frame % count + count / 2, &flags, 1) &&
           flags & FRAME_FLAG(COMPOUND_TAIL);
}

unsigned frame_order(const struct frames *frames, uint64_t frame, uint64_t most_frames)
{
    unsigned low = 0, high = MIN((unsigned)log2((double)most_frames), MAX_PAGE_ORDERS - 1);

    /* Most frames are base pages, which the first try settles. */
    for (unsigned tried = 1; low < high; tried = (low + high + 1) / 2) {
        if (frame_is_in_compound(frames, frame, UINT64_C(1) << tried))
            low = tried;
        else
            high = tried - 1;
    }
    return low;
}

int frame_node(const struct frames *frames, uint64_t frame)
{
    int node = NO_NODE;

    for (size_t i = 0; i < frames->zone_count; i++) {
        const struct zone_span *zone = &frames->zone[i];

        if (frame < zone->start || frame - zone->start >= zone->count)
            continue;
        if (node != NO_NODE && node != zone->node)
            return NO_NODE;
        node = zone->node;
    }
    return node;
}

uint64_t node_frame_count(const struct frames *frames, int node)
{
    uint64_t count = 0;

    for (size_t i = 0; i < frames->zone_count; i++)
        if (node == ALL_NODES || frames->zone[i].node == node)
            count += frames->zone[i].count;
    return count;
}

uint64_t node_frame_at(const struct frames *frames, int node, uint64_t index)
{
    for (size_t i = 0; i < frames->zone_count; i++) {
        const struct zone_span *zone = &frames->zone[i];

        if (node != ALL_NODES && zone->node != node)
            continue;
        if (index < zone->count)
            return zone->start + index;
        index -= zone->count;
    }
    return 0;
}
