#include "daemon/advice/host_steps.h"

bool advise_khugepaged(const struct facts *facts, struct steps *steps, const char *action,
                       const char *name, double wanted, double present)
{
    char file[128];

    FORMAT(file, "/%s/khugepaged/%s", facts->thp.directory, name);
    return advise_number(steps, action, file, wanted, present);
}

bool advise_defrag(const struct facts *facts, struct steps *steps, const char *action,
                   const char *wanted)
{
    char file[128];

    FORMAT(file, "/%s/defrag", facts->thp.directory);
    return advise_word(steps, action, file, wanted, facts->thp.defrag);
}

bool advise_pool_size(struct steps *steps, const char *action, const struct hugetlb_pool *pool,
                      double pages)
{
    char file[160];

    FORMAT(file, "%s/nr_hugepages",
           size_directory("/" HUGETLB_DIRECTORY, (uint64_t)pool->page_size).path);
    return advise_number(steps, action, file, pages, pool_persistent_pages(pool));
}

bool advise_no_waiting(const struct facts *facts, struct steps *steps)
{
    return !streq(facts->thp.defrag, "never") &&
           advise_defrag(facts, steps,
                         "Let faults take base pages when no huge page is free, not wait:",
                         facts->thp.can_defer ? "defer" : "never");
}

void advise_less_thp(const struct facts *facts, struct steps *steps)
{
    struct thp_mode effective = facts_mode_in_use(facts);

    if (streq(effective.mode, "always"))
        advise_word(steps,
                    "Give THPs only to programs that ask for them, then restart the service:",
                    effective.file, "madvise", effective.mode);
    else if (streq(effective.mode, "madvise"))
        advise_word(steps,
                    "As a last resort switch THP off, then restart the service:", effective.file,
                    "never", effective.mode);
}

struct node_list nodes_to_interleave(const struct facts *facts)
{
    CLEANUP(text_free) struct text ids = { 0 };
    struct node_list list = { "all" };

    for (size_t i = 0; i < facts->nodes.count; i++) {
        const struct numa_node *node = &facts->nodes.node[i];

        if (node->total > 0 && !node->lacks_cpus)
            text_printf(&ids, "%s%s", ids.length ? "," : "", show_count(node->id).text);
    }
    if (ids.length && ids.length < sizeof list.text)
        FORMAT(list.text, "%s", ids.data);
    return list;
}
