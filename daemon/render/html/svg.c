#include "daemon/render/html/svg.h"

#include "daemon/render/results.h"

#define LEFT 74
#define RIGHT (SVG_WIDTH - 12)
#define PLOT_HEIGHT 105
#define LINE_HEIGHT 17
#define SPEEDUP_HEIGHT 30
#define LETTER_WIDTH                                                                               \
    8.2 /* about that of the largest letters, which page.css gives a small phone                   \
         */

const char svg_style[] =
    ":root{--ink:#1c2128;--soft:#59636e;--rule:#d8dee4;--paper:#fff;--good:#1a7f37;--bad:#cf222e}"
    "@media(prefers-color-scheme:dark){:root{--ink:#e6edf3;--soft:#9ba5b0;--rule:#353c45;"
    "--paper:#12161c;--good:#4ac26b;--bad:#ff7b72}}"
    "text{font:12.3px system-ui,sans-serif;fill:var(--soft)}"
    ".title{font-size:13px;font-weight:600;fill:var(--ink)}.paper{fill:var(--paper)}"
    ".end{text-anchor:end}.middle{text-anchor:middle}"
    ".grid{stroke:var(--rule)}.one{stroke:var(--soft);stroke-dasharray:3 3}"
    ".line{fill:none;stroke:currentColor;stroke-width:1.8;stroke-linecap:round;"
    "stroke-linejoin:round}.mark{fill:currentColor}.band{fill:currentColor;opacity:.2}"
    ".spot{fill:var(--ink);opacity:0}.spot:hover{opacity:.2}"
    ".c0{color:#3987d6}.c1{color:#e0832b}.c2{color:#2fa383}.c3{color:#c566b0}.c4{color:#a89a2c}"
    ".c5{color:#7d7ae8}.c6{color:#d65f5f}.c7{color:#8b949e}"
    ".faster{color:var(--good)}.slower{color:var(--bad)}.same,.inconclusive{color:var(--soft)}";

void text_markup(struct text *text, const char *foreign)
{
    CLEANUP(free_pointer) char *clean = clean_dup(foreign);

    for (const char *at = clean; *at; at++) {
        if (strchr("<>&\"'", *at))
            text_printf(text, "&#%d;", *at);
        else
            text_add(text, at, 1);
    }
}

static void add_label(struct text *text, const char *class, double x, double y, const char *label)
{
    text_printf(text, "<text class='%s' x='%.0f' y='%.0f'>", class, x, y);
    text_markup(text, label);
    text_put(text, "</text>");
}

static void add_rule(struct text *text, const char *class, double x, double y, double across,
                     double down)
{
    text_printf(text, "<path class='%s' d='M%.1f %.1fl%.1f %.1f'/>", class, x, y, across, down);
}

static int add_svg(struct text *text, int top, int height, const char *title,
                   const struct text *body)
{
    text_printf(text,
                "<svg y='%d' width='%d' height='%d' viewBox='0 0 %d %d' role='img' aria-label='",
                top, SVG_WIDTH, height, SVG_WIDTH, height);
    text_markup(text, title);
    text_put(text, "'>");
    add_label(text, "title", 4, 15, title);
    text_printf(text, "%s</svg>\n", text_string(body));
    return height;
}

/* Maps values between `least` and `most` to pixels between `from` and `to`. */
struct axis {
    double least, most, from, to;
    bool log;
};

static double to_pixel(const struct axis *axis, double value)
{
    double share = axis->log
                       ? log(fmax(value, axis->least) / axis->least) / log(axis->most / axis->least)
                       : (value - axis->least) / (axis->most - axis->least);

    return axis->from + (axis->to - axis->from) * (isfinite(share) ? fmin(1, fmax(0, share)) : 0.5);
}

static double round_step(double range)
{
    double power = pow(10, floor(log10(range / 4))), digit = range / 4 / power;

    return power * (digit > 5 ? 10 : digit > 2 ? 5 : digit > 1 ? 2 : 1);
}

