#include "probes/services/target.h"

#include "lib/list.h"
#include "probes/cgroup/identity.h"
#include "probes/cgroup/match.h"

#define MOST_CANDIDATES 10 /* in a refusal, so that it fits a screen */

enum target_match {
    NO_MATCH,
    BY_PROCESS_NAME,
    BY_SERVICE_NAME,
    BY_POD,      /* which stands for its largest container */
    BY_HOST_UNIT /* in full, as systemctl would take it: nothing else can be meant */
};

/* The comm matches as every listing shows it. A longer name must be the process's own. */
static bool has_name(const struct process_groups *groups, const struct group_member *member,
                     const char *target)
{
    char name[PROCESS_NAME_SIZE], wanted[PROCESS_NAME_SIZE];

    CLEAN_COPY(wanted, target);
    if (streq(member->process.comm, wanted))
        return true;
    if (!skip_prefix(wanted, member->process.comm))
        return false;
    process_read_full_name(groups->root, &member->process, name);
    return streq(name, wanted);
}

/* Whether the target is the name of the unit, container or machine that the group runs in. A path
 * or a slice stands for a whole cgroup instead. */
static bool names_owner(const struct process_group *group, const char *target)
{
    char named[CGROUP_PATH_SIZE];

    if (strchr(target, '/'))
        return false;
    FORMAT(named, "%.*s", (int)cgroup_named_ancestor(group->cgroup, target), group->cgroup);
    return cgroup_owner(named).kind != OWNER_NONE;
}

static bool names_pod(const struct process_group *group, const char *target)
{
    char named[CGROUP_PATH_SIZE];

    FORMAT(named, "%.*s", (int)cgroup_named_ancestor(group->cgroup, target), group->cgroup);
    return *target != '/' && *cgroup_identify(named).pod_uid;
}

static enum target_match match(const struct process_groups *groups,
                               const struct process_group *group, const char *target)
{
    struct cgroup_owner owner = cgroup_owner(group->cgroup);

    if (owner.kind == OWNER_UNIT && streq(owner.name, target))
        return BY_HOST_UNIT;
    if (owner.kind != OWNER_NONE && (streq(group->name, target) || names_owner(group, target)))
        return BY_SERVICE_NAME;
    if (owner.kind == OWNER_POD && names_pod(group, target))
        return BY_POD;
    for (size_t i = 0; i < group->count; i++)
        if (has_name(groups, &group->member[i], target))
            return BY_PROCESS_NAME;
    return NO_MATCH;
}

static void add_candidate(struct text *problem, const struct process_group *group, size_t number)
{
    pid_t first = group->member[0].process.pid;

    if (number >= MOST_CANDIDATES)
        return text_put(problem, number == MOST_CANDIDATES ? "\n  and more" : "");
    for (size_t i = 1; i < group->count; i++)
        first = MIN(first, group->member[i].process.pid);
    text_put(problem, "\n  ");
    text_clean(problem, group->name);
    text_printf(problem, ": %s, PID %d", show_bytes(group->bytes).text, first);
    if (group->count > 1)
        text_printf(problem, " and %zu more", group->count - 1);
    text_put(problem, *group->cgroup ? ", cgroup " : "");
    text_clean(problem, group->cgroup);
}

static bool refuse(const struct process_groups *groups, const char *target, size_t matches,
                   struct text *problem)
{
    size_t listed = 0;

    text_put(problem, "\"");
    text_clean(problem, target);
    if (matches)
        text_printf(problem,
                    "\" matches %zu services; name one by its PID, unit or cgroup:", matches);
    else
        text_printf(
            problem, "\" matches no running process, unit, cgroup or container%s. Services:",
            groups->some_hidden ? ", but /proc hides other users' processes: run as root" : "");
    for (const struct process_group *group = groups->group;
         group < END_OF(groups->group, groups->count); group++)
        if (matches ? match(groups, group, target) != NO_MATCH
                    : strcasestr(group->name, target) != NULL)
            add_candidate(problem, group, listed++);
    for (size_t i = 0; !listed && i < groups->count; i++)
        add_candidate(problem, &groups->group[i], i);
    return false;
}

