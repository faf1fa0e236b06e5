#include "probes/counters/kernel_settings.h"

#include "probes/counters/fields.h"

struct settings_walk {
    const struct facts *facts;
    kernel_setting_fn *visit;
    void *data;
};

static void visit_thp(void *data, const char *name, const char *value)
{
    const struct settings_walk *walk = data;

    walk->visit(walk->data,
                &(struct kernel_setting){ name, value, walk->facts->thp.directory, name, value });
}

static void visit_pool(const struct settings_walk *walk, const struct hugetlb_pool *pool)
{
    const struct word pages = show_real(pool_persistent_pages(pool));
    char name[48];

    if (isnan(pool->pages + pool->page_size))
        return;
    FORMAT(name, "hugepages-%.0fkB/nr_hugepages", pool->page_size / KIB);
    walk->visit(walk->data,
                &(struct kernel_setting){ name, pages.text, HUGETLB_DIRECTORY, name, pages.text });
}

static double in_kernel_unit(const struct field *field, double value)
{
    if (field->format == MILLISECONDS)
        return round(value * 1000);
    return round(field->format == KIBIBYTES ? value / KIB : value);
}

/* The fields that are not gauges are counters. */
static void visit_fields(const struct settings_walk *walk, const char *directory,
                         const void *record, const struct field *table)
{
    for (const struct field *field = table; field->key; field++) {
        const double value = field_get(record, field);

        if (metrics[field->metric].type != GAUGE || isnan(value))
            continue;
        walk->visit(walk->data,
                    &(struct kernel_setting){ skip_prefix(metrics[field->metric].name, "thpmon_"),
                                              show_real(value).text, directory, field->key,
                                              show_real(in_kernel_unit(field, value)).text });
    }
}

void kernel_settings_visit(const struct facts *facts, kernel_setting_fn *visit, void *data)
{
    struct settings_walk walk = { facts, visit, data };
    char khugepaged[sizeof facts->thp.directory + sizeof "/khugepaged"];

    thp_policy_visit(&facts->thp, visit_thp, &walk);
    for (size_t i = 0; i < facts->pools.count; i++)
        visit_pool(&walk, &facts->pools.pool[i]);
    FORMAT(khugepaged, "%s/khugepaged", facts->thp.directory);
    visit_fields(&walk, khugepaged, &facts->khugepaged, khugepaged_fields);
    visit_fields(&walk, "proc/sys", &facts->sysctl, sysctl_fields);
}

struct setting_search {
    const char *path;
    struct word content;
};

static void match_path(void *data, const struct kernel_setting *setting)
{
    struct setting_search *search = data;
    const char *rest = skip_prefix(search->path + 1, setting->directory);

    if (rest && *rest == '/' && streq(rest + 1, setting->file))
        FORMAT(search->content.text, "%s", setting->content);
}

struct word kernel_setting_content(const struct facts *facts, const char *path)
{
    struct setting_search search = { path };

    /* Without the collector hugetlb, meminfo still shows the default pool. */
    if (!facts->pools.count)
        visit_pool(&(struct settings_walk){ facts, match_path, &search },
                   &facts->memory.default_pool);
    kernel_settings_visit(facts, match_path, &search);
    return search.content;
}
