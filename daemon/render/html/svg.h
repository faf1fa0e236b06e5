/* Charts, for a file or a page. They take their colours from svg_style, in light and dark. */
#pragma once

#include "lib/text.h"
#include "probes/measure/result.h"

#define SVG_WIDTH 360
#define MAX_CURVES 8

extern const char svg_style[];

/* Appends someone else's text to HTML or SVG. */
void text_markup(struct text *text, const char *foreign);

struct curve {
    char name[48];
    const double *y;             /* a value for each x; NAN leaves a gap */
    const double *lower, *upper; /* may be NULL */
    char note[48];               /* follows the name in the legend */
};

struct chart {
    const char *title;
    const double *x;         /* rising */
    const bool *follows_gap; /* for each x: no line leads to it; may be NULL */
    size_t count;
    struct curve curve[MAX_CURVES];
    size_t curves;
    bool bars; /* side by side at even steps, rather than lines */
    bool log_x;
    bool log_y;      /* for bars of counts */
    bool around_one; /* of ratios: the axis need not start at 0, and marks 1 */
    double x_step;   /* between labels; 0 for some of the given x */
    double y_unit;   /* labels are round multiples of it; 0 for 1 */
    struct word (*show_x)(double x), (*show_y)(double y);

    /* If set, each x stands for the x_width that follow it, and pointing there shows its values
     * under this heading. */
    struct word (*show_spot)(double x, double x_width);
    double x_width;
};

/* Both append one <svg> element, placed `top` down in its parent, and return its height. */
int svg_chart(struct text *text, int top, const struct chart *chart);

/* Each speedup with its interval. Appends nothing if there is none. */
int svg_speedups(struct text *text, int top, const struct results *results);
