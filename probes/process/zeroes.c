#include "probes/process/zeroes.h"

#include "lib/hash.h"
#include "probes/process/pagemap.h"

/* Enough for three standard deviations to stay within 3 points. */
#define SAMPLES 3000

/* So many THPs with a page of zeroes are searched for data, shared among the mappings by their
 * size. Those that are too small for a share get one search each, while the spare ones last. */
#define SEARCHES 16
#define SPARE_SEARCHES 12
#define MOST_SEARCHED (2 * MIB)

/* Listing a mapping's THPs walks its page tables. With more entries than this, blocks are tried at
 * random instead, so many for each sample. */
#define MOST_WALKED 500000
#define TRIES_PER_SAMPLE 4
#define SPARE_TRIES 8000

struct zero_count {
    double bytes;
    double searched, with_data; /* of those, in mappings that were searched; in THPs with data */
};

struct data_search {
    size_t allowed;
    unsigned done, with_data;
};

struct zero_sampler {
    struct pagemap pagemap;
    uint64_t random;
    double offset; /* of the next sample within its THP, from 0 to 1 */
    unsigned spare_tries, spare_searches;

    double samples, sampled_bytes;
    double guessed_bytes; /* of those, so many may be base pages */
    struct zero_count unasked, asked;
};

static double random_share(uint64_t *state)
{
    return (double)(random_next(state) >> 11) * 0x1p-53;
}

/* 1 if they are all zero, 0 if not, and -1 if they cannot be read. */
static int holds_zeroes(const struct zero_sampler *sampler, uint64_t address, size_t length)
{
    for (size_t done = 0, size; done < length; done += size) {
        ssize_t zero_bytes = -1;

        size = MIN(64 * KIB, length - done);
        if (pagemap_is_resident(&sampler->pagemap, address + done))
            zero_bytes = pagemap_zero_bytes(&sampler->pagemap, address + done, size);
        if (zero_bytes != (ssize_t)size)
            return zero_bytes < 0 ? -1 : 0;
    }
    return 1;
}

/* The golden ratio spreads the samples evenly over the pages of a THP, where data has a pattern. */
static int sample_block(struct zero_sampler *sampler, uint64_t block, struct data_search *search)
{
    const uint64_t page = sampler->pagemap.page_size, thp = sampler->pagemap.thp_size;
    uint64_t offset;
    int zero;

    sampler->offset = fmod(sampler->offset + (sqrt(5) - 1) / 2, 1);
    offset = (uint64_t)(sampler->offset * (double)thp) / page * page;
    zero = holds_zeroes(sampler, block + offset, page);
    if (zero == 1 && search->done < search->allowed && thp <= MOST_SEARCHED &&
        pagemap_is_huge(&sampler->pagemap, block)) {
        search->done++;
        search->with_data += holds_zeroes(sampler, block, thp) == 0;
    }
    return zero;
}

/* The block that lies at that share of the ranges, which are in the order of their addresses. */
static uint64_t block_at(const struct address_ranges *ranges, const uint64_t *before, double share,
                         uint64_t thp_size)
{
    uint64_t position = MIN((uint64_t)(share * (double)ranges->bytes), ranges->bytes - 1);
    size_t low = 0, high = ranges->count;

    while (high - low > 1)
        *(before[(low + high) / 2] <= position ? &low : &high) = (low + high) / 2;
    return (ranges->range[low].start + position - before[low]) / thp_size * thp_size;
}

/* Returns true if the ranges are THPs alone, and false if they are just the aligned mapping. */
static bool list_candidates(struct pagemap *pagemap, const struct huge_span *span,
                            struct address_ranges *ranges)
{
    uint64_t start = (span->start + pagemap->thp_size - 1) & -pagemap->thp_size;
    uint64_t end = span->end & -pagemap->thp_size;
    double entries =
        span->base / (double)pagemap->page_size + span->huge / (double)pagemap->thp_size;

    if (start >= end ||
        (entries <= MOST_WALKED && pagemap_find_huge(pagemap, start, end, ranges) == 0))
        return true;
    address_ranges_free(ranges);
    *APPEND(ranges->range, ranges->count) = (struct address_range){ start, end };
    ranges->bytes = end - start;
    return false;
}

