/* The file that --plot writes. */
#include "daemon/render/results.h"
#include "daemon/render/html/svg.h"

#define MAX_POINTS 64

/* One case over all its sizes or pieces. */
struct sweep_plot {
    double x[MAX_POINTS];
    double value[MAX_CURVES][MAX_POINTS];
    double speedup[MAX_CURVES][3][MAX_POINTS];
    struct chart values, speedups;
};

static struct word show_rate(double value)
{
    return show_value(BYTES_PER_SECOND, value);
}

/* The results of one point follow each other, in the order of the backings. */
static void gather(struct sweep_plot *sweep, const struct result *first, const struct result *end)
{
    size_t points = 0, curve = 0;

    for (const struct result *at = first; at < end; at++) {
        double x = (double)(at->piece ?: at->size);

        if (!result_same_sweep(at, first))
            continue;
        if (!points || x != sweep->x[points - 1]) {
            if (points == MAX_POINTS)
                break;
            sweep->x[points++] = x;
            curve = 0;
        }
        if (curve == MAX_CURVES)
            continue;
        sweep->value[curve][points - 1] = at->value.estimate;
        sweep->speedup[curve][0][points - 1] = at->speedup.estimate;
        sweep->speedup[curve][1][points - 1] = at->speedup.lower;
        sweep->speedup[curve][2][points - 1] = at->speedup.upper;
        sweep->values.curve[curve] = (struct curve){ .y = sweep->value[curve] };
        FORMAT(sweep->values.curve[curve].name, "%s", at->backing);
        sweep->values.curves = MAX(sweep->values.curves, curve + 1);
        curve++;
    }
    sweep->values.count = points;
}

static int draw_sweep(struct text *text, int top, const struct result *first,
                      const struct result *end)
{
    CLEANUP(free_pointer) struct sweep_plot *sweep = check_alloc(malloc(sizeof *sweep));
    char title[200];
    int height;

    memset(sweep, 0xff, sizeof *sweep); /* every value NAN */
    FORMAT(title, "%s %s, by %s", first->benchmark, first->name, first->piece ? "piece" : "size");
    sweep->values = (struct chart){ .title = title,
                                    .x = sweep->x,
                                    .log_x = true,
                                    .show_x = show_bytes,
                                    .show_y = first->unit == SECONDS ? show_seconds
                                              : first->unit == RATIO ? show_real
                                                                     : show_rate };
    gather(sweep, first, end);
    if (sweep->values.count < 2)
        return 0;
    height = svg_chart(text, top, &sweep->values);
    if (first->unit == RATIO || sweep->values.curves < 2)
        return height;
    sweep->speedups = sweep->values;
    sweep->speedups.title = "Speedup, with 95% intervals";
    sweep->speedups.around_one = true;
    sweep->speedups.show_y = show_real;
    for (size_t curve = 0; curve < sweep->speedups.curves; curve++) {
        sweep->speedups.curve[curve].y = sweep->speedup[curve][0];
        sweep->speedups.curve[curve].lower = sweep->speedup[curve][1];
        sweep->speedups.curve[curve].upper = sweep->speedup[curve][2];
    }
    return height + svg_chart(text, top + height, &sweep->speedups);
}

void results_plot(struct text *text, const struct results *results)
{
    CLEANUP(text_free) struct text body = { 0 };
    const struct result *end = results->result + results->count;
    int height = 0;

    for (const struct result *at = results->result; at < end; at++)
        if (at->run <= 1 && result_opens_sweep(results->result, at))
            height += draw_sweep(&body, height, at, end);
    height = height ?: svg_speedups(&body, 0, results);
    if (!height) {
        text_put(&body, "<text x='4' y='15'>No speedup was measured.</text>");
        height = 24;
    }
    text_printf(
        text,
        "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d'>"
        "<style>%s</style><rect class='paper' width='100%%' height='100%%'/>\n%s</svg>\n",
        2 * SVG_WIDTH, 2 * height, SVG_WIDTH, height, svg_style, body.data);
}
