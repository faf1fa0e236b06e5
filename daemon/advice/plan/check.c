#include "daemon/advice/plan/check.h"

#include "probes/services/inspect.h"

/* A process's start is known to a clock tick, and a file's change to a jiffy. */
#define CLOCK_SLACK 0.02

#define HUGE_ENOUGH 0.5
#define POOL_TAKEN 0.75
#define STILL_HUGE 0.05

/* A service with less of the memory that it had when the plan was made is still warming up. */
#define WARM_SHARE 0.25

#define MOST_REPLICAS 20

/* A scale: of several replicas, the highest is reported. */
enum change_state {
    STATE_EFFECTIVE,
    STATE_UNKNOWN,
    STATE_NOT_RUNNING,
    STATE_NEEDS_RESTART,
    STATE_NO_EFFECT,
    STATE_NOT_APPLIED
};

struct check_result {
    enum change_state state;
    char reason[4 * REASON_SIZE];
};

static struct check_result found(enum change_state state, const char *format, ...) PRINTF(2, 3);
static struct check_result found(enum change_state state, const char *format, ...)
{
    struct check_result result = { state };

    FORMAT_ARGUMENTS(result.reason, sizeof result.reason, format);
    return result;
}

static bool record(cJSON *item, struct check_result result)
{
    static const char *const names[] = {
        [STATE_EFFECTIVE] = "effective",     [STATE_UNKNOWN] = "unknown",
        [STATE_NOT_RUNNING] = "not_running", [STATE_NEEDS_RESTART] = "needs_restart",
        [STATE_NO_EFFECT] = "no_effect",     [STATE_NOT_APPLIED] = "not_applied",
    };

    cJSON_DeleteItemFromObject(item, "state");
    cJSON_DeleteItemFromObject(item, "state_reason");
    json_string(item, "state", names[result.state]);
    json_string(item, "state_reason", result.reason);
    return result.state == STATE_EFFECTIVE;
}

/* When a file was put in place, which no copy can date back; NAN if it is missing. */
static double installed_at(const char *path)
{
    struct stat status;

    return stat(path, &status) < 0
               ? NAN
               : (double)status.st_ctim.tv_sec + (double)status.st_ctim.tv_nsec / 1e9;
}

static struct check_result judge_value(const cJSON *item, bool is_set, const char *now)
{
    const char *file = json_get_string(item, "file");
    const bool lasts = !isnan(installed_at(file));

    if (is_set && lasts)
        return found(STATE_EFFECTIVE, "It is %s.", now);
    if (is_set)
        return found(STATE_NOT_APPLIED, "It is %s, but only until the next boot: %s is missing.",
                     now, file);
    return found(STATE_NOT_APPLIED, "It is %s%s.", now,
                 lasts ? ", though the plan's file for it is installed. Run apply.sh, and look for "
                         "something else that sets it"
                       : "");
}

static struct check_result check_setting(struct root *root, const cJSON *setting)
{
    char mode[MODE_SIZE], *text;

    if (root_read(root, ROOT_ONCE, &text, "%s", json_get_string(setting, "path") + 1) < 0)
        return found(STATE_UNKNOWN, "%s.", root->error);
    if (parse_mode(text, mode) < 0)
        FORMAT(mode, "%s", next_line(&text) ?: "");
    return judge_value(setting, streq(mode, json_get_string(setting, "to")), mode);
}

static struct check_result check_pool(struct root *root, const cJSON *pool)
{
    const double from = json_get_real(pool, "from"), to = json_get_real(pool, "to");
    const uint64_t size = (uint64_t)json_get_real(pool, "page_size_bytes");
    uint64_t pages, surplus;
    char now[48];

    if (root_read_count(root, ROOT_ONCE, &pages, "%s/nr_hugepages",
                        size_directory(HUGETLB_DIRECTORY, size).path) < 0 ||
        root_read_count(root, ROOT_ONCE, &surplus, "%s/surplus_hugepages",
                        size_directory(HUGETLB_DIRECTORY, size).path) < 0)
        return found(STATE_UNKNOWN, "%s.", root->error);
    pages -= MIN(surplus, pages);
    FORMAT(now, "%.30s pages", show_count(pages).text);
    return judge_value(pool, to < from ? (double)pages <= to : (double)pages >= to, now);
}

/* One service of the plan, and one that runs. */
struct service_check {
    const cJSON *document, *planned, *expects;
    const struct service *service;
    const struct service_setup *setup;
    const struct host_paging *paging;
    bool wants_huge;
    double applied; /* when the last of its parts was, in seconds since 1970 */
};