/* Takes up to `wanted` samples, each of which stands for `weight` bytes. */
static void sample_span(struct zero_sampler *sampler, const struct huge_span *span, size_t wanted,
                        double weight)
{
    CLEANUP(address_ranges_free) struct address_ranges ranges = { 0 };
    CLEANUP(free_pointer) uint64_t *before = NULL;
    struct zero_count *count = span->asks_for_thp ? &sampler->asked : &sampler->unasked;
    bool are_huge = list_candidates(&sampler->pagemap, span, &ranges);
    double place = random_share(&sampler->random), taken = 0, zeroes = 0;
    size_t share = wanted * SEARCHES / SAMPLES;
    struct data_search search = { share ?: sampler->spare_searches > 0 };

    if (!ranges.bytes)
        return;
    before = check_alloc(calloc(ranges.count, sizeof *before));
    for (size_t i = 1; i < ranges.count; i++)
        before[i] = before[i - 1] + ranges.range[i - 1].end - ranges.range[i - 1].start;
    for (size_t tries = 0; taken < (double)wanted; tries++) {
        uint64_t block;
        int zero;

        if (tries >= wanted * TRIES_PER_SAMPLE) {
            if (are_huge || !sampler->spare_tries)
                break;
            sampler->spare_tries--;
        }
        place = fmod(place + M_SQRT2 - 1, 1);
        block = block_at(&ranges, before, place, sampler->pagemap.thp_size);
        if (!are_huge && !pagemap_is_huge(&sampler->pagemap, block))
            continue;
        zero = sample_block(sampler, block, &search);
        taken += zero >= 0;
        zeroes += zero == 1;
    }
    if (!(taken > 0))
        return;
    weight *= (double)wanted;
    sampler->samples += taken;
    sampler->sampled_bytes += weight;
    count->bytes += weight * zeroes / taken;
    if (search.done) {
        sampler->spare_searches -= !share;
        count->searched += weight * zeroes / taken;
        count->with_data += weight * zeroes / taken * search.with_data / search.done;
    }
    if (sampler->pagemap.is_guessing)
        sampler->guessed_bytes += weight * span->base / (span->base + span->huge);
}

static void close_process(struct zero_sampler *sampler)
{
    pagemap_close(&sampler->pagemap);
}

/* The open files stay with the memory that was checked, whatever becomes of the pid. */
static int open_process(struct zero_sampler *sampler, struct root *root,
                        const struct process *process, uint64_t thp_size)
{
    int r;

    close_process(sampler);
    r = pagemap_open(&sampler->pagemap, root, process->pid, thp_size);
    r = r ?: pagemap_open_contents(&sampler->pagemap, root, process->pid);
    return r < 0 ? r : process_is_unchanged(root, process) ? 0 : -ESRCH;
}

static double share_with_data(const struct zero_count *count)
{
    return count->searched > 0 ? count->with_data / count->searched : 1;
}

/* What was not sampled, or may not have been huge, can be anything: that widens the interval. */
static struct zeroes estimate(const struct zero_sampler *sampler, double total)
{
    double sampled = sampler->sampled_bytes, scale = total / sampled;
    double unasked = sampler->unasked.bytes * scale, asked = sampler->asked.bytes * scale;
    double guessed = fmin(sampler->guessed_bytes / sampled, 0.99);
    struct interval share =
        stats_share(fmin(1, (unasked + asked) / total) * sampler->samples, sampler->samples);
    double lower = fmax(0, (share.lower - guessed) / (1 - guessed)) * sampled;
    double upper = fmin(1, share.upper / (1 - guessed)) * sampled + fmax(0, total - sampled);

    return (struct zeroes){
        .zero = { round(share.estimate * total), floor(fmin(lower, share.estimate * total)),
                  ceil(fmin(total, fmax(upper, share.estimate * total))) },
        .waste = floor(unasked * share_with_data(&sampler->unasked)),
        .asked_sparse = floor(asked * share_with_data(&sampler->asked)),
        .unasked_blank = floor(unasked * (1 - share_with_data(&sampler->unasked))),
    };
}

int zeroes_measure(struct root *root, const struct huge_span *spans, size_t count,
                   uint64_t thp_size, uint64_t pmd_size, uint64_t seed, struct zeroes *zeroes)
{
    CLEANUP(close_process)
    struct zero_sampler sampler = { NO_PAGEMAP, seed, .spare_tries = SPARE_TRIES,
                                    .spare_searches = SPARE_SEARCHES };
    const struct process *open = NULL;
    double total = 0, weight, due;
    int r = 0, failure = -ESRCH;

    *zeroes = (struct zeroes){ 0 };
    for (size_t i = 0; i < count; i++)
        total += spans[i].weight;
    if (!(total > 0))
        return 0;
    weight = total / fmin(SAMPLES, ceil(total / getpagesize()));
    sampler.offset = random_share(&sampler.random);
    due = random_share(&sampler.random);
    for (const struct huge_span *span = spans; span < END_OF(spans, count); span++) {
        size_t wanted = (size_t)(due += span->weight / weight);

        due -= (double)wanted;
        if (wanted && span->process != open)
            r = open_process(&sampler, root, open = span->process, thp_size);
        sampler.pagemap.cannot_scan |= thp_size != pmd_size;
        if (r < 0)
            failure = r;
        else if (wanted)
            sample_span(&sampler, span, wanted, weight);
    }
    *zeroes = sampler.samples > 0 ? estimate(&sampler, total) : NO_ZEROES;
    return sampler.samples > 0 ? 0 : failure;
}
