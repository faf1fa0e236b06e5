#include "probes/host/thp_policy.h"

static int unless_missing(int r)
{
    return r == -ENOENT ? 0 : r;
}

static int read_enabled(struct root *root, enum root_caching caching, struct thp_policy *policy)
{
    return root_read_mode(root, caching, policy->enabled, "%s/enabled", policy->directory);
}

static int read_defrag(struct root *root, enum root_caching caching, struct thp_policy *policy)
{
    char *choices;
    int r = root_read(root, caching, &choices, "%s/defrag", policy->directory);

    if (r < 0)
        return unless_missing(r);
    if (parse_mode(choices, policy->defrag) < 0)
        return root_garbled(root, "has no single [active] word");
    policy->can_defer = strstr(choices, "defer") != NULL;
    return 0;
}

static int read_shmem(struct root *root, enum root_caching caching, struct thp_policy *policy)
{
    return unless_missing(
        root_read_mode(root, caching, policy->shmem, "%s/shmem_enabled", policy->directory));
}

static int read_switch(struct root *root, enum root_caching caching, const char *directory,
                       const char *name, double *value)
{
    uint64_t count;
    int r = root_read_count(root, caching, &count, "%s/%s", directory, name);

    if (r == 0)
        *value = (double)count;
    return unless_missing(r);
}

static int read_switches(struct root *root, enum root_caching caching, struct thp_policy *policy)
{
    return read_switch(root, caching, policy->directory, "use_zero_page", &policy->use_zero_page)
               ?: read_switch(root, caching, policy->directory, "shrink_underused",
                              &policy->shrink_underused);
}

int thp_policy_read_top(struct root *root, struct thp_policy *policy)
{
    int r;

    FORMAT(policy->directory, "%s", thp_directory(root));
    r = read_enabled(root, ROOT_KEEP_OPEN, policy);
    r = r ?: read_defrag(root, ROOT_KEEP_OPEN, policy);
    r = r ?: read_shmem(root, ROOT_KEEP_OPEN, policy);
    return r ?: read_switches(root, ROOT_SETTING, policy);
}

static int read_size(struct root *root, enum root_caching caching, const char *parent,
                     struct thp_size_modes *size)
{
    const struct directory directory = size_directory(parent, size->page_size);
    int r = root_read_mode(root, caching, size->enabled, "%s/enabled", directory.path);

    return unless_missing(r)
               ?: unless_missing(root_read_mode(root, caching, size->shmem, "%s/shmem_enabled",
                                                directory.path));
}

static int read_sizes(struct root *root, enum root_caching list_caching, enum root_caching caching,
                      struct thp_modes_by_size *modes)
{
    const char *parent = thp_directory(root);
    struct page_sizes sizes;
    int r = host_page_sizes(root, list_caching, parent, &sizes);

    for (modes->count = 0; r == 0 && modes->count < sizes.count; modes->count++) {
        modes->size[modes->count] = (struct thp_size_modes){ sizes.bytes[modes->count] };
        r = read_size(root, caching, parent, &modes->size[modes->count]);
    }
    return r;
}

int thp_policy_read_sizes(struct root *root, struct thp_modes_by_size *modes)
{
    return read_sizes(root, ROOT_FIXED, ROOT_SETTING, modes);
}

struct thp_policy thp_policy_read(struct root *root)
{
    struct thp_policy policy = UNKNOWN_THP_POLICY;

    FORMAT(policy.directory, "%s", thp_directory(root));
    read_enabled(root, ROOT_ONCE, &policy);
    read_defrag(root, ROOT_ONCE, &policy);
    read_shmem(root, ROOT_ONCE, &policy);
    read_switches(root, ROOT_ONCE, &policy);
    read_sizes(root, ROOT_ONCE, ROOT_ONCE, &policy.by_size);
    return policy;
}

static void visit_size(uint64_t page_size, const char *file, const char *mode,
                       thp_setting_fn *visit, void *data)
{
    char name[64];

    if (!*mode)
        return;
    FORMAT(name, "hugepages-%.20skB/%s", show_count(page_size / KIB).text, file);
    visit(data, name, mode);
}

void thp_policy_visit(const struct thp_policy *policy, thp_setting_fn *visit, void *data)
{
    if (*policy->enabled)
        visit(data, "enabled", policy->enabled);
    if (*policy->defrag)
        visit(data, "defrag", policy->defrag);
    if (*policy->shmem)
        visit(data, "shmem_enabled", policy->shmem);
    if (!isnan(policy->use_zero_page))
        visit(data, "use_zero_page", show_real(policy->use_zero_page).text);
    if (!isnan(policy->shrink_underused))
        visit(data, "shrink_underused", show_real(policy->shrink_underused).text);
    for (size_t i = 0; i < policy->by_size.count; i++) {
        const struct thp_size_modes *size = &policy->by_size.size[i];

        visit_size(size->page_size, "enabled", size->enabled, visit, data);
        visit_size(size->page_size, "shmem_enabled", size->shmem, visit, data);
    }
}

const struct thp_size_modes *thp_size_modes(const struct thp_policy *policy, uint64_t page_size)
{
    static const struct thp_size_modes none;

    for (size_t i = 0; i < policy->by_size.count; i++)
        if (policy->by_size.size[i].page_size == page_size)
            return &policy->by_size.size[i];
    return &none;
}

static struct thp_mode mode_in_force(const struct thp_policy *policy, uint64_t page_size,
                                     const char *file, const char *own, const char *top)
{
    struct thp_mode mode;

    if (*own && !streq(own, "inherit")) {
        FORMAT(mode.mode, "%s", own);
        FORMAT(mode.file, "/%.100s/%s", size_directory(policy->directory, page_size).path, file);
    } else {
        FORMAT(mode.mode, "%s", top);
        FORMAT(mode.file, "/%s/%s", policy->directory, file);
    }
    return mode;
}

struct thp_mode thp_anon_mode(const struct thp_policy *policy, uint64_t page_size)
{
    return mode_in_force(policy, page_size, "enabled", thp_size_modes(policy, page_size)->enabled,
                         policy->enabled);
}

struct thp_mode thp_shmem_mode(const struct thp_policy *policy, uint64_t page_size)
{
    /* "deny" at the top outranks a size's own mode. */
    const char *own = streq(policy->shmem, "deny") ? "" : thp_size_modes(policy, page_size)->shmem;

    return mode_in_force(policy, page_size, "shmem_enabled", own, policy->shmem);
}

enum thp_grant thp_grant(const char *mode)
{
    if (streq(mode, "madvise") || streq(mode, "advise"))
        return GRANT_ON_REQUEST;
    return !*mode || streq(mode, "never") || streq(mode, "deny") ? GRANT_NONE : GRANT_ALWAYS;
}

bool thp_grants_more(const char *mode, const char *other)
{
    const enum thp_grant grant = thp_grant(mode), less = thp_grant(other);

    return grant != less && (grant == GRANT_ALWAYS || less == GRANT_NONE);
}
