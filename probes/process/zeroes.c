#include "probes/process/zeroes.h"

/* Listing a mapping's THPs walks its page tables. With more entries than this, blocks are tried at
 * random instead. */
#define MOST_WALKED 500000

struct zero_survey {
    struct sampler sampler;
    double offset; /* of the next sample within its THP, from 0 to 1 */

    double samples, sampled_bytes, zero_bytes;
    double guessed_bytes; /* of those sampled, so many may be base pages */
    struct zero_tally tally;
};

static double huge_weight(const struct memory_span *span)
{
    return span->huge * span->scale;
}

/* Returns true if the ranges are THPs alone, and false if they are just the aligned mapping. */
static bool list_candidates(struct pagemap *pagemap, const struct memory_span *span,
                            struct address_ranges *ranges)
{
    uint64_t start = roundup(span->start, pagemap->thp_size);
    uint64_t end = span->end - span->end % pagemap->thp_size;
    double entries =
        span->base / (double)pagemap->page_size + span->huge / (double)pagemap->thp_size;

    if (start >= end ||
        (entries <= MOST_WALKED && pagemap_find_huge(pagemap, start, end, ranges) == 0))
        return true;
    address_ranges_free(ranges);
    address_ranges_add(ranges, start, end);
    return false;
}

/* The bytes of zeroes in one page of the THP, or -1. The golden ratio spreads the samples evenly
 * over the pages of a THP, where data has a pattern. From Linux 6.7 to 6.15 the kernel lists the
 * huge zero page among the THPs, so each page's own entry is checked. */
static ssize_t sample_thp(struct zero_survey *survey, const struct memory_span *span, uint64_t thp)
{
    const struct pagemap *pagemap = &survey->sampler.pagemap;
    uint64_t address, entry;

    survey->offset = fmod(survey->offset + (sqrt(5) - 1) / 2, 1);
    address = thp + (uint64_t)(survey->offset * (double)pagemap->thp_size);
    address -= address % pagemap->page_size;
    if (!pagemap_entries(pagemap, address, &entry, 1) || !is_own_page(span, entry))
        return -1;
    return pagemap_zero_bytes(pagemap, address, pagemap->page_size);
}

static void sample_span(void *data, struct memory_span *span, size_t wanted, double bytes)
{
    CLEANUP(picker_free) struct address_picker picker = { 0 };
    struct zero_survey *survey = data;
    struct sampler *sampler = &survey->sampler;
    const uint64_t thp_size = sampler->pagemap.thp_size;
    const bool are_huge = list_candidates(&sampler->pagemap, span, &picker.ranges);
    struct span_zeroes found = { 0 };
    size_t taken = 0;
    uint64_t thp;

    picker_start(&picker, sampler);
    while (taken < wanted && picker_next(&picker, sampler, wanted, &thp)) {
        ssize_t zero_bytes;

        thp -= thp % thp_size;
        if (!are_huge && !pagemap_is_huge(&sampler->pagemap, thp))
            continue;
        zero_bytes = sample_thp(survey, span, thp);
        taken += zero_bytes >= 0;
        if (zero_bytes > 0)
            sampler_count_zeroes(sampler, &found, 1, thp, thp_size);
    }
    if (!taken)
        return;
    survey->samples += (double)taken;
    survey->sampled_bytes += bytes;
    survey->zero_bytes += bytes * found.zeroes / (double)taken;
    zero_tally_add(&survey->tally, span, &found, bytes / (double)taken);
    if (sampler->pagemap.is_guessing)
        survey->guessed_bytes += bytes * span->base / (span->base + span->huge);
}

/* What was not sampled, or may not have been huge, can be anything: that widens the interval. */
static struct interval estimate(const struct zero_survey *survey, double total)
{
    const double sampled = survey->sampled_bytes;
    const double guessed = fmin(survey->guessed_bytes / sampled, 0.99);
    const struct interval share =
        stats_share(fmin(1, survey->zero_bytes / sampled) * survey->samples, survey->samples);
    const double lower = fmax(0, (share.lower - guessed) / (1 - guessed)) * sampled;
    const double upper = fmin(1, share.upper / (1 - guessed)) * sampled + fmax(0, total - sampled);
    const double bytes = share.estimate * total;

    return (struct interval){ round(bytes), floor(fmin(lower, bytes)),
                              ceil(fmin(total, fmax(upper, bytes))) };
}

int zeroes_measure(struct root *root, struct memory_span *spans, size_t count, uint64_t thp_size,
                   uint64_t seed, struct interval *zero_bytes, struct waste *waste)
{
    struct zero_survey survey = { sampler_new(seed) };
    struct span_job job = { huge_weight, sample_span, &survey, .thp_size = thp_size };
    double total = 0;
    int r;

    *zero_bytes = (struct interval){ 0 };
    *waste = (struct waste){ 0 };
    for (size_t i = 0; i < count; i++)
        total += huge_weight(&spans[i]);
    if (!(total > 0))
        return 0;
    job.samples = fmin(SAMPLES, ceil(total / getpagesize()));
    survey.offset = sampler_random(&survey.sampler);
    r = sampler_run(&survey.sampler, root, spans, count, &job);
    sampler_free(&survey.sampler);
    if (!(survey.samples > 0)) {
        *zero_bytes = NO_INTERVAL;
        *waste = UNKNOWN_WASTE;
        return r ?: -ESRCH;
    }
    *zero_bytes = estimate(&survey, total);
    *waste = zero_tally_waste(&survey.tally, total / survey.sampled_bytes);
    return 0;
}