static void take_pid(const struct process_groups *groups, uint64_t pid, struct process_group *found)
{
    for (size_t i = 0; i < groups->member_count; i++) {
        const struct group_member *member = &groups->member[i];

        if ((uint64_t)member->process.pid != pid)
            continue;
        FORMAT(found->name, "%s", member->process.comm);
        FORMAT(found->cgroup, "%s", member->cgroup);
        group_add(found, member);
    }
}

/* Lists the cgroups with processes that the target means. */
static void find_cgroups(const struct process_groups *groups, const char *target,
                         struct list *paths)
{
    for (size_t i = 0; i < groups->member_count && paths->count <= MOST_CANDIDATES; i++) {
        const char *cgroup = groups->member[i].cgroup;
        size_t length = cgroup_named_ancestor(cgroup, target);
        bool is_new = length > 0;

        for (size_t k = 0; k < paths->count; k++)
            is_new &= !cgroup_contains(paths->item[k], cgroup);
        if (is_new)
            list_add(paths, check_alloc(strndup(cgroup, length)));
    }
}

/* Takes all processes in and below a cgroup. If the target means several, it lists them in
 * `problem`. */
static void take_cgroup(const struct process_groups *groups, const char *target,
                        struct process_group *found, struct text *problem)
{
    CLEANUP(list_free_items) struct list paths = { 0 };

    find_cgroups(groups, target, &paths);
    if (!paths.count)
        return;
    if (paths.count > 1) {
        text_put(problem, "several cgroups have that name; give the path of one:");
        for (size_t i = 0; i < paths.count; i++) {
            text_put(problem, "\n  ");
            text_clean(problem, paths.item[i]);
        }
        return;
    }
    FORMAT(found->cgroup, "%s", paths.item[0]);
    FORMAT(found->name, "%.255s",
           strrchr(found->cgroup, '/')[1] ? strrchr(found->cgroup, '/') + 1 : "/");
    for (size_t i = 0; i < groups->member_count; i++)
        if (*groups->member[i].cgroup && cgroup_contains(found->cgroup, groups->member[i].cgroup))
            group_add(found, &groups->member[i]);
}

/* Returns how many services match, and takes one that is the only one. */
static size_t take_service(const struct process_groups *groups, const char *target,
                           struct process_group *found)
{
    const struct process_group *only = NULL;
    enum target_match how = NO_MATCH;
    size_t matches = 0;

    for (size_t i = 0; i < groups->count && how != BY_HOST_UNIT; i++) {
        enum target_match next = match(groups, &groups->group[i], target);

        if (next == NO_MATCH || (next == BY_POD && how == BY_POD &&
                                 streq(cgroup_owner(only->cgroup).pod_uid,
                                       cgroup_owner(groups->group[i].cgroup).pod_uid)))
            continue;
        only = &groups->group[i];
        how = next;
        matches = how == BY_HOST_UNIT ? 1 : matches + 1;
    }
    if (matches != 1)
        return matches;
    for (size_t i = 0; i < only->count; i++)
        if (how != BY_PROCESS_NAME || has_name(groups, &only->member[i], target))
            group_add(found, &only->member[i]);
    FORMAT(found->name, "%s", found->count == only->count ? only->name : target);
    FORMAT(found->cgroup, "%s", only->cgroup);
    return 1;
}

bool target_find(const struct process_groups *groups, const char *target,
                 struct process_group *found, struct text *problem)
{
    size_t matches = 0;
    uint64_t pid;

    if (parse_count(target, &pid) == 0)
        take_pid(groups, pid, found);
    if (!found->count)
        matches = take_service(groups, target, found);
    if (!found->count && !matches && *target)
        take_cgroup(groups, target, found, problem);
    if (!found->count)
        return !problem->length && refuse(groups, target, matches, problem);
    group_finish(found, groups);
    return true;
}
