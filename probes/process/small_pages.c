#include "probes/process/small_pages.h"

/* Entries are read so many at a time, which costs little more than one. One resident page among
 * them is the sample, and counts for them all. */
#define WINDOW_PAGES 64

/* In a mapping that is emptier than this, the parts with resident pages are listed first. */
#define LEAST_DENSITY 0.25
#define LISTED_PARTS 1024 /* where the resident pages are dense */
#define MOST_LISTED 4096

struct small_survey {
    const struct small_page_job *job;
    struct sampler sampler;
    struct frames frames;
    bool lacks_frames;

    double sampled_bytes, squares; /* the second of the bytes that each sample stands for */
    double of_order[MAX_PAGE_ORDERS];
    struct zero_tally smaller, split;
};

/* The samples of one span, in pages. */
struct span_samples {
    double pages, squares;
    double of_order[MAX_PAGE_ORDERS];
    struct span_zeroes smaller, split;
    double split_in_doubt;
};

struct page_window {
    uint64_t start;
    size_t count, own; /* `own` of its `count` pages take memory */
    uint64_t entry[WINDOW_PAGES];
};

static double small_weight(const struct memory_span *span)
{
    return span->may_be_smaller || span->may_be_split ? span->base * span->scale : 0;
}

/* Hops from one resident page to the next, which skips what has no page tables at no cost. */
static void list_parts(struct pagemap *pagemap, const struct memory_span *span,
                       struct address_ranges *ranges)
{
    const uint64_t window = WINDOW_PAGES * pagemap->page_size;
    const double resident = span->base + span->huge;
    const uint64_t part = roundup((uint64_t)(resident / LISTED_PARTS) + 1, window);
    uint64_t at = span->start - span->start % window, end = roundup(span->end, window);

    for (size_t listed = 0; resident < LEAST_DENSITY * (double)(span->end - span->start) &&
                            listed < MOST_LISTED && at < end;
         listed++) {
        uint64_t next = MAX(at, span->start);

        if (pagemap_next_resident(pagemap, &next, span->end) < 0)
            break;
        if (next >= span->end)
            return;
        at = next - next % window;
        address_ranges_add(ranges, at, MIN(at + part, end));
        at += part;
    }
    if (at < end)
        address_ranges_add(ranges, at, end);
}

static bool read_window(struct pagemap *pagemap, const struct memory_span *span, uint64_t address,
                        struct page_window *window)
{
    const uint64_t size = WINDOW_PAGES * pagemap->page_size, start = address - address % size;

    window->start = MAX(start, span->start);
    window->count = (MIN(start + size, span->end) - window->start) / pagemap->page_size;
    window->own = 0;
    if (!pagemap_entries(pagemap, window->start, window->entry, window->count))
        return false;
    for (size_t i = 0; i < window->count; i++)
        window->own += is_own_page(span, window->entry[i]);
    return window->own &&
           !(span->huge > 0 && pagemap_is_huge(pagemap, address - address % pagemap->thp_size));
}

static size_t pick_page(struct sampler *sampler, const struct memory_span *span,
                        const struct page_window *window)
{
    size_t skipped = (size_t)(sampler_random(sampler) * (double)window->own), index = 0;

    while (!is_own_page(span, window->entry[index]) || skipped--)
        index++;
    return index;
}

/* The pages of a THP stay in their frames when it is split. Two pages that are both in place are
 * hardly ever a coincidence. */
static bool was_split(const struct small_survey *survey, const struct page_window *window,
                      size_t index)
{
    const uint64_t page_size = survey->sampler.pagemap.page_size;
    const uint64_t thp_pages = survey->job->thp_size / page_size;
    const uint64_t frame = window->entry[index] & ENTRY_FRAME;
    const size_t other = (index + window->count / 2) % window->count;

    return frame % thp_pages == (window->start / page_size + index) % thp_pages && other != index &&
           (window->entry[other] & ENTRY_FRAME) + index == frame + other;
}

/* The largest size in use of which a THP could hold that page, for all that the entries tell. */
static uint64_t guess_smaller_size(const struct small_survey *survey,
                                   const struct memory_span *span, uint64_t address)
{
    const struct pagemap *pagemap = &survey->sampler.pagemap;

    for (uint64_t size = survey->job->thp_size / 2; size > pagemap->page_size; size /= 2) {
        const uint64_t start = address - address % size, pages = size / pagemap->page_size;

        if (survey->job->smaller_sizes & size && start >= span->start &&
            start + size <= span->end && pagemap_resident_pages(pagemap, start, pages) == pages)
            return size;
    }
    return 0;
}

/* After a fork, the zero page and a shared page have the same entry. */
static bool is_page_of_zeroes(struct pagemap *pagemap, const struct memory_span *span,
                              uint64_t address)
{
    uint64_t next = address;

    if (span->is_locked || pagemap_zero_bytes(pagemap, address, pagemap->page_size) <= 0)
        return false;
    return !span->is_forked ||
           pagemap_next_resident(pagemap, &next, address + pagemap->page_size) < 0 ||
           next == address;
}

