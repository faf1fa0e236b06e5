#include "daemon/findings/rule.h"

#include "lib/log.h"

#define EASED 0.8

struct rule_input rule_input_new(const struct settings *settings, const struct facts *facts,
                                 const struct window *window, double seconds)
{
    return (struct rule_input){ settings, facts, window,
                                window ? window_sum(window, seconds) : delta_since_boot(facts) };
}

void rule_input_free(struct rule_input *input)
{
    delta_free(&input->recent);
}

const char *why_untraced(const struct settings *settings, const char *failure)
{
    if (*settings->root)
        return "a capture cannot be traced";
    return settings->trace ? failure : "tracing is off";
}

void log_rule(const struct finding *finding, const char *format, ...)
{
    char message[REASON_SIZE];

    if (!streq(log_level(), "debug"))
        return;
    FORMAT_ARGUMENTS(message, sizeof message, format);
    log_message(LOG_DEBUG, "rule %s%s: %s", finding->id, subject_phrase(&finding->subject).text,
                message);
}

static void log_comparison(const struct finding *finding, const char *what, double value,
                           double threshold)
{
    if (isnan(value))
        log_rule(finding, "%s: unknown", what);
    else
        log_rule(finding, "%s: %.4g, %s the threshold of %.4g", what, value,
                 value < threshold ? "below" : "not below", threshold);
}

bool reaches(const struct finding *finding, const char *what, double value, double threshold)
{
    threshold *= finding->held ? EASED : 1;
    log_comparison(finding, what, value, threshold);
    return value >= threshold;
}

bool is_below(const struct finding *finding, const char *what, double value, double threshold)
{
    threshold /= finding->held ? EASED : 1;
    log_comparison(finding, what, value, threshold);
    return value < threshold;
}

double scaled_size(const struct rule_input *input, uint64_t setting)
{
    return (double)setting * fmin(1, input->facts->memory.total / (8.0 * GIB));
}

double noticed_size(const struct rule_input *input, double least)
{
    return least * fmax(1, input->facts->memory.total / (16.0 * GIB));
}

bool memory_is_short(const struct rule_input *input, const struct finding *finding)
{
    /* A host that gives most of its RAM to a pool by design is judged on the rest. */
    struct pool_usage pools = facts_pool_usage(input->facts);
    double rest = input->facts->memory.total - pools.bytes;

    return is_below(finding, "bytes available", facts_available_memory(input->facts),
                    fmin((rest + pools.idle_bytes) * input->settings->memory_short,
                         pools.idle_bytes > 0 ? rest / 2 : INFINITY));
}

struct delta sustained_sum(const struct rule_input *input)
{
    return input->window ? window_sum_host(input->window, input->settings->sustained)
                         : input->recent;
}

double sustained_rate(const struct rule_input *input, enum host_counter counter)
{
    return input->window ? window_lowest_rate(input->window, counter, input->settings->sustained)
                         : input->recent.increase[counter] / input->recent.seconds;
}

bool too_short(const struct rule_input *input, const struct delta *delta, double needed)
{
    if (!(delta->seconds < 0.9 * needed))
        return false;
    cannot_judge(input, "needs %s of %s", show_seconds(needed).text,
                 input->window ? "watching" : "uptime");
    return true;
}

bool is_negligible(const struct rule_input *input, const struct finding *finding, double stalls)
{
    return !isnan(input->recent.seconds) &&
           !reaches(finding, "average stalls a second", stalls / input->recent.seconds,
                    input->settings->stall_rate / 10);
}

const struct task_delta *top_task(const struct task_delta *tasks, size_t count,
                                  enum task_counter counter)
{
    const struct task_delta *top = NULL;

    for (size_t i = 0; i < count; i++)
        if (!is_background_thread(tasks[i].comm, tasks[i].cgroup) &&
            tasks[i].increase[counter] > (top ? top->increase[counter] : 0))
            top = &tasks[i];
    /* The tasks without a series may hide a heavier one. */
    return top && *top->comm ? top : NULL;
}

const char *main_holder(const struct facts *facts, size_t offset, double whole)
{
    const char *holder = NULL;

    for (size_t i = 0; i < facts->cgroups.count; i++) {
        const struct cgroup *cgroup = &facts->cgroups.cgroup[i];
        double bytes = *(const double *)((const char *)cgroup + offset);

        /* Cgroups are read less often, so one with far more than the whole is out of date. */
        if (fabs(bytes / whole - 1) < 0.5 && strlen(cgroup->path) > strlen(holder ?: "/"))
            holder = cgroup->path;
    }
    return holder;
}

struct word during(const struct rule_input *input, const struct delta *delta)
{
    struct word word = { "since boot" };
    double seconds = delta->seconds < 2 ? round(delta->seconds * 10) / 10 : round(delta->seconds);

    if (input->window && !(seconds > 0))
        FORMAT(word.text, "in a first reading");
    else if (input->window)
        FORMAT(word.text, "in the last %.20s", show_seconds(seconds).text);
    return word;
}

void finding_set(struct finding *finding, enum severity severity, const char *format, ...)
{
    char summary[3 * CGROUP_PATH_SIZE + REASON_SIZE];

    assert(severity && !finding->summary);
    FORMAT_ARGUMENTS(summary, sizeof summary, format);
    finding->severity = severity;
    finding->summary = clean_dup(summary);
}

void finding_append(struct finding *finding, const char *sentence)
{
    struct text summary = { 0 };

    text_printf(&summary, "%s. ", finding->summary);
    text_clean(&summary, sentence);
    if (summary.data[summary.length - 1] == '.') /* a summary has no full stop at its end */
        summary.data[--summary.length] = '\0';
    free(finding->summary);
    finding->summary = summary.data;
}

struct finding *finding_about_service(const struct rule_input *input, const struct service *service)
{
    struct finding *finding = finding_in_progress(input, *service->cgroup ? service->cgroup : "/");

    return finding->severity ? NULL : finding;
}

struct cgroup_change recent_change(const struct rule_input *input, const struct cgroup *cgroup,
                                   double seconds)
{
    return cgroup_change(input->window ? &input->window->cgroups : NULL, cgroup, seconds);
}

void evidence(struct finding *finding, const char *name, double value)
{
    figures_set(&finding->evidence, name,
                fabs(value) >= 1e4 ? round(value) : round(value * 1e4) / 1e4);
}

void name_victim(struct finding *finding, const char *process, const char *cgroup)
{
    if (process && *process)
        finding->process = clean_dup(process);
    if (cgroup && *cgroup)
        finding->cgroup = clean_dup(cgroup);
}
