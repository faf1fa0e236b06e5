#include "probes/compare/switches.h"

static const char *present_value(const struct list *environment, const char *name)
{
    for (size_t i = environment->count; i--;) {
        const char *value = skip_prefix(environment->item[i], name);

        if (value && *value == '=')
            return value + 1;
    }
    return getenv(name) ?: "";
}

bool switch_add(struct list *environment, enum runtime_id id, const struct backing *backing,
                char *method, size_t size)
{
    const struct runtime *runtime = &runtime_table[id];
    const char *const *variables =
        backing->kind == BACKING_THP ? runtime->ask_thp : runtime->ask_hugetlb;
    bool added = false;

    /* Every program gets glibc's tunable. Python's other variable would change its allocator. */
    if (backing->kind == BACKING_BASE || id <= RUNTIME_PYTHON || runtime->needs_hugetlbfs)
        return false;
    for (const char *const *variable = variables; *variable; variable++) {
        const char *value = strchr(*variable, '=') + 1, *present;
        struct text entry = { 0 };
        char name[64];

        FORMAT(name, "%.*s", (int)(value - 1 - *variable), *variable);
        present = present_value(environment, name);
        if (strstr(present, value) || (*present && !runtime->joiner))
            continue;
        text_printf(&entry, "%s=%s%s%s", name, present, *present ? runtime->joiner : "", value);
        list_add(environment, entry.data);
        added = true;
    }
    if (added)
        snprintf(method, size, "%s", *variables);
    return added;
}