static struct axis draw_y_axis(struct text *body, const struct chart *chart, double top)
{
    struct axis axis = { chart->around_one, chart->around_one, top + PLOT_HEIGHT, top,
                         chart->log_y };
    double unit = chart->y_unit > 0 ? chart->y_unit : 1, step;

    for (const struct curve *curve = chart->curve; curve < chart->curve + chart->curves; curve++) {
        for (size_t i = 0; i < chart->count; i++) {
            axis.least = fmin(axis.least, curve->y[i]);
            axis.most = fmax(axis.most, curve->y[i]);
        }
    }
    if (axis.most <= axis.least)
        axis.most = axis.least + unit;
    step = chart->log_y ? ceil(log10(fmax(axis.most, 10)) / 4)
                        : unit * round_step((axis.most - axis.least) / unit);
    axis.least = chart->log_y ? 0.5 : floor(axis.least / step) * step;
    axis.most = chart->log_y ? fmax(axis.most, 10) : ceil(axis.most / step) * step;
    for (int i = 0; i < 10; i++) {
        double value = chart->log_y ? pow(10, i * step) : axis.least + i * step;

        if (value > axis.most * 1.0001)
            break;
        add_rule(body, "grid", LEFT, to_pixel(&axis, value), RIGHT - LEFT, 0);
        add_label(body, "end", LEFT - 6, to_pixel(&axis, value) + 4,
                  value == 0 ? "0" : chart->show_y(value).text);
    }
    if (chart->around_one)
        add_rule(body, "one", LEFT, to_pixel(&axis, 1), RIGHT - LEFT, 0);
    return axis;
}

static double x_of(const struct chart *chart, const struct axis *axis, size_t i)
{
    return chart->bars ? LEFT + (RIGHT - LEFT) * ((double)i + 0.5) / (double)chart->count
                       : to_pixel(axis, chart->x[i] + chart->x_width / 2);
}

static void add_x_label(struct text *body, double x, double y, const char *label)
{
    add_label(body, "middle", fmin(x, SVG_WIDTH - LETTER_WIDTH * (double)strlen(label) / 2), y,
              label);
}

static void draw_x_labels(struct text *body, const struct chart *chart, const struct axis *axis,
                          double y)
{
    double free_from = 0;

    for (int i = 0; chart->x_step > 0; i++) {
        double value = (ceil(axis->least / chart->x_step) + i) * chart->x_step;

        if (value > axis->most)
            return;
        add_rule(body, "grid", to_pixel(axis, value), y - LINE_HEIGHT + 4, 0, -4 - PLOT_HEIGHT);
        add_x_label(body, to_pixel(axis, value), y, chart->show_x(value).text);
    }
    for (size_t i = 0; i < chart->count; i++) {
        struct word label = chart->show_x(chart->x[i]);
        double half = LETTER_WIDTH * (double)strlen(label.text) / 2, x = x_of(chart, axis, i);

        if (fmin(x, SVG_WIDTH - half) - half < free_from)
            continue;
        add_x_label(body, x, y, label.text);
        free_from = x + half + 10;
    }
}

static bool is_joined(const struct chart *chart, const struct curve *curve, size_t i)
{
    return i > 0 && i < chart->count && !isnan(curve->y[i - 1] + curve->y[i]) &&
           !(chart->follows_gap && chart->follows_gap[i]);
}

