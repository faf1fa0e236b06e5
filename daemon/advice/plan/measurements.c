#include "daemon/advice/plan/measurements.h"

#include "lib/file.h"
#include "probes/cgroup/identity.h"
#include "probes/measure/saved.h"

bool measurements_load(struct measurements *all, const char *path, char error[REASON_SIZE])
{
    CLEANUP(text_free) struct text content = { 0 };
    struct document_reader reader;
    char cause[REASON_SIZE];

    if (!read_text_file(path, SAVED_LIMIT, INFINITY, &content, error))
        return false;
    reader = (struct document_reader){ content.data, content.data + content.length, content.data };
    if (!document_follows(&reader))
        return set_error(error, "%.200s: is empty", path);
    while (document_follows(&reader)) {
        struct measurement_file *file = APPEND(all->file, all->count);

        file->path = path;
        if (!document_read(&reader, &file->document, cause))
            return set_error(error, "%.200s: %s", path, cause);
        if (!json_get(file->document.head, "trial") && !json_get(file->document.head, "program"))
            return set_error(error, "%.200s: holds no result of thpmon trial or thpmon compare",
                             path);
    }
    return true;
}

void measurements_free(struct measurements *all)
{
    for (size_t i = 0; i < all->count; i++)
        saved_document_free(&all->file[i].document);
    free(all->file);
}

/* Whether a word of the command, or the end of a path in it, is that program. */
static bool names_program(const char *command, const char *program)
{
    for (const char *at = command; *program && (at = strstr(at, program)); at++)
        if ((at == command || strchr(" /", at[-1])) && strchr(" ", at[strlen(program)]))
            return true;
    return false;
}

/* A trial of one process of a unit has that process's name, and the unit's cgroup. */
static bool trial_is_about(const cJSON *trial, const struct service *service)
{
    const char *target = json_get_string(trial, "target"),
               *cgroup = json_get_string(trial, "cgroup");

    if (cgroup_owner(cgroup).kind == OWNER_UNIT || streq(cgroup, service->cgroup))
        return cgroup_contains(service->cgroup, cgroup) &&
               (cgroup_owner(cgroup).kind != OWNER_NONE || streq(target, service->comm) ||
                streq(target, service->name));
    return streq(target, service->name) || (!*cgroup && streq(target, service->comm));
}

static bool is_about(const struct measurement_file *file, const struct service *service)
{
    const cJSON *trial = json_get(file->document.head, "trial");
    const cJSON *program = json_get(file->document.head, "program");
    const cJSON *command = cJSON_GetArrayItem(json_get(program, "command"), 0);

    if (trial)
        return trial_is_about(trial, service);
    if (*json_get_string(program, "name"))
        return streq(json_get_string(program, "name"), service->comm);
    return names_program(*json_get_string(program, "server") ? json_get_string(program, "server")
                                                             : cJSON_GetStringValue(command) ?: "",
                         service->program);
}

size_t measurement_matches(const struct measurement_file *file, const struct service_scan *scan)
{
    size_t matches = 0;

    for (size_t i = 0; i < scan->count; i++)
        matches += is_about(file, &scan->service[i]);
    return matches;
}

static bool is_on_base_pages(const struct result *result)
{
    return streq(result->backing, "base") ||
           (streq(result->backing, "current") && !(result->huge_ratio >= 0.5));
}

static bool is_on_huge_pages(const struct result *result, const char *backing)
{
    return skip_prefix(result->backing, backing) ||
           (streq(result->backing, "current") && !is_on_base_pages(result));
}

static struct interval inverse(struct interval speedup)
{
    return (struct interval){ 1 / speedup.estimate, 1 / speedup.upper, 1 / speedup.lower };
}

static struct interval speedup_in(const cJSON *object)
{
    const cJSON *speedup = json_get(object, "speedup");

    return (struct interval){ json_get_real(speedup, "estimate"), json_get_real(speedup, "lower"),
                              json_get_real(speedup, "upper") };
}

/* The first case stands for the gain, and any other can speak against it. */
static struct measured_gain gain_in(const struct measurement_file *file, const char *backing)
{
    const struct results *results = &file->document.results;
    const cJSON *trial = json_get(file->document.head, "trial");
    const struct result *baseline = results->result;
    struct measured_gain gain = { NULL, trial ? "trial" : "compare", NO_INTERVAL,
                                  stats_verdict(speedup_in(json_get(trial, "latency"))) == SLOWER };

    for (const struct result *result = results->result;
         result < END_OF(results->result, results->count); result++) {
        struct interval speedup = NO_INTERVAL;

        if (!result_same_case(baseline, result) || baseline->run != result->run)
            baseline = result;
        if (is_on_base_pages(baseline) && is_on_huge_pages(result, backing))
            speedup = result->speedup;
        else if (is_on_huge_pages(baseline, backing) && is_on_base_pages(result))
            speedup = inverse(result->speedup);
        if (result->status != STATUS_OK || isnan(speedup.estimate))
            continue;
        if (gain.path) {
            gain.has_a_loss |= stats_verdict(speedup) == SLOWER;
        } else {
            gain.path = file->path;
            gain.speedup = speedup;
        }
    }
    return gain;
}

struct measured_gain measured_gain_of(const struct measurements *all,
                                      const struct service_scan *scan,
                                      const struct service *service)
{
    const struct runtime *runtime = service_runtime(service);
    const bool gets_pool = runtime->use_pool.line || runtime->needs_hugetlbfs;

    for (size_t i = all->count; i--;) {
        const struct measurement_file *file = &all->file[i];
        const bool is_trial = json_get(file->document.head, "trial");
        const struct measured_gain gain = gain_in(file, gets_pool && !is_trial ? "hugetlb" : "thp");

        if (gain.path && is_about(file, service) && measurement_matches(file, scan) == 1)
            return gain;
    }
    return (struct measured_gain){ .speedup = NO_INTERVAL };
}
