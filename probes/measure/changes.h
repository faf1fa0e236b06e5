/* What changed between two files of results. */
#pragma once

#include "lib/text.h"
#include "probes/measure/saved.h"

#define MAX_CHANGES 5000

enum {
    BEFORE,
    AFTER,
    COMPARED_FILES
};
extern const char *const compared_file_names[COMPARED_FILES];

/* One case on one backing. */
struct change {
    const struct result *what; /* its first result, in either file */
    struct change_runs {
        const struct result *last;     /* NULL if that file lacks it */
        double *values;                /* one for each run that has one */
        const struct result **results; /* that they are from */
        size_t runs, copies;           /* the latter repeat one of the former, and are left out */
        double value;                  /* their geometric mean, or NAN */
    } of[COMPARED_FILES];
    struct interval speedup;  /* above 1 if it is better after; no bounds means no verdict */
    char reason[REASON_SIZE]; /* why there is no estimate */
};

struct changes {
    const struct saved *saved; /* both files */
    struct change *change;
    size_t count;
};

/* Fails if the files cannot be compared. Free the changes either way. */
bool changes_find(struct changes *changes, const struct saved saved[COMPARED_FILES],
                  char error[REASON_SIZE]);
void changes_free(struct changes *changes);

/* "chase random, 256 MiB, 2 threads" */
void describe_case(struct text *text, const struct result *result);