static void draw_line(struct text *body, const struct chart *chart, const struct curve *curve,
                      const struct axis *x, const struct axis *y)
{
    for (size_t i = 1; curve->lower && i < chart->count; i++)
        if (!isnan(curve->lower[i - 1]) && !isnan(curve->lower[i]))
            text_printf(body, "<path class='band' d='M%.1f %.1fV%.1fL%.1f %.1fV%.1fz'/>",
                        x_of(chart, x, i - 1), to_pixel(y, curve->lower[i - 1]),
                        to_pixel(y, curve->upper[i - 1]), x_of(chart, x, i),
                        to_pixel(y, curve->upper[i]), to_pixel(y, curve->lower[i]));
    text_put(body, "<path class='line' d='");
    for (size_t i = 0; i < chart->count; i++) {
        bool starts = !is_joined(chart, curve, i);

        /* A short dash shows a lone point. */
        if (!isnan(curve->y[i]))
            text_printf(body, "%c%.1f %.1f%s", starts ? 'M' : 'L', x_of(chart, x, i),
                        to_pixel(y, curve->y[i]),
                        starts && !is_joined(chart, curve, i + 1) ? "m-2 0h4" : "");
    }
    text_put(body, "'/>");
}

static void draw_bars(struct text *body, const struct chart *chart, size_t number,
                      const struct axis *x, const struct axis *y)
{
    double width = 0.8 * (RIGHT - LEFT) / (double)(chart->count * chart->curves);
    const double *values = chart->curve[number].y;

    for (size_t i = 0; i < chart->count; i++)
        if (values[i] > 0)
            text_printf(body, "<rect class='mark' x='%.1f' y='%.1f' width='%.1f' height='%.1f'/>",
                        x_of(chart, x, i) + width * ((double)number - (double)chart->curves / 2),
                        to_pixel(y, values[i]), width, y->from - to_pixel(y, values[i]));
}

/* A clear column over each x that has a value. */
static void draw_spots(struct text *body, const struct chart *chart, const struct axis *x,
                       const struct axis *y)
{
    double width = (RIGHT - LEFT) / (double)chart->count;

    for (size_t i = 0; i < chart->count; i++) {
        CLEANUP(text_free) struct text values = { 0 };

        for (const struct curve *at = chart->curve; at < chart->curve + chart->curves; at++) {
            if (isnan(at->y[i]))
                continue;
            text_put(&values, "\n");
            text_markup(&values, at->name);
            text_printf(&values, ": %s", chart->show_y(at->y[i]).text);
        }
        if (values.length)
            text_printf(
                body, "<path class='spot' d='M%.1f %.0fh%.2fv%dh-%.2fz'><title>%s%s</title></path>",
                x_of(chart, x, i) - width / 2, y->to, width, PLOT_HEIGHT, width,
                chart->show_spot(chart->x[i], chart->x_width).text, values.data);
    }
}

/* Returns where the plot starts. */
static double draw_legend(struct text *body, const struct chart *chart)
{
    double x = 4, y = 2 * LINE_HEIGHT + 1;

    for (size_t i = 0; i < chart->curves; i++) {
        char label[2 * sizeof chart->curve[i].name];
        double width;

        FORMAT(label, "%s%s", chart->curve[i].name, chart->curve[i].note);
        width = 20 + LETTER_WIDTH * (double)strlen(label);
        if (i && x + width > SVG_WIDTH) {
            x = 4;
            y += LINE_HEIGHT;
        }
        text_printf(body, "<circle class='mark c%zu' cx='%.0f' cy='%.0f' r='4'/>", i, x + 4, y - 4);
        add_label(body, "", x + 12, y, label);
        x += width;
    }
    return y + LINE_HEIGHT;
}

int svg_chart(struct text *text, int top, const struct chart *chart)
{
    CLEANUP(text_free) struct text body = { 0 };
    struct axis x = { chart->x[0], chart->x[chart->count - 1] + chart->x_width, LEFT, RIGHT,
                      chart->log_x };
    struct axis y = draw_y_axis(&body, chart, draw_legend(&body, chart));

    draw_x_labels(&body, chart, &x, y.from + LINE_HEIGHT);
    for (size_t i = 0; i < chart->curves; i++) {
        text_printf(&body, "<g class='c%zu'>", i);
        if (chart->bars)
            draw_bars(&body, chart, i, &x, &y);
        else
            draw_line(&body, chart, &chart->curve[i], &x, &y);
        text_put(&body, "</g>");
    }
    if (chart->show_spot)
        draw_spots(&body, chart, &x, &y);
    return add_svg(text, top, (int)y.from + 2 * LINE_HEIGHT, chart->title, &body);
}

