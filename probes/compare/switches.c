#include "probes/compare/switches.h"

#include "probes/services/environment.h"

/* A program that has no switch of its own may still take some memory from glibc's malloc. */
static const struct variable *variables_for(const struct runtime_match *match,
                                            const struct backing *backing,
                                            const struct host_paging *paging)
{
    static const struct variable none[MAX_VARIABLES];
    const struct runtime *runtime = &runtime_table[match->id],
                         *glibc = &runtime_table[RUNTIME_GLIBC];

    if (backing->kind == BACKING_HUGETLB && runtime->use_pool.line)
        return none;
    if (backing->kind == BACKING_HUGETLB)
        return runtime->ask_hugetlb->name && !runtime->needs_hugetlbfs ? runtime->ask_hugetlb
                                                                       : glibc->ask_hugetlb;
    if (backing->kind == BACKING_BASE || backing->kind == BACKING_CURRENT)
        return none;
    if (backing->kind == BACKING_MTHP &&
        thp_grant(thp_anon_mode(&paging->thp, backing->page_size).mode) == GRANT_ALWAYS)
        return none;
    return runtime->ask_thp->name ? runtime->ask_thp : glibc->ask_thp;
}

static bool are_equal(const struct list *a, const struct list *b)
{
    for (size_t i = 0; i < MIN(a->count, b->count); i++)
        if (!streq(a->item[i], b->item[i]))
            return false;
    return a->count == b->count;
}

/* An option that was given with --env stands. An inherited one does not. */
static void add_switch(struct list *switches, const struct list *given, struct variable variable)
{
    const char *own = environment_value(given, variable.name);
    CLEANUP(free_pointer) char *merged = variable_merge(&variable, own ?: getenv(variable.name));
    struct text entry = { 0 };

    if (own && (!variable.key || strstr(own, variable.key)))
        return;
    text_printf(&entry, "%s=%s", variable.name, merged);
    list_add(switches, entry.data);
}

bool switches_choose(struct list *switches, const struct list *given,
                     const struct runtime_match *runtime, const struct backing *backing,
                     const struct host_paging *paging, char *method, size_t size)
{
    const struct variable *glibc = runtime_table[RUNTIME_GLIBC].ask_hugetlb;
    CLEANUP(list_free_items) struct list before = *switches;
    char option[64];

    *switches = (struct list){ 0 };
    *method = '\0';
    FOR_EACH_VARIABLE (each, variables_for(runtime, backing, paging)) {
        struct variable variable = runtime_variable(runtime, each);

        /* The tunable takes the size of any pool but the default one. */
        FORMAT(option, "%s%s", glibc->key, show_count(backing->page_size).text);
        if (streq(variable.option, glibc->option) &&
            (double)backing->page_size != paging->pool.page_size)
            variable.option = option;
        add_switch(switches, given, variable);
        if (switches->count && !*method && !streq(variable.name, glibc->name))
            snprintf(method, size, "%s=%s", variable.name, variable.option);
    }

    /* An inherited tunable must not put the baseline on hugetlb pages, which disabling THP would
     * not prevent. */
    FORMAT(option, "%s0", glibc->key);
    if (backing->kind == BACKING_BASE &&
        strstr(environment_value(given, glibc->name) ?: getenv(glibc->name) ?: "", glibc->key))
        add_switch(switches, given,
                   (struct variable){ glibc->name, option, glibc->joiner, glibc->key });
    return !are_equal(&before, switches);
}
