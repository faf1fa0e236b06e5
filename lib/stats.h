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

/* For values taken in turn from several groups, such as placements in memory, that may differ
 * among themselves: the median over the groups' medians. Value i belongs to group i % groups,
 * unless it is NAN. */
struct interval stats_grouped_median(const double *values, size_t count, size_t groups,
                                     double risk);

/* The ratio of b to a for two independent samples of positive values, with a 95% interval:
 * Welch's t on their logarithms. The bounds are NAN unless both have two values or more. */
struct interval stats_ratio(const double *a, size_t a_count, const double *b, size_t b_count);

/* The share of hits among random samples, with Wilson's 95% interval. */
struct interval stats_share(double hits, double samples);

/* `speedup` is above 1 for faster. */
enum verdict stats_verdict(struct interval speedup);
