#include "probes/scans/oom_log.h"

#include "probes/counters/collector.h"
#include "probes/host/kernel_log.h"
#include "probes/process/round.h"

#define UNKNOWN_REPORT ((struct oom_report){ .limit = NAN, .account = UNKNOWN_ACCOUNT })

static double number_after(const char *message, const char *key)
{
    const char *at = strstr(message, key);
    uint64_t count;

    if (!at)
        return NAN;
    at += strlen(key);
    return scan_count(&at, &count) == 0 ? (double)count : NAN;
}

static void add(double *sum, double bytes)
{
    *sum = sum_known(*sum, bytes);
}

/* A cgroup's memory.stat comes a key a line. */
static void read_cgroup_line(const char *message, struct memory_account *account)
{
    add(&account->huge, find_real(message, "anon_thp"));
    add(&account->huge, find_real(message, "shmem_thp"));
    add(&account->huge, find_real(message, "total_rss_huge"));
    add(&account->locked, find_real(message, "unevictable"));
    add(&account->locked, find_real(message, "total_unevictable"));
    add(&account->shared, find_real(message, "shmem"));
    add(&account->shared, find_real(message, "total_shmem"));
    add(&account->page_tables, find_real(message, "pagetables"));
    add(&account->slab, find_real(message, "slab_unreclaimable"));
}

/* Each node that the victim may use has a line, and so has each of its zones and its pools. */
static void read_node_line(const char *message, struct memory_account *account)
{
    if (strstr(message, " hugepages_total=")) {
        add(&account->idle_pool, number_after(message, " hugepages_free=") *
                                     number_after(message, " hugepages_size=") * KIB);
    } else if (strstr(message, " min:")) {
        add(&account->held_back, number_after(message, " free:") * KIB);
    } else {
        add(&account->huge, number_after(message, " anon_thp:") * KIB);
        add(&account->huge, number_after(message, " shmem_thp:") * KIB);
        add(&account->locked, number_after(message, " unevictable:") * KIB);
        add(&account->shared, number_after(message, " shmem:") * KIB);
        add(&account->page_tables, number_after(message, " pagetables:") * KIB);
    }
}

static void read_figures(const char *message, struct oom_report *report)
{
    if (skip_prefix(message, "memory: usage "))
        report->limit = number_after(message, ", limit ") * KIB;
    else if (skip_prefix(message, "Node "))
        read_node_line(message, &report->account);
    else if (strstr(message, "slab_unreclaimable:"))
        report->account.slab = number_after(message, "slab_unreclaimable:") * getpagesize();
    else
        read_cgroup_line(message, &report->account);
}

/* "nodemask=1,cpuset=/,mems_allowed=0-1" */
static void read_binding(const char *summary, struct oom_report *report)
{
    const char *key = report->by_cpuset ? ",mems_allowed=" : ",nodemask=";
    const char *list = strstr(summary, key);
    size_t length;

    if (!list)
        return;
    list += strlen(key);
    length = strspn(list, "0123456789,-");
    FORMAT(report->nodes, "%.*s", (int)(length - (length && list[length - 1] == ',')), list);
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
    report->by_cpuset = skip_prefix(summary, "CONSTRAINT_CPUSET");
    if (report->scope == OOM_OF_NODES)
        read_binding(summary, report);
    return true;
}

void oom_log_parse(char *log, struct text *reports)
{
    struct oom_report report = UNKNOWN_REPORT, *kept;
    const char *constraint = "oom-kill:constraint=";
    double kills = 0, time;

    reports->length = 0;
    for (char *line, *message; (line = next_line(&log));) {
        if (!(message = kernel_message(line, &time)))
            continue;
        if (strstr(message, " invoked oom-killer: ")) {
            report = UNKNOWN_REPORT;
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
            report = UNKNOWN_REPORT;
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
