#include "lib/stats.h"

const char *const verdict_names[] = { "faster", "slower", "same", "inconclusive" };

static int compare_doubles(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;

    return (x > y) - (x < y);
}

double stats_quantile(double *values, size_t count, double quantile)
{
    double position;
    size_t below;

    if (!count)
        return NAN;
    qsort(values, count, sizeof *values, compare_doubles);
    position = quantile * (double)(count - 1);
    below = (size_t)position;
    if (below + 1 >= count)
        return values[count - 1];
    return values[below] + (values[below + 1] - values[below]) * (position - (double)below);
}

struct interval stats_median(double *values, size_t count, double risk)
{
    struct interval interval = { stats_quantile(values, count, 0.5), NAN, NAN };
    double n = (double)count, tail = 0;

    /* The number of values below the true median is binomial. Move in while its tails allow. */
    for (size_t rank = 0; rank < count / 2; rank++) {
        double k = (double)rank;

        tail += exp(lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1) - n * M_LN2);
        if (2 * tail > risk)
            break;
        interval.lower = values[rank];
        interval.upper = values[count - 1 - rank];
    }
    return interval;
}

#define MOST_EXACT 60
#define MOST_RANKED 1000

/* The largest rank sum that n random signs stay at or below with a chance of at most `tail`; or -1.
 */
static long critical_rank_sum(size_t n, double tail)
{
    double chance[MOST_EXACT * (MOST_EXACT + 1) / 2 + 1] = { 1 }, total = (double)(n * (n + 1)) / 2;
    double spread = sqrt(total * (double)(2 * n + 1) / 12), below = 0;
    long sum = -1;

    if (n > MOST_EXACT) {
        while (erfc((total / 2 - (double)sum - 1.5) / spread / M_SQRT2) / 2 <= tail)
            sum++;
        return sum;
    }
    for (size_t rank = 1; rank <= n; rank++)
        for (size_t at = rank * (rank + 1) / 2 + 1; at--;)
            chance[at] = (chance[at] + (at >= rank ? chance[at - rank] : 0)) / 2;
    while ((below += chance[sum + 1]) <= tail)
        sum++;
    return sum;
}

struct interval stats_signed_ranks(const double *values, size_t count, double risk)
{
    CLEANUP(free_pointer) double *known = check_alloc(calloc(count + 1, sizeof *known));
    CLEANUP(free_pointer) double *means = NULL;
    struct interval interval = NO_INTERVAL;
    size_t n = 0, total = 0;
    long critical;

    for (size_t i = 0; i < count; i++)
        if (!isnan(values[i]))
            known[n++] = values[i];
    if (!n || n > MOST_RANKED)
        return stats_median(known, n, risk);
    means = check_alloc(calloc(n * (n + 1) / 2, sizeof *means));
    for (size_t i = 0; i < n; i++)
        for (size_t j = i; j < n; j++)
            means[total++] = (known[i] + known[j]) / 2;
    interval.estimate = stats_quantile(means, total, 0.5);
    critical = critical_rank_sum(n, risk / 2);
    if (critical >= 0) {
        interval.lower = means[critical];
        interval.upper = means[total - 1 - (size_t)critical];
    }
    return interval;
}

struct interval stats_grouped_median(const double *values, size_t count, size_t groups, double risk)
{
    CLEANUP(free_pointer) double *medians = check_alloc(calloc(2 * count + 1, sizeof *medians));
    double *members = medians + count;
    size_t filled = 0;

    groups = MIN(groups, count);
    for (size_t group = 0; group < groups; group++) {
        size_t size = 0;

        for (size_t i = group; i < count; i += groups)
            if (!isnan(values[i]))
                members[size++] = values[i];
        if (size)
            medians[filled++] = stats_quantile(members, size, 0.5);
    }
    return stats_median(medians, filled, risk);
}

/* The mean of the logarithms, and the square of its standard error. */
static double log_mean(const double *values, size_t count, double *squared_error)
{
    double n = (double)count, mean = 0, squares = 0;

    for (size_t i = 0; i < count; i++)
        mean += log(values[i]) / n;
    for (size_t i = 0; i < count; i++)
        squares += pow(log(values[i]) - mean, 2);
    *squared_error = count > 1 ? squares / (n - 1) / n : NAN;
    return mean;
}

/* The 97.5th percentile of Student's t, for the whole degrees of freedom at or below `freedom`. */
static double student_t(double freedom)
{
    static const double few[] = { 12.706, 4.303, 3.182, 2.776, 2.571 };
    double whole = floor(fmax(freedom + 1e-9, 1));

    return whole <= 5 ? few[(int)whole - 1] : 1.96 + 2.373 / whole + 3.3 / (whole * whole);
}

struct interval stats_ratio(const double *a, size_t a_count, const double *b, size_t b_count)
{
    double a_error, b_error, half_width;
    double shift = log_mean(b, b_count, &b_error) - log_mean(a, a_count, &a_error);

    half_width = sqrt(a_error + b_error);
    if (half_width > 0)
        half_width *=
            student_t(pow(a_error + b_error, 2) / (a_error * a_error / (double)(a_count - 1) +
                                                   b_error * b_error / (double)(b_count - 1)));
    return (struct interval){ exp(shift), exp(shift - half_width), exp(shift + half_width) };
}

struct interval stats_ratio_of_batches(const double *a, size_t a_count, const double *b,
                                       size_t b_count, double drift)
{
    struct interval ratio = stats_ratio(a, a_count, b, b_count);
    double a_error, b_error, half_width;

    log_mean(a, a_count, &a_error);
    log_mean(b, b_count, &b_error);
    drift = fmax(drift * drift, (a_error * (double)a_count + b_error * (double)b_count) / 2);
    half_width = hypot(log(ratio.upper / ratio.estimate), 1.96 * sqrt(2 * drift));
    return (struct interval){ ratio.estimate, ratio.estimate / exp(half_width),
                              ratio.estimate * exp(half_width) };
}

struct interval stats_share(double hits, double samples)
{
    const double z = 1.96, share = hits / samples, total = samples + z * z;
    double centre = (hits + z * z / 2) / total;
    double reach = z * sqrt(hits * (1 - share) + z * z / 4) / total;

    if (!(samples > 0))
        return NO_INTERVAL;
    return (struct interval){ share, fmax(0, fmin(share, centre - reach)),
                              fmin(1, fmax(share, centre + reach)) };
}

bool stats_is_narrow(struct interval speedup)
{
    return speedup.upper / speedup.lower <= (1 + VERDICT_MARGIN) / (1 - VERDICT_MARGIN);
}

enum verdict stats_verdict(struct interval speedup)
{
    if (speedup.lower > 1 + VERDICT_MARGIN)
        return FASTER;
    if (speedup.upper < 1 - VERDICT_MARGIN)
        return SLOWER;
    if (!stats_is_narrow(speedup))
        return INCONCLUSIVE;
    if (speedup.lower > 1 && speedup.estimate >= 1 + VERDICT_MARGIN)
        return FASTER;
    return speedup.upper < 1 && speedup.estimate <= 1 - VERDICT_MARGIN ? SLOWER : SAME;
}
