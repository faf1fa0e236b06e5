#include "daemon/advice/plan/document.h"

#include "probes/measure/json.h"

static void add_path(cJSON *array, const char *path)
{
    CLEANUP(free_pointer) char *clean = clean_dup(path);

    cJSON_AddItemToArray(array, check_alloc(cJSON_CreateString(clean)));
}

/* What a check must find, for the change to count as applied. */
static void add_expected(cJSON *object, const struct planned_service *planned)
{
    const struct service_change *change = &planned->change;
    cJSON *files = json_array(object, "files"), *settings = json_array(object, "settings");

    json_string(object, "pages", planned->wish == WISH_HUGE ? "huge" : "base");
    for (size_t i = 0; i < planned->files.count; i++)
        if (!skip_prefix(planned->files.file[i].path, PLAN_PATCHES))
            add_path(files, planned->files.file[i].path);
    for (size_t i = 0; i < change->setting_count; i++)
        add_path(settings, change->setting[i].file);
    json_string(object, "variable", change->startup.variable->name);
    json_string(object, "option", change->startup.variable->option);
    json_string(object, "own_setting",
                change->startup.own_setting ? change->startup.own_setting->line : NULL);
    if (change->startup.disables_thp)
        cJSON_AddTrueToObject(object, "disables_thp");
    if (planned->by_hand.count)
        cJSON_AddTrueToObject(object, "by_hand");
    if (change->pool_pages != 0)
        json_real(object, "pool_pages", change->pool_pages);
}

static void add_service(cJSON *object, const struct planned_service *planned)
{
    const struct service *service = planned->advised.service;
    const struct interval speedup = planned->gain.speedup;

    json_string(object, "name", service->name);
    json_string(object, "cgroup", service->cgroup);
    json_pod_names(object, service->cgroup);
    json_string(object, "key", service_key(service->cgroup, service->comm).text);
    json_string(object, "runtime", service_runtime(service)->name);
    json_string(object, "decision", plan_decision_names[planned->decision]);
    json_string(object, "reason", text_string(&planned->reason));
    if (!isnan(speedup.estimate))
        json_speedup(object, speedup, true);
    json_real(object, "memory_bytes", round(service_bytes(service)));
    json_real(object, "huge_ratio", round(service_huge_share(service) * 1000) / 1000);
    json_real(object, "memory_change_bytes", round(planned->memory_change));
    if (planned->wish != WISH_NONE && planned->decision != DECISION_IMPOSSIBLE)
        add_expected(json_object(object, "expects"), planned);
}

static void add_host_changes(cJSON *document, const struct host_plan *plan)
{
    cJSON *settings = json_array(document, "settings"), *pools = json_array(document, "pools"),
          *item;

    for (size_t i = 0; i < plan->setting_count; i++) {
        CLEANUP(free_pointer) char *file = plan_setting_path(&plan->setting[i]);

        item = json_append(settings);
        json_string(item, "path", plan->setting[i].file);
        json_string(item, "from", plan->setting[i].from);
        json_string(item, "to", plan->setting[i].to);
        json_string(item, "file", file);
    }
    if (!plan->has_pool)
        return;
    item = json_append(pools);
    json_real(item, "page_size_bytes", plan->scan->paging.pool.page_size);
    json_real(item, "from", plan->pool_from);
    json_real(item, "to", plan->pool_to);
    json_string(item, "file", PLAN_POOL_PATH);
}

static void add_steps(cJSON *array, const struct steps *steps)
{
    FOR_EACH_STEP (step, steps) {
        CLEANUP(text_free) struct text action = { 0 };
        cJSON *item = json_append(array);

        text_printf(&action, "%s%s", step->action,
                    step->has_secrets ? " (The command repeats the service's own options, so it is "
                                        "left out here. apply.sh takes this step, or prints it.)"
                                      : "");
        json_string(item, "action", action.data);
        json_string(item, "command", step->has_secrets ? NULL : step->command);
        json_string(item, "undo", step->undo);
    }
}

cJSON *plan_document(const struct host_plan *plan, const struct steps *steps, const char *host_name)
{
    cJSON *document = check_alloc(cJSON_CreateObject()), *services, *affected;

    json_count(document, "schema", PLAN_SCHEMA);
    json_time(document, "time", wall_clock());
    json_string(document, "host", host_name);
    add_host_changes(document, plan);
    services = json_array(document, "services");
    FOR_EACH_PLANNED (planned, plan)
        add_service(json_append(services), planned);
    affected = json_array(document, "affected");
    for (size_t i = 0; i < plan->affected_count; i++) {
        cJSON *item = json_append(affected);

        json_string(item, "name", plan->affected[i].service->name);
        json_string(item, "cgroup", plan->affected[i].service->cgroup);
        json_pod_names(item, plan->affected[i].service->cgroup);
        json_string(item, "summary", plan->affected[i].summary.data);
    }
    add_steps(json_array(document, "steps"), steps);
    return document;
}

