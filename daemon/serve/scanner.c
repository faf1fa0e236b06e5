#include "daemon/serve/scanner.h"

#include "daemon/settings/open_host.h"
#include "lib/child.h"
#include "lib/log.h"

cJSON *scanner_request(const struct sources *sources, uint32_t wanted)
{
    const struct cgroup_scan *exported = &sources->facts.cgroups;
    cJSON *request = check_alloc(cJSON_CreateObject());
    cJSON *include = json_array(request, "include"), *previous = json_array(request, "previous");

    json_count(request, "sources", wanted & ~sources->disabled);
    json_string(request, "log_level", log_level());
    json_bytes(request, "options", (const char *)&sources->options, sizeof sources->options);
    for (const char *const *pattern = sources->options.cgroups.include; pattern && *pattern;)
        cJSON_AddItemToArray(include, cJSON_CreateString(*pattern++));
    for (size_t i = 0; i < exported->count; i++)
        cJSON_AddItemToArray(previous, cJSON_CreateString(exported->cgroup[i].path));
    return request;
}

static const char *const *list_strings(struct list *list, const cJSON *array)
{
    const cJSON *item;

    cJSON_ArrayForEach (item, array)
        list_add(list, cJSON_GetStringValue(item) ?: "");
    return list->item;
}

int scanner_run(const void *settings, const cJSON *request, bool in_place)
{
    CLEANUP(list_free) struct list include = { 0 }, previous = { 0 };
    CLEANUP(text_free) struct text options = { 0 };
    CLEANUP(root_close) struct root root;
    CLEANUP(sources_free) struct sources sources;

    log_set_level(json_get_string(request, "log_level"));
    json_get_bytes(request, "options", &options);
    if (!open_host(settings, &root, &sources) || options.length != sizeof sources.options)
        return EXIT_FAILURE;
    memcpy(&sources.options, options.data, options.length);
    sources.options.cgroups.include = list_strings(&include, json_get(request, "include"));
    sources.options.cgroups.previous = list_strings(&previous, json_get(request, "previous"));
    sources.options.cgroups.sibling_rounds_only = true;
    sources.disabled = ~(uint32_t)json_get_real(request, "sources");
    if (!in_place)
        child_enter("thpmon-scan", sources_capabilities(&sources));
    sources_read(&sources, OFF_LOOP | ON_DEMAND, READ_AFRESH);
    for (enum source_id id = 0; id < SOURCE_COUNT; id++)
        if (sources.facts.health[id].name)
            child_send(source_message(&sources, id));
    return EXIT_SUCCESS;
}