static bool needs_setting(const struct service_check *check, const cJSON *setting)
{
    const cJSON *path;

    cJSON_ArrayForEach (path, json_get(check->expects, "settings"))
        if (streq(cJSON_GetStringValue(path) ?: "", json_get_string(setting, "path")))
            return true;
    return false;
}

static bool is_effective(const cJSON *item)
{
    return streq(json_get_string(item, "state"), "effective");
}

/* Whether its files, its settings and its pool are in place. */
static struct check_result check_parts(struct service_check *check)
{
    const cJSON *item;

    cJSON_ArrayForEach (item, json_get(check->expects, "files")) {
        if (isnan(installed_at(item->valuestring)))
            return found(STATE_NOT_APPLIED, "%s is missing.", item->valuestring);
        check->applied = fmax(check->applied, installed_at(item->valuestring));
    }
    cJSON_ArrayForEach (item, json_get(check->document, "settings")) {
        if (!needs_setting(check, item))
            continue;
        if (!is_effective(item))
            return found(STATE_NOT_APPLIED, "%s is not %s.", json_get_string(item, "path"),
                         json_get_string(item, "to"));
        check->applied = fmax(check->applied, installed_at(json_get_string(item, "file")));
    }
    cJSON_ArrayForEach (item, json_get(check->document, "pools")) {
        if (!(json_get_real(check->expects, "pool_pages") > 0))
            continue;
        if (!is_effective(item))
            return found(STATE_NOT_APPLIED, "The hugetlb pool has not got its pages.");
        check->applied = fmax(check->applied, installed_at(json_get_string(item, "file")));
    }
    return found(STATE_EFFECTIVE, "%s", "");
}

/* Where its environment is hidden, its mappings show whether it has the switch. */
static bool runs_with_switch(const struct service_check *check)
{
    const struct service *service = check->service;
    const struct switch_state *state = &service->switches;
    const struct memory_use use = service_private_use(service);

    if (json_get(check->expects, "disables_thp"))
        return use.opted_out[OPT_OUT_PROCESS] > 0;
    if (json_get_real(check->expects, "pool_pages") > 0)
        return state->is_pooling;
    if (check->wants_huge)
        return state->is_known ? state->is_asking : use.asking > use.resident / 2;
    return state->is_known ? state->is_refusing : use.opted_out[OPT_OUT_MAPPING] > use.resident / 2;
}

static bool has_effect(const struct service_check *check)
{
    const struct service *service = check->service;
    const double share = service_huge_share(service);
    const double pool_bytes =
        json_get_real(check->expects, "pool_pages") * check->paging->pool.page_size;

    if (!check->wants_huge)
        return share < STILL_HUGE;
    if (pool_bytes > 0)
        return service->has_mappings ? service->mapped[MEMORY_HUGETLB] >= POOL_TAKEN * pool_bytes
                                     : service->hugetlb > 0;
    return share >= HUGE_ENOUGH ||
           change_for_huge_pages(service, check->paging).status == CHANGE_NEEDLESS;
}

static bool unit_lacks_variable(const struct service_check *check)
{
    const char *name = json_get_string(check->expects, "variable");
    const struct unit_setup *unit = &check->setup->unit;

    return *name && unit->is_known &&
           !strstr(environment_value(&unit->environment, name) ?: "",
                   json_get_string(check->expects, "option"));
}

static struct check_result explain_no_effect(const struct service_check *check, bool lacks_switch)
{
    const struct service *service = check->service;
    const struct word share = show_percent(service_huge_share(service));
    const struct service_change change = change_for_huge_pages(service, check->paging);
    const char *next = service_runtime(service)->if_no_effect;

    if (lacks_switch)
        return found(
            STATE_NO_EFFECT,
            "It has been restarted, and runs without its switch. Look for a start script or "
            "a later drop-in that overrides it.");
    if (!check->wants_huge)
        return found(STATE_NO_EFFECT, "It has been restarted, and %s of it is still on huge pages.",
                     share.text);
    if (change.status == CHANGE_NO_EFFECT)
        return found(STATE_NO_EFFECT, "Only %s of it is on huge pages. %s", share.text,
                     change.reason);
    return found(STATE_NO_EFFECT, "It has been restarted, and only %s of it is on huge pages. %s",
                 share.text, change.status == CHANGE_IMPOSSIBLE || !next ? change.reason : next);
}

static struct check_result check_service(struct service_check *check)
{
    const struct service *service = check->service;
    const struct check_result parts = check_parts(check);
    const bool has_files = cJSON_GetArraySize(json_get(check->expects, "files"));
    const bool has_switch =
        json_get(check->expects, "variable") || json_get(check->expects, "disables_thp");
    const bool lacks_switch = has_switch && !runs_with_switch(check);
    const bool is_kept = streq(json_get_string(check->planned, "decision"), "keep");
    const double started = wall_clock() - clock_seconds(CLOCK_BOOTTIME) + service->started;

