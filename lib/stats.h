/* Medians with distribution-free intervals, and the verdict on a ratio. */
#pragma once

#include "lib/base.h"

/* NAN marks what is not known. */
struct interval {
    double estimate, lower, upper;
};
#define NO_INTERVAL ((struct interval){ NAN, NAN, NAN })

/* The fewest values whose extremes enclose their median with 95% confidence. */
#define FEWEST_FOR_INTERVAL 6

/* A smaller difference counts as none: physical placement alone causes as much. */
#define VERDICT_MARGIN 0.03

enum verdict {
    FASTER,
    SLOWER,
    SAME,
    INCONCLUSIVE
};
extern const char *const verdict_names[];

/* Sorts the values, and interpolates between neighbours. NAN for none. */
double stats_quantile(double *values, size_t count, double quantile);

/* The median, between two order statistics that miss the true one with a chance of at most
 * `risk`. With too few values for that, the bounds are NAN. Sorts the values. */
struct interval stats_median(double *values, size_t count, double risk);

/* The same for differences within pairs, which are symmetric about their centre: the estimate of
 * Hodges and Lehmann, with the interval of Wilcoxon's signed ranks. Unlike the median's it uses
 * their sizes, so two stray pairs in ten do not undo the other eight. NAN values are left out. */
struct interval stats_signed_ranks(const double *values, size_t count, double risk);

/* For values taken in turn from several groups, such as placements in memory, that may differ
 * among themselves: the median over the groups' medians. Value i belongs to group i % groups,
 * unless it is NAN. */
struct interval stats_grouped_median(const double *values, size_t count, size_t groups,
                                     double risk);

/* The ratio of b to a for two independent samples of positive values, with a 95% interval:
 * Welch's t on their logarithms. The bounds are NAN unless both have two values or more. */
struct interval stats_ratio(const double *a, size_t a_count, const double *b, size_t b_count);

/* The same for samples that were each taken in one batch, one value right after another. The
 * machine's state, which all values of a batch share, is taken to vary between batches as much as
 * the values do within one, and by at least `drift` (a standard deviation of the logarithm). */
struct interval stats_ratio_of_batches(const double *a, size_t a_count, const double *b,
                                       size_t b_count, double drift);

/* The share of hits among random samples, with Wilson's 95% interval. */
struct interval stats_share(double hits, double samples);

/* Whether it is no wider than the margins on both sides of 1 are together. */
bool stats_is_narrow(struct interval speedup);

/* `speedup` is above 1 for faster. A narrow interval is a verdict wherever it lies. */
enum verdict stats_verdict(struct interval speedup);
