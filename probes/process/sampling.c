#include "probes/process/sampling.h"

#include "lib/hash.h"

#define TRIES_PER_SAMPLE 4
#define SPARE_TRIES 8000

/* Opening a process costs as much as ten samples, so among more than this, each gets a batch. */
#define MOST_OPENED 200

/* Each page of zeroes earns so much searching, which comes to 48 MiB at most. The first one of a
 * span gets a search anyway, while the spare ones last. */
#define CREDIT_PER_ZERO (16.0 * KIB)
#define SPARE_SEARCHES 12
#define CHEAPEST_SEARCH (256.0 * KIB) /* what a search is charged that ends at once */
#define MOST_SEARCHED (4 * MIB)       /* of one THP; they are larger where base pages are */
#define SEARCH_PIECE (64 * KIB)

struct sampler sampler_new(uint64_t seed)
{
    return (struct sampler){ NO_PAGEMAP, seed, SPARE_TRIES, .spare_searches = SPARE_SEARCHES };
}

void sampler_free(struct sampler *sampler)
{
    pagemap_close(&sampler->pagemap);
}

double sampler_random(struct sampler *sampler)
{
    return (double)(random_next(&sampler->random) >> 11) * 0x1p-53;
}

/* The open files stay with the memory that was checked, whatever becomes of the pid. */
static int open_process(struct sampler *sampler, struct root *root, const struct process *process,
                        uint64_t thp_size)
{
    int r;

    pagemap_close(&sampler->pagemap);
    r = pagemap_open(&sampler->pagemap, root, process->pid, thp_size);
    r = r ?: pagemap_open_contents(&sampler->pagemap, root, process->pid);
    return r < 0 ? r : process_is_unchanged(root, process) ? 0 : -ESRCH;
}

int sampler_run(struct sampler *sampler, struct root *root, struct memory_span *spans, size_t count,
                const struct span_job *job)
{
    const struct process *open = NULL;
    double total = 0, due = sampler_random(sampler), batches;
    size_t processes = 0, batch;
    int r = 0, failure = 0;

    for (size_t i = 0; i < count; i++) {
        total += job->weight(&spans[i]);
        processes += !i || spans[i].process != spans[i - 1].process;
    }
    if (!(total > 0))
        return 0;
    batches = processes > MOST_OPENED ? fmin(MOST_OPENED, job->samples) : job->samples;
    batch = (size_t)ceil(job->samples / batches);
    for (struct memory_span *span = spans; span < spans + count; span++) {
        size_t share = (size_t)(due += job->weight(span) / total * batches);

        due -= (double)share;
        if (share && span->process != open)
            r = open_process(sampler, root, open = span->process, job->thp_size);
        if (r < 0)
            failure = r;
        else if (share)
            job->sample(job->data, span, share * batch, total * (double)share / batches);
    }
    return failure;
}

void picker_start(struct address_picker *picker, struct sampler *sampler)
{
    const struct address_ranges *ranges = &picker->ranges;

    picker->before = check_alloc(calloc(ranges->count + 1, sizeof *picker->before));
    for (size_t i = 0; i < ranges->count; i++)
        picker->before[i + 1] = picker->before[i] + ranges->range[i].end - ranges->range[i].start;
    picker->place = sampler_random(sampler);
}

void picker_free(struct address_picker *picker)
{
    address_ranges_free(&picker->ranges);
    free(picker->before);
}

/* Steps of an irrational length cover the ranges more evenly than random ones. */
bool picker_next(struct address_picker *picker, struct sampler *sampler, size_t wanted,
                 uint64_t *address)
{
    const struct address_ranges *ranges = &picker->ranges;
    size_t low = 0, high = ranges->count;
    uint64_t position;

    if (!ranges->count)
        return false;
    if (picker->tries++ >= wanted * TRIES_PER_SAMPLE) {
        if (!sampler->spare_tries)
            return false;
        sampler->spare_tries--;
    }
    picker->place = fmod(picker->place + M_SQRT2 - 1, 1);
    position = MIN((uint64_t)(picker->place * (double)ranges->bytes), ranges->bytes - 1);
    while (high - low > 1) {
        const size_t middle = (low + high) / 2;

        *(picker->before[middle] <= position ? &low : &high) = middle;
    }
    *address = ranges->range[low].start + position - picker->before[low];
    return true;
}

/* The zero page, small or huge, is never mapped exclusively. Some kernels call it a file's. */
bool is_own_page(const struct memory_span *span, uint64_t entry)
{
    if (!(entry & ENTRY_PRESENT) || span->is_shared)
        return entry & ENTRY_PRESENT;
    return !(entry & ENTRY_FILE) && (entry & ENTRY_EXCLUSIVE || span->is_forked);
}

/* Data lies most often at one end of a THP, as a heap's and a stack's do, so the search goes from
 * both ends inwards. Reading a page that is not resident would map it. */
static bool holds_data(struct sampler *sampler, uint64_t thp, uint64_t size)
{
    const struct pagemap *pagemap = &sampler->pagemap;
    const uint64_t piece = MIN(size, MAX(SEARCH_PIECE, pagemap->page_size));
    const uint64_t pages = piece / pagemap->page_size;
    uint64_t done = 0;
    bool has_data = false;

    for (; !has_data && done < MIN(size, MOST_SEARCHED); done += piece) {
        const uint64_t step = done / piece, inwards = step / 2 * piece;
        const uint64_t address = step % 2 ? thp + size - piece - inwards : thp + inwards;

        /* A piece that is not all resident has been freed in part, so the THP was in use. */
        has_data = pagemap_resident_pages(pagemap, address, pages) != pages ||
                   pagemap_zero_bytes(pagemap, address, piece) != (ssize_t)piece;
    }
    sampler->search_credit -= fmax((double)done, CHEAPEST_SEARCH);
    return has_data;
}

void sampler_count_zeroes(struct sampler *sampler, struct span_zeroes *found, double weight,
                          uint64_t thp, uint64_t thp_size)
{
    found->zeroes += weight;
    sampler->search_credit += CREDIT_PER_ZERO;
    if (sampler->search_credit < 0) {
        if (found->searches || !sampler->spare_searches)
            return;
        sampler->spare_searches--;
        sampler->search_credit = 0; /* the debt of another span */
    }
    found->searches++;
    found->with_data += holds_data(sampler, thp, thp_size);
}

void zero_tally_add(struct zero_tally *tally, const struct memory_span *span,
                    const struct span_zeroes *found, double bytes_per_unit)
{
    const double bytes = found->zeroes * bytes_per_unit;

    if (span->is_locked)
        return;
    if (span->is_cleared) {
        tally->in_doubt += bytes;
    } else if (found->searches) {
        const double beside_data = bytes * found->with_data / found->searches;

        tally->beside_data += beside_data;
        tally->asked_beside_data += span->asks_for_thp ? beside_data : 0;
        tally->blank += bytes - beside_data;
    } else {
        tally->unsearched += bytes;
        tally->asked_unsearched += span->asks_for_thp ? bytes : 0;
    }
}

struct waste zero_tally_waste(const struct zero_tally *tally, double scale)
{
    const double searched = tally->beside_data + tally->blank;
    const double share = searched > 0 ? tally->beside_data / searched : 0;

    return (struct waste){
        .bytes = floor(scale * (tally->beside_data + share * tally->unsearched)),
        .in_doubt =
            floor(scale * (tally->in_doubt + tally->blank + (1 - share) * tally->unsearched)),
        .asked = floor(scale * (tally->asked_beside_data + share * tally->asked_unsearched)),
    };
}