/* A check reads these paths, so a plan may name no others. */
static bool is_path_within(const char *path, const char *directory)
{
    return path && skip_prefix(path, directory) && !strstr(path, "/../") && strlen(path) < 512;
}

static bool is_count(const cJSON *object, const char *key)
{
    const double value = json_get_real(object, key);

    return value >= 0 && value < 0x1p53 && value == floor(value);
}

/* Each of these returns the key that is missing or wrong, or NULL. */

static const char *check_setting(const cJSON *setting)
{
    if (!is_path_within(json_get_string(setting, "path"), "/sys/kernel/mm/"))
        return "path";
    if (!*json_get_string(setting, "from") || !*json_get_string(setting, "to"))
        return *json_get_string(setting, "to") ? "from" : "to";
    return is_path_within(json_get_string(setting, "file"), "/etc/") ? NULL : "file";
}

static const char *check_pool(const cJSON *pool)
{
    static const char *const counts[] = { "page_size_bytes", "from", "to" };

    for (size_t i = 0; i < LENGTH(counts); i++)
        if (!is_count(pool, counts[i]))
            return counts[i];
    return is_path_within(json_get_string(pool, "file"), "/etc/") ? NULL : "file";
}

static const char *check_service(const cJSON *service)
{
    const char *decision = json_get_string(service, "decision");
    const cJSON *expects = json_get(service, "expects"), *file;
    const char *pages = json_get_string(expects, "pages");
    bool is_known = false;

    for (size_t i = 0; i < LENGTH(plan_decision_names); i++)
        is_known |= streq(decision, plan_decision_names[i]);
    if (!*json_get_string(service, "name") || !*json_get_string(service, "key"))
        return *json_get_string(service, "name") ? "key" : "name";
    if (!is_known)
        return "decision";
    if (!expects)
        return streq(decision, "huge") || streq(decision, "base") ? "expects" : NULL;
    if ((!streq(pages, "huge") && !streq(pages, "base")) ||
        !cJSON_IsArray(json_get(expects, "files")) || !cJSON_IsArray(json_get(expects, "settings")))
        return "expects";
    cJSON_ArrayForEach (file, json_get(expects, "files"))
        if (!is_path_within(cJSON_GetStringValue(file), "/etc/"))
            return "files";
    return NULL;
}

static bool is_whole(const cJSON *document, char *error)
{
    static const struct {
        const char *key;
        const char *(*check)(const cJSON *item);
    } lists[] = { { "settings", check_setting },
                  { "pools", check_pool },
                  { "services", check_service } };
    const double schema = json_get_real(document, "schema");
    double time;

    if (schema > PLAN_SCHEMA)
        return set_error(error, "is a plan of version %g, and this thpmon reads only up to %d",
                         schema, PLAN_SCHEMA);
    for (size_t i = 0; i < LENGTH(lists); i++)
        if (schema != PLAN_SCHEMA || !cJSON_IsArray(json_get(document, lists[i].key)))
            return set_error(error, "is not a plan of thpmon: it has no \"%s\"",
                             schema != PLAN_SCHEMA ? "schema" : lists[i].key);
    if (parse_time(json_get_string(document, "time"), &time) < 0)
        return set_error(error, "is damaged: \"time\" is missing or wrong");
    for (size_t i = 0; i < LENGTH(lists); i++) {
        const cJSON *item;
        int number = 0;

        cJSON_ArrayForEach (item, json_get(document, lists[i].key)) {
            const char *key = lists[i].check(item);

            number++;
            if (key)
                return set_error(error,
                                 "is damaged: in item %d of \"%s\", \"%s\" is missing or wrong",
                                 number, lists[i].key, key);
        }
    }
    return true;
}

cJSON *plan_document_parse(const char *text, char error[REASON_SIZE])
{
    const char *end = text;
    cJSON *document = cJSON_ParseWithOpts(text, &end, true);

    if (!document)
        set_error(error, "is not a plan of thpmon: it is not JSON, or is damaged at byte %td",
                  end - text);
    if (document && is_whole(document, error))
        return document;
    cJSON_Delete(document);
    return NULL;
}
