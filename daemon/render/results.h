/* Results of bench, compare and diff, as the commands print them. */
#pragma once

#include "probes/measure/changes.h"

/* "12.3 GB/s", "85.1 ns", "0.50"; empty for NAN. */
struct word show_value(enum result_unit unit, double value);

/* "1.36x (1.31 to 1.40)"; empty without an estimate. */
struct word show_speedup(struct interval speedup);

/* "thp", or with the pool's page size, "hugetlb 2 MiB". */
struct word show_backing(const struct result *result);

static inline struct word show_if(bool wanted, struct word word)
{
    return wanted ? word : (struct word){ "" };
}

/* A table for each experiment, with the reasons for what was skipped below it. */
void results_table(struct text *text, const struct results *results, bool colour);

/* A whole SVG file: curves for a sweep, else each speedup with its interval. */
void results_plot(struct text *text, const struct results *results);

/* What compare ran. */
struct compared_program {
    const char *const *command;     /* ends with NULL */
    const char *const *environment; /* the same, or NULL */
    const char *metric;             /* empty for wall time */
    bool higher_is_better;
    const char *server; /* empty if there is none */
    const char *name;   /* of its largest process; empty if none was seen */
};

/* The shape of bench, with "program" added. Takes over `host`. */
cJSON *comparison_json(const struct compared_program *program, const struct results *results,
                       cJSON *host);
void comparison_table(struct text *text, const struct compared_program *program,
                      const struct results *results, bool colour);

/* The text is ASCII of at most 72 columns, whatever the files hold. */
void changes_text(struct text *text, const struct changes *changes);
cJSON *changes_json(const struct changes *changes);

/* An array of {"key", "before", "after"}. */
cJSON *changed_settings_json(const struct saved *saved);

static inline bool change_has_verdict(const struct change *change)
{
    return isfinite(change->speedup.lower);
}
#define TOO_FEW_RUNS                                                                               \
    "no verdict with only one run in a file: separate runs differ more than the pairs within "     \
    "one, so record several, as with --repeat 5"