    if (parts.state != STATE_EFFECTIVE)
        return parts;
    if (isnan(service_huge_share(service)) || (has_switch && !service->has_mappings))
        return found(STATE_UNKNOWN, "%s", service->missing);
    if (has_effect(check) && (check->wants_huge || !lacks_switch))
        return found(STATE_EFFECTIVE, "%s of its %s is on huge pages.",
                     show_percent(service_huge_share(service)).text,
                     show_bytes(service_bytes(service)).text);
    if (lacks_switch && !has_files)
        return found(
            STATE_NOT_APPLIED,
            "It runs without the plan's change, which no file can make. Take its step by hand.");
    if (lacks_switch && unit_lacks_variable(check))
        return found(
            STATE_NOT_APPLIED,
            "Its drop-in is installed, but systemd does not have the option in %s. Run "
            "systemctl daemon-reload, and look for a later drop-in that sets the variable.",
            json_get_string(check->expects, "variable"));
    if (!is_kept && (lacks_switch || !has_switch) && started + CLOCK_SLACK < check->applied)
        return found(STATE_NEEDS_RESTART, "It has run since before the change.");
    if (!lacks_switch &&
        service_bytes(service) < WARM_SHARE * json_get_real(check->planned, "memory_bytes"))
        return found(STATE_UNKNOWN, "It holds only %s so far. Check again once it is under load.",
                     show_bytes(service_bytes(service)).text);
    return explain_no_effect(check, lacks_switch);
}

/* Copies of the groups that have that key, which borrow from `groups`. To free. */
static struct process_group *groups_with_key(struct process_groups *groups, const char *key,
                                             size_t *count)
{
    struct process_group *matching = NULL;

    *count = 0;
    for (struct process_group *group = groups->group;
         group < END_OF(groups->group, groups->count) && *count < MOST_REPLICAS; group++) {
        CLEANUP(free_pointer)
        char *own = clean_dup(service_key(group->cgroup, group->member->process.comm).text);

        if (!streq(own, key))
            continue;
        group_finish(group, groups);
        *APPEND(matching, *count) = *group;
    }
    return matching;
}

/* Replicas of a workload must all have it. Programs that merely share a name may be unrelated. */
static struct check_result check_replicas(const cJSON *document, const cJSON *planned,
                                          struct root *root, struct process_groups *groups,
                                          double most_walked)
{
    const char *key = json_get_string(planned, "key");
    const cJSON *expects = json_get(planned, "expects");
    CLEANUP(text_free) struct text storage = { 0 };
    CLEANUP(service_scan_free_setups) struct service_scan scan = { 0 };
    size_t count, effective = 0;
    CLEANUP(free_pointer) struct process_group *matching = groups_with_key(groups, key, &count);
    struct check_result worst = found(STATE_NOT_RUNNING, "No such service runs on this host.");

    if (!count)
        return groups->some_hidden ? found(STATE_UNKNOWN, "Other users' processes are hidden.")
                                   : worst;
    scan = services_inspect(root, matching, count, most_walked, &storage);
    service_scan_read_setups(&scan, root);
    for (size_t i = 0; i < count; i++) {
        struct service_check check = { document,
                                       planned,
                                       expects,
                                       &scan.service[i],
                                       &scan.setup[i],
                                       &scan.paging,
                                       streq(json_get_string(expects, "pages"), "huge") };
        struct check_result result;

        /* Without a file of its own, the change cannot be older than the plan. */
        if (!cJSON_GetArraySize(json_get(expects, "files")))
            parse_time(json_get_string(document, "time"), &check.applied);
        result = check_service(&check);
        effective += result.state == STATE_EFFECTIVE;
        if (!i || result.state > worst.state)
            worst = result;
    }
    if (effective && effective < count && !skip_prefix(key, "workload:"))
        return found(STATE_UNKNOWN,
                     "%zu services have its name, and the change is effective for %zu.", count,
                     effective);
    return worst;
}

bool plan_check(cJSON *document, struct root *root, struct process_groups *groups,
                double most_walked)
{
    bool is_all_effective = true;
    cJSON *item;

    cJSON_ArrayForEach (item, json_get(document, "settings"))
        is_all_effective &= record(item, check_setting(root, item));
    cJSON_ArrayForEach (item, json_get(document, "pools"))
        is_all_effective &= record(item, check_pool(root, item));
    cJSON_ArrayForEach (item, json_get(document, "services"))
        if (json_get(item, "expects"))
            is_all_effective &=
                record(item, check_replicas(document, item, root, groups, most_walked));
    return is_all_effective;
}
