/* The `host` object of saved results. */
#include "config.h"

#include "lib/json.h"
#include "probes/host/thp_policy.h"
#include "probes/measure/json.h"

static void add_line(cJSON *host, const char *key, struct root *root, const char *path)
{
    char *text;

    if (root_read(root, ROOT_ONCE, &text, "%s", path) == 0)
        json_string(host, key, next_line(&text));
}

static void add_thp(cJSON *host, struct root *root)
{
    const struct thp_policy policy = thp_policy_read(root);
    cJSON *thp = json_object(host, "thp");
    uint64_t count;

    json_string(thp, "enabled", policy.enabled);
    json_string(thp, "defrag", policy.defrag);
    json_string(thp, "shmem_enabled", policy.shmem);
    if (root_read_count(root, ROOT_ONCE, &count, "%s/khugepaged/max_ptes_none", policy.directory) ==
        0)
        json_count(thp, "max_ptes_none", count);
    for (size_t i = 0; i < policy.by_size.count; i++) {
        const struct thp_size_modes *size = &policy.by_size.size[i];
        char key[64];

        FORMAT(key, "enabled_%sk", show_count(size->page_size / KIB).text);
        json_string(thp, key, size->enabled);
    }
}

/* The CPU's flag says that there is one; the firmware may say whose. */
static void add_hypervisor(cJSON *host, struct root *root)
{
    char *text;

    add_line(host, "hypervisor", root, "sys/hypervisor/type");
    if (cJSON_HasObjectItem(host, "hypervisor") ||
        root_read(root, ROOT_ONCE, &text, "proc/cpuinfo") < 0 || !strstr(text, "\nflags"))
        return;
    if (!strstr(text, " hypervisor"))
        json_string(host, "hypervisor", "none");
    else if (root_read(root, ROOT_ONCE, &text, "sys/class/dmi/id/sys_vendor") == 0)
        json_string(host, "hypervisor", next_line(&text) ?: "unidentified");
    else
        json_string(host, "hypervisor", "unidentified");
}

cJSON *host_json(struct root *root)
{
    CLEANUP(names_free) struct names nodes = { 0 };
    cJSON *object = check_alloc(cJSON_CreateObject()), *caches;
    uint64_t sizes[CACHE_LEVELS], memory = 0;
    struct host host;

    host_read(root, &host);
    json_string(object, "thpmon", PACKAGE_VERSION);
    json_string(object, "kernel", host.kernel);
    json_string(object, "cpu_model", host.cpu_model);
    add_line(object, "cpus", root, CPU_DIRECTORY "/online");
    add_line(object, "governor", root, CPU_DIRECTORY "/cpu0/cpufreq/scaling_governor");
    add_hypervisor(object, root);
    if (host_nodes(root, &nodes) == 0)
        json_count(object, "numa_nodes", nodes.count);
    root_find_count(root, "proc/meminfo", "MemTotal", &memory);
    json_nonzero(object, "memory_bytes", memory);
    json_nonzero(object, "page_size_bytes", host.page_size);
    json_nonzero(object, "huge_page_size_bytes", host.thp_size);
    host_caches(root, sizes);
    caches = json_object(object, "cache_bytes");
    for (int level = 0; level < CACHE_LEVELS; level++)
        json_nonzero(caches, (char[]){ 'l', (char)('1' + level), '\0' }, sizes[level]);
    add_thp(object, root);
    return object;
}
