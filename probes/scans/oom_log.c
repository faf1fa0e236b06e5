#include "probes/scans/oom_log.h"

#include "probes/counters/collector.h"
#include "probes/process/round.h"

static const struct oom_report unknown_report = { .limit = NAN, .huge = NAN };

/* The message of "<6>[  12.345678] message", or NULL if a program wrote the line. */
static char *kernel_message(char *line, double *time)
{
    char *end;

    if (line[0] != '<' || line[1] < '0' || line[1] > '7' || line[2] != '>')
        return NULL;
    line += strlen("<6>");
    *time = NAN;
    if (*line == '[' && (*time = strtod(line + 1, &end), *end == ']'))
        line = end + 1;
    if (*line == '[' && (end = strchr(line, ']'))) /* the caller, with CONFIG_PRINTK_CALLER */
        line = end + 1;
    return line + (*line == ' ');
}

static double kibibytes_after(const char *message, const char *key)
{
    const char *at = strstr(message, key);
    uint64_t count;

    if (!at)
        return NAN;
    at += strlen(key);
    return scan_count(&at, &count) == 0 && skip_prefix(at, "kB") ? (double)count * KIB : NAN;
}

/* A cgroup's memory.stat comes a key a line, and the host's figures a node a line. */
static void read_figures(const char *message, struct oom_report *report)
{
    static const char *const keys[] = { "anon_thp", "shmem_thp", "total_rss_huge" };

    if (skip_prefix(message, "memory: usage "))
        report->limit = kibibytes_after(message, ", limit ");
    if (skip_prefix(message, "Node "))
        report->huge = sum_known(report->huge, sum_known(kibibytes_after(message, " anon_thp:"),
                                                         kibibytes_after(message, " shmem_thp:")));
    for (size_t i = 0; i < LENGTH(keys); i++)
        report->huge = sum_known(report->huge, find_real(message, keys[i]));
}

/* Ends the text at the separator, and returns what followed it, or NULL. */
static char *cut_at(char *text, const char *separator)
{
    char *at = strstr(text, separator);

    if (!at)
        return NULL;
    *at = '\0';
    return at + strlen(separator);
}

/* "CONSTRAINT_MEMCG,...,oom_memcg=/pod,task_memcg=/pod/db,task=postgres,pid=7,uid=0". */
static bool read_victim(char *summary, struct oom_report *report)
{
    char *comm = cut_at(summary, ",task="), *cgroup = cut_at(summary, ",task_memcg=");
    const char *owner = cut_at(summary, ",oom_memcg=");
    char cleaned[CGROUP_PATH_SIZE];

    if (!comm || !cut_at(comm, ",pid="))
        return false;
    CLEAN_COPY(report->comm, comm);
    CLEAN_COPY(report->cgroup, cgroup && *cgroup == '/' ? cgroup : "/");
    CLEAN_COPY(cleaned, owner ?: "");
    report->owner_length =
        *cleaned && cgroup_contains(cleaned, report->cgroup) ? strlen(cleaned) : 0;
    report->scope = skip_prefix(summary, "CONSTRAINT_MEMCG")  ? OOM_OF_CGROUP
                    : skip_prefix(summary, "CONSTRAINT_NONE") ? OOM_OF_HOST
                                                              : OOM_OF_NODES;
    return true;
}

void oom_log_parse(char *log, struct text *reports)
{
    struct oom_report report = unknown_report, *kept;
    const char *constraint = "oom-kill:constraint=";
    double kills = 0, time;

    reports->length = 0;
    for (char *line, *message; (line = next_line(&log));) {
        if (!(message = kernel_message(line, &time)))
            continue;
        if (strstr(message, " invoked oom-killer: ")) {
            report = unknown_report;
        } else if (strstr(message, ": Killed process ")) {
            kills++;
        } else if (!skip_prefix(message, constraint)) {
            read_figures(message, &report);
        } else if (read_victim(message + strlen(constraint), &report)) {
            if (reports->length == MAX_OOM_REPORTS * sizeof report)
                memmove(reports->data, reports->data + sizeof report,
                        reports->length -= sizeof report);
            report.time = time;
            report.later_kills = -(kills + 1); /* the line of its own kill follows */
            text_add(reports, (const char *)&report, sizeof report);
            report = unknown_report;
        }
    }
    kept = (struct oom_report *)reports->data;
    for (size_t i = 0; i < reports->length / sizeof *kept; i++)
        kept[i].later_kills = fmax(0, kept[i].later_kills + kills);
}

static int read_oom_log(struct collection *collection)
{
    struct oom_report *reports;
    uint64_t kills;
    char *log;
    int r = root_find_count(collection->root, "proc/vmstat", "oom_kill", &kills);

    r = r ?: root_read_kernel_log(collection->root, &log);
    if (r != 0)
        return r;
    collection->facts->oom_log.kills = (double)kills;
    oom_log_parse(log, &collection->lists[0]);
    reports = (struct oom_report *)collection->lists[0].data;
    for (size_t i = 0; i < collection->lists[0].length / sizeof *reports; i++)
        reports[i].was_round = was_round(collection->root, reports[i].comm, reports[i].cgroup);
    return 0;
}

static void finish(struct collection *collection)
{
    struct oom_log *log = &collection->facts->oom_log;

    *log = (struct oom_log){ LIST_ITEMS(collection->lists[0], struct oom_report), log->kills };
}

const struct collector oom_log_collector = { read_oom_log, RECORD(oom_log), finish };
