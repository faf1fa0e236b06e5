/* Random pages of a service's mappings. Only resident pages are read, and their contents are
 * counted and dropped. */
#pragma once

#include "lib/stats.h"
#include "probes/process/pagemap.h"

/* Enough for three standard deviations to stay within 3 points. */
#define SAMPLES 3000

/* One mapping. */
struct memory_span {
    const struct process *process;
    uint64_t start, end;
    double huge, base; /* resident bytes: in THPs of the largest size, and the rest */
    double scale;      /* what each of its bytes counts for, so that shared pages count once */
    bool is_shared;    /* memory that other processes can map */
    bool is_forked;    /* private, but some of its pages are another process's too */
    bool asks_for_thp;

    /* What its zeroes mean. */
    bool is_locked;  /* all of it is resident on any page size */
    bool is_cleared; /* the program's runtime writes zeroes to what it allocates here */

    /* What `base` may hold besides pages that were faulted in one by one. */
    bool may_be_smaller, may_be_split;

    unsigned kind, reason; /* the caller's own */
    double smaller;        /* set by small_pages_measure: its scaled bytes in smaller THPs */
};

/* The memory that a service would give back without THPs. In bytes, and NAN unless measured.
 *
 * A page of zeroes looks the same whether the program wrote them or never touched it. Zeroes beside
 * data in one THP count as waste. A THP that is all zero was most likely touched in advance, and
 * would be resident on base pages too, so its zeroes are in doubt. */
struct waste {
    double bytes;
    double in_doubt; /* further zeroes, which only a restart without THPs can tell from waste */
    double asked;    /* the part of `bytes` in mappings that ask for THPs */
};
#define UNKNOWN_WASTE ((struct waste){ NAN, NAN, NAN })

struct sampler {
    struct pagemap pagemap; /* of the span at hand */
    uint64_t random;
    unsigned spare_tries; /* for spans in which most tries find nothing */
    double search_credit; /* the bytes that it may still read in search of data */
    unsigned spare_searches;
};
struct sampler sampler_new(uint64_t seed);
void sampler_free(struct sampler *sampler);

/* From 0 up to 1. */
double sampler_random(struct sampler *sampler);

/* Shares out `samples` among the spans by their weights, opens each one's process, and has `sample`
 * take `wanted` samples that together stand for `bytes`. The spans of one process must be next to
 * each other. Returns the last failure to open a process, as a negative errno, or 0. */
struct span_job {
    double (*weight)(const struct memory_span *span);
    void (*sample)(void *data, struct memory_span *span, size_t wanted, double bytes);
    void *data;
    double samples;
    uint64_t thp_size;
};
int sampler_run(struct sampler *sampler, struct root *root, struct memory_span *spans, size_t count,
                const struct span_job *job);

/* Gives addresses that are spread evenly over some ranges, in an order that has no period. */
struct address_picker {
    struct address_ranges ranges; /* by rising address; the caller fills them */
    uint64_t *before;             /* the bytes before each range */
    double place;
    size_t tries;
};
void picker_start(struct address_picker *picker, struct sampler *sampler);
void picker_free(struct address_picker *picker);

/* Returns false once it has been tried too often for that many samples. */
bool picker_next(struct address_picker *picker, struct sampler *sampler, size_t wanted,
                 uint64_t *address);

/* Whether the entry is that of a page which takes memory: not of a file's page in a private
 * mapping, and not of the kernel's shared zero page. */
bool is_own_page(const struct memory_span *span, uint64_t entry);

/* The zeroes that were found in the THPs of one span, in any unit. */
struct span_zeroes {
    double zeroes;
    unsigned searches, with_data;
};

/* Counts a page of zeroes in the THP at that address. Now and then it searches the THP for data. */
void sampler_count_zeroes(struct sampler *sampler, struct span_zeroes *found, double weight,
                          uint64_t thp, uint64_t thp_size);

/* The zeroes of all spans, in bytes. Zero-initialised is empty. */
struct zero_tally {
    double beside_data, asked_beside_data, blank; /* in spans that were searched */
    double unsearched, asked_unsearched;
    double in_doubt; /* for another cause than a blank THP */
};
void zero_tally_add(struct zero_tally *tally, const struct memory_span *span,
                    const struct span_zeroes *found, double bytes_per_unit);

/* Spans that were not searched are taken to be like the others. */
struct waste zero_tally_waste(const struct zero_tally *tally, double scale);
