/* One case measured on one backing, and how it compares with the first backing. */
#pragma once

#include "lib/stats.h"

enum status {
    STATUS_OK,
    STATUS_SKIPPED,
    STATUS_FAILED
};
enum result_unit {
    BYTES_PER_SECOND,
    SECONDS,
    RATIO,
    METRIC /* whatever the program under compare prints */
};
extern const char *const status_names[3];
extern const char *const unit_names[4];

#define MAX_FIGURES 12

/* Named numbers that only some cases have. */
struct figures {
    struct {
        char name[32];
        double value;
    } figure[MAX_FIGURES];
    size_t count;
};

/* What does not apply is empty, NAN or, for a size, 0. */
struct result {
    char benchmark[32], name[128], backing[24];
    uint64_t page_size, size, piece;
    unsigned threads, pairs;
    unsigned run;       /* which of several fresh processes, from 1 */
    unsigned saved_run; /* the same as a file had it, before its documents were joined */
    enum status status;
    char reason[REASON_SIZE]; /* why there is no value, or no speedup */
    char method[64];          /* the vector kernel that was chosen */
    enum result_unit unit;
    struct interval value, speedup;
    double huge_ratio, checksum;
    double cpu_busy; /* the share of its CPU that other work took meanwhile */
    double time;     /* when it was measured, in seconds since 1970 */
    struct figures counters, details;
};

struct results {
    struct result *result;
    size_t count;
};

struct result result_new(const char *benchmark, const char *name, const char *backing);

/* Marks it skipped or failed, with the reason, and drops its value and speedup. */
void result_void(struct result *result, enum status status, const char *format, ...) PRINTF(3, 4);

/* Sets the value from `count` measurements, and the speedup from their pairs in `baseline`, which
 * may be NULL. Pairs are spread over `groups` placements in turn; 0 means each is on its own. */
struct pairs {
    const double *values, *baseline;
    const bool *dropped; /* may be NULL */
    size_t count, groups;
    bool higher_is_better;
    bool by_ranks; /* each pair was in random order and on its own, so stats_signed_ranks holds */
    double risk;   /* of the speedup's interval missing; 0 for the usual 5% */
};
void result_summarise(struct result *result, const struct pairs *pairs);
struct interval pairs_speedup(const struct pairs *pairs);

/* What the interval says, for a sentence: "3 to 4% faster". Empty without an interval. */
struct speedup_words {
    char text[64];
};
struct speedup_words speedup_in_words(struct interval speedup);

/* Whether two results are of the same case, on whatever backing and in whatever run. */
bool result_same_case(const struct result *a, const struct result *b);

/* Whether two results differ at most in their backing, size and piece. */
bool result_same_sweep(const struct result *a, const struct result *b);

/* Whether no result of the same sweep comes before this one, in the array that `first` starts. */
bool result_opens_sweep(const struct result *first, const struct result *result);

/* A value that is not finite is not set. An absent one reads as NAN. */
void figures_set(struct figures *figures, const char *name, double value);
double figures_get(const struct figures *figures, const char *name);

void results_add(struct results *results, const struct result *result);
void results_free(struct results *results);
