#include "daemon/render/services.h"
#include "daemon/advice/service_reasons.h"
#include "daemon/render/steps.h"

static void add_bytes(cJSON *object, const char *key, double bytes)
{
    if (bytes >= 0)
        json_count(object, key, (uint64_t)bytes);
}

static void add_kinds(cJSON *array, const struct service *service)
{
    for (enum memory_kind kind = 0; kind < MEMORY_KINDS; kind++) {
        const struct memory_use *use = &service->use[kind];
        cJSON *item, *base;

        if (use->resident == 0)
            continue;
        item = json_append(array);
        json_string(item, "kind", memory_kinds[kind].name);
        add_bytes(item, "resident_bytes", use->resident);
        add_bytes(item, "huge_bytes", use->huge);
        base = json_object(item, "base_bytes");
        for (size_t i = 0; i < BASE_REASONS; i++)
            json_nonzero(base, base_reason_ids[i], (uint64_t)use->base[i]);
    }
}

static void add_reasons(cJSON *array, const struct service *service,
                        const struct host_paging *paging)
{
    const struct service_reasons reasons = service_reasons(service, paging);

    for (size_t i = 0; i < reasons.count; i++) {
        cJSON *item = json_append(array);

        json_string(item, "id", base_reason_ids[reasons.reason[i].id]);
        add_bytes(item, "bytes", reasons.reason[i].bytes);
        json_string(item, "summary", reasons.reason[i].summary);
    }
}

static void add_sizes(cJSON *array, const struct size_shares *sizes)
{
    for (const struct size_share *share = sizes->share; share < sizes->share + sizes->count;
         share++) {
        cJSON *item = json_append(array);

        json_count(item, "page_size_bytes", share->page_size);
        add_bytes(item, "bytes", share->bytes.estimate);
        add_bytes(item, "lower_bytes", share->bytes.lower);
        add_bytes(item, "upper_bytes", share->bytes.upper);
    }
}

void sizes_json(cJSON *document, const struct service_scan *scan)
{
    cJSON *rows = json_array(document, "services");

    for (const struct service *service = scan->service;
         service < END_OF(scan->service, scan->count); service++) {
        cJSON *row;

        if (!service->sizes.count)
            continue;
        row = json_append(rows);
        json_string(row, "name", service->name);
        json_string(row, "cgroup", service->cgroup);
        json_pod_names(row, service->cgroup);
        add_sizes(json_array(row, "sizes"), &service->sizes);
    }
}

static void add_guest(cJSON *array, const struct guest_memory *guest)
{
    for (size_t i = 0; i < GUEST_SIZES; i++) {
        cJSON *item = json_append(array);

        json_count(item, "page_size_bytes", guest_page_sizes[i]);
        add_bytes(item, "bytes", guest->bytes[i]);
    }
}

static void add_service(cJSON *object, const struct service_scan *scan,
                        const struct service *service, const struct service_advice *advice)
{
    json_string(object, "name", service->name);
    json_string(object, "cgroup", service->cgroup);
    json_pod_names(object, service->cgroup);
    cJSON_AddItemToObject(object, "pids",
                          check_alloc(cJSON_CreateIntArray(scan->pids + service->first_pid,
                                                           (int)service->pid_count)));
    json_string(object, "runtime", service_runtime(service)->name);
    add_bytes(object, "anon_bytes", service->anon);
    add_bytes(object, "shared_bytes", service->shared);
    add_bytes(object, "huge_bytes", service->huge);
    add_bytes(object, "hugetlb_bytes", service->hugetlb);
    add_bytes(object, "zero_bytes", service->zero.estimate);
    add_bytes(object, "zero_lower_bytes", service->zero.lower);
    add_bytes(object, "zero_upper_bytes", service->zero.upper);
    add_bytes(object, "waste_bytes", service->waste.bytes);
    add_bytes(object, "waste_upper_bytes", service->waste.bytes + service->waste.in_doubt);
    if (service->sizes.count)
        add_sizes(json_array(object, "sizes"), &service->sizes);
    if (service->guest.is_known)
        add_guest(json_array(object, "guest"), &service->guest);
    if (service->has_mappings) {
        add_bytes(object, "text_bytes", service->text.resident);
        add_bytes(object, "text_huge_bytes", service->text.huge);
    }
    add_reasons(json_array(object, "reasons"), service, &scan->paging);
    if (service->has_mappings)
        add_kinds(json_array(object, "mappings"), service);
    json_string(object, "summary", advice->change.reason);
    steps_json(object, "steps", &advice->steps);
    steps_json(object, "opt_out_steps", &advice->to_opt_out);
    if (advice->to_settle.count)
        steps_json(object, "waste_steps", &advice->to_settle);
    json_string(object, "missing", service->missing);
}

cJSON *services_json(const struct advised_scan *advised)
{
    const struct service_scan *scan = advised->scan;
    cJSON *document = json_document(), *services;

    json_time(document, "time", scan->time);
    json_nonzero(document, "services_seen", scan->seen);
    json_string(document, "missing", scan->some_hidden ? HIDDEN_PROCESSES : NULL);
    services = json_array(document, "services");
    for (size_t i = 0; i < scan->count; i++)
        add_service(json_append(services), scan, &scan->service[i], &advised->advice[i]);
    return document;
}