/* The name and the figure on one line, and the interval below them. */
static void draw_speedup(struct text *body, const struct result *result, const struct axis *axis,
                         double y, bool names_backing)
{
    struct interval speedup = result->speedup;
    char label[200], cut[36];

    if (streq(result->benchmark, "compare"))
        FORMAT(label, "%s", result->name);
    else
        FORMAT(label, "%s %s", result->benchmark, result->name);
    clean_copy(cut, sizeof cut - (names_backing ? MIN(strlen(result->backing) + 2, 14) : 0), label);
    FORMAT(label, "%s%s%s", cut, names_backing ? ", " : "", names_backing ? result->backing : "");
    add_label(body, "", 4, y - 9, label);
    text_printf(body, "<g class='%s'><title>", verdict_names[stats_verdict(speedup)]);
    text_markup(body, result->name);
    text_printf(body, ": %s</title>", show_speedup(speedup).text);
    if (!isnan(speedup.lower))
        add_rule(body, "line", to_pixel(axis, speedup.lower), y,
                 to_pixel(axis, speedup.upper) - to_pixel(axis, speedup.lower), 0);
    text_printf(body, "<circle class='mark' cx='%.1f' cy='%.0f' r='3'/></g>",
                to_pixel(axis, speedup.estimate), y);
    FORMAT(label, "%.2fx", speedup.estimate);
    add_label(body, "end", SVG_WIDTH - 4, y - 9, label);
}

int svg_speedups(struct text *text, int top, const struct results *results)
{
    static const double ticks[] = {
        0.1, 0.2, 0.5, 0.8, 0.9, 1, 1.1, 1.25, 1.5, 2, 3, 5, 10, 20, 50
    };
    CLEANUP(text_free) struct text body = { 0 };
    struct axis axis = { 0.88, 1.12, 16, SVG_WIDTH - 20, true };
    const struct result *first = NULL;
    bool names_backing = false;
    double y = 2 * LINE_HEIGHT + 10, bottom = y - SPEEDUP_HEIGHT, free_from = 0;

    for (size_t i = 0; i < results->count; i++) {
        const struct result *result = &results->result[i];

        if (!(result->speedup.estimate > 0))
            continue;
        first = first ?: result;
        names_backing |= !streq(first->backing, result->backing);
        axis.least = fmin(axis.least, fmin(result->speedup.estimate, result->speedup.lower));
        axis.most = fmax(axis.most, fmax(result->speedup.estimate, result->speedup.upper));
        bottom += SPEEDUP_HEIGHT;
    }
    if (!first)
        return 0;
    for (size_t i = 0; i < LENGTH(ticks); i++) {
        double x = to_pixel(&axis, ticks[i]);
        bool crowded = x < free_from || fabs(x - to_pixel(&axis, 1)) < 38;

        if (ticks[i] < axis.least || ticks[i] > axis.most || (ticks[i] != 1 && crowded))
            continue;
        for (int below = 0; y + below <= bottom; below += SPEEDUP_HEIGHT)
            add_rule(&body, ticks[i] == 1 ? "one" : "grid", x, y + below - 5, 0, 10);
        add_label(&body, "middle", x, bottom + LINE_HEIGHT + 3, show_real(ticks[i]).text);
        free_from = x + 38;
    }
    for (size_t i = 0; i < results->count; i++) {
        if (results->result[i].speedup.estimate > 0) {
            draw_speedup(&body, &results->result[i], &axis, y, names_backing);
            y += SPEEDUP_HEIGHT;
        }
    }
    return add_svg(text, top, (int)bottom + 2 * LINE_HEIGHT, "Speedup, with 95% intervals", &body);
}
