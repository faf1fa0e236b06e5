#include "daemon/findings/rule.h"

#include <stdarg.h>

#define EASED 0.8

struct view view_open(const struct settings *settings, const struct snapshot *now,
                      const struct history *history, double window)
{
    return (struct view){ settings, now, history,
                          history ? history_span(history, window) : span_since_boot(now) };
}

void view_close(struct view *view)
{
    span_free(&view->recent);
}

const char *why_untraced(const struct settings *settings, const char *failure)
{
    if (*settings->root)
        return "a capture cannot be traced";
    return settings->trace ? failure : "tracing is off";
}

bool reaches(const struct view *view, double value, double threshold)
{
    return value >= threshold * (view->held ? EASED : 1);
}

bool is_below(const struct view *view, double value, double threshold)
{
    return value < threshold / (view->held ? EASED : 1);
}

bool reaches_size(const struct view *view, double bytes, uint64_t setting)
{
    double scale = fmin(1, gauge(view->now, M_MEMORY_TOTAL) / (8.0 * GIB));

    return reaches(view, bytes, (double)setting * scale);
}

bool memory_is_short(const struct view *view)
{
    /* A host that gives most of its RAM to a pool by design is judged on the rest. */
    struct pools pools = read_pools(view->now);
    double rest = gauge(view->now, M_MEMORY_TOTAL) - pools.bytes;

    return is_below(view, memory_available(view->now),
                    fmin((rest + pools.idle_bytes) * view->settings->memory_short,
                         pools.idle_bytes > 0 ? rest / 2 : INFINITY));
}

struct span sustained_span(const struct view *view)
{
    return view->history ? history_totals(view->history, view->settings->sustained) : view->recent;
}

double sustained_rate(const struct view *view, enum series series)
{
    return view->history ? history_lowest_rate(view->history, series, view->settings->sustained)
                         : view->recent.increase[series] / view->recent.seconds;
}

bool too_short(const struct view *view, const struct span *span, double needed,
               struct finding *finding)
{
    if (!(span->seconds < 0.9 * needed))
        return false;
    cannot_judge(finding, "needs %s of %s", show_seconds(needed).text,
                 view->history ? "watching" : "uptime");
    return true;
}

bool is_negligible(const struct view *view, double events)
{
    return !reaches(view, 10 * events / view->recent.seconds, view->settings->stall_rate) &&
           !isnan(view->recent.seconds);
}

const struct tally *top_task(const struct span *span, enum amount amount)
{
    const struct tally *top = NULL;

    for (size_t i = 0; i < span->tasks.count; i++) {
        const struct tally *task = &span->tasks.tally[i];

        if (!streq(task->name, "khugepaged") &&
            task->amount[amount] > (top ? top->amount[amount] : 0))
            top = task;
    }
    /* The tasks without a series may hide a heavier one. */
    return top && *top->name ? top : NULL;
}

struct word during(const struct view *view, const struct span *span)
{
    struct word word = { "since boot" };
    double seconds = span->seconds < 2 ? round(span->seconds * 10) / 10 : round(span->seconds);

    if (view->history)
        FORMAT(word.text, "in the last %.20s", show_seconds(seconds).text);
    return word;
}

struct word show_percent(double share)
{
    struct word word;

    FORMAT(word.text, share >= 0.0005 && share < 0.0995 ? "%.1f%%" : "%.0f%%", 100 * share);
    return word;
}

struct word show_number(double value)
{
    struct word word;

    FORMAT(word.text, fabs(value) >= 100 ? "%.0f" : "%.3g", value);
    return word;
}

static char *PRINTF(1, 0) clean_list(const char *format, va_list arguments)
{
    CLEANUP(free_pointer) char *raw = NULL;
    struct text clean = { 0 };

    if (vasprintf(&raw, format, arguments) < 0)
        raw = NULL;
    text_clean(&clean, check_alloc(raw));
    return clean.data;
}

char *clean_format(const char *format, ...)
{
    va_list arguments;
    char *string;

    va_start(arguments, format);
    string = clean_list(format, arguments);
    va_end(arguments);
    return string;
}

void finding_set(struct finding *finding, enum severity severity, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    finding->severity = severity;
    finding->summary = clean_list(format, arguments);
    va_end(arguments);
}

void cannot_judge(struct finding *finding, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    finding->reason = clean_list(format, arguments);
    va_end(arguments);
}

void evidence(struct finding *finding, const char *name, double value)
{
    figures_set(&finding->evidence, name,
                fabs(value) >= 1e4 ? round(value) : round(value * 1e4) / 1e4);
}

void name_victim(struct finding *finding, const char *process, const char *cgroup)
{
    if (process && *process)
        finding->process = clean_format("%s", process);
    if (cgroup && *cgroup)
        finding->cgroup = clean_format("%s", cgroup);
}