static void sample_window(struct small_survey *survey, const struct memory_span *span,
                          const struct page_window *window, struct span_samples *samples)
{
    struct sampler *sampler = &survey->sampler;
    const uint64_t page_size = sampler->pagemap.page_size, thp_size = survey->job->thp_size;
    const size_t index = pick_page(sampler, span, window);
    const uint64_t address = window->start + index * page_size;
    const uint64_t frame = survey->frames.flags_fd >= 0 ? window->entry[index] & ENTRY_FRAME : 0;
    const unsigned order = frame ? frame_order(&survey->frames, frame, thp_size / page_size) : 0;
    const double weight = (double)window->own;
    uint64_t size = page_size << order;

    /* A THP of the largest size that base entries map gains nothing over base pages. */
    samples->of_order[size < thp_size ? order : 0] += weight;
    samples->pages += weight;
    samples->squares += weight * weight;
    survey->lacks_frames |= !frame;
    if (frame && !order && !(span->may_be_split && was_split(survey, window, index)))
        return;
    if (!is_page_of_zeroes(&sampler->pagemap, span, address))
        return;
    if (!frame)
        size = span->may_be_smaller ? guess_smaller_size(survey, span, address) : 0;
    if (size > page_size && size < thp_size)
        sampler_count_zeroes(sampler, &samples->smaller, weight, address - address % size, size);
    else if (frame)
        sampler_count_zeroes(sampler, &samples->split, weight, address - address % thp_size,
                             thp_size);
    else if (span->may_be_split && window->own == window->count)
        samples->split_in_doubt += weight;
}

static void sample_span(void *data, struct memory_span *span, size_t wanted, double bytes)
{
    CLEANUP(picker_free) struct address_picker picker = { 0 };
    struct small_survey *survey = data;
    struct sampler *sampler = &survey->sampler;
    struct span_samples samples = { 0 };
    double page_bytes;
    uint64_t address;

    list_parts(&sampler->pagemap, span, &picker.ranges);
    picker_start(&picker, sampler);
    for (size_t taken = 0; taken < wanted && picker_next(&picker, sampler, wanted, &address);) {
        struct page_window window;

        if (read_window(&sampler->pagemap, span, address, &window)) {
            sample_window(survey, span, &window, &samples);
            taken++;
        }
    }
    if (!(samples.pages > 0))
        return;
    page_bytes = bytes / samples.pages;
    survey->sampled_bytes += bytes;
    survey->squares += samples.squares * page_bytes * page_bytes;
    for (size_t order = 0; order < MAX_PAGE_ORDERS; order++)
        survey->of_order[order] += samples.of_order[order] * page_bytes;
    span->smaller = bytes - samples.of_order[0] * page_bytes;
    zero_tally_add(&survey->smaller, span, &samples.smaller, page_bytes);
    zero_tally_add(&survey->split, span, &samples.split, page_bytes);
    survey->split.in_doubt += samples.split_in_doubt * page_bytes;
}

int small_pages_measure(struct root *root, struct memory_span *spans, size_t count,
                        const struct small_page_job *job, struct small_pages *found)
{
    struct small_survey survey = { job, sampler_new(job->seed) };
    struct span_job spread = { small_weight, sample_span, &survey, .thp_size = job->thp_size };
    int r;

    *found = (struct small_pages){ .has_orders = true };
    for (size_t i = 0; i < count; i++)
        found->bytes += small_weight(&spans[i]);
    if (!(found->bytes > 0))
        return 0;
    spread.samples =
        ceil(fmin(SAMPLES * fmin(1, found->bytes / job->memory), found->bytes / getpagesize()));
    if (frames_open(&survey.frames, root) < 0)
        frames_close(&survey.frames);
    r = sampler_run(&survey.sampler, root, spans, count, &spread);
    sampler_free(&survey.sampler);
    frames_close(&survey.frames);
    if (!(survey.sampled_bytes > 0)) {
        *found = (struct small_pages){ .in_smaller = UNKNOWN_WASTE, .in_split = UNKNOWN_WASTE };
        return r ?: -ESRCH;
    }
    found->has_orders = !survey.lacks_frames;
    found->samples = survey.sampled_bytes * survey.sampled_bytes / survey.squares;
    for (size_t order = 0; order < MAX_PAGE_ORDERS; order++)
        found->share[order] = survey.of_order[order] / survey.sampled_bytes;
    found->in_smaller = zero_tally_waste(&survey.smaller, found->bytes / survey.sampled_bytes);
    found->in_split = zero_tally_waste(&survey.split, found->bytes / survey.sampled_bytes);
    return 0;
}
