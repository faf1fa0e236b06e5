#include "probes/services/target.h"

#include "lib/list.h"
#include "probes/cgroup/owner.h"

#define MOST_CANDIDATES 10
#define SHORTEST_ID 4
#define COMM_LENGTH 15 /* the kernel cuts a longer name */

enum target_match {
    NO_MATCH,
    BY_PROCESS_NAME,
    BY_SERVICE_NAME,
    BY_HOST_UNIT /* in full, as systemctl would take it: nothing else can be meant */
};

static bool has_name(const struct group_member *member, const char *name)
{
    return strncmp(member->process.comm, name, COMM_LENGTH) == 0;
}

static bool is_unit(const char *unit, const char *target)
{
    const char *rest = skip_prefix(unit, target);

    return *target && rest && (!*rest || streq(rest, ".service"));
}

static enum target_match match(const struct process_group *group, const char *target)
{
    struct cgroup_owner owner = cgroup_owner(group->cgroup);
    bool has_id = owner.kind == OWNER_CONTAINER || owner.kind == OWNER_POD;

    if (owner.kind == OWNER_UNIT && streq(owner.name, target))
        return BY_HOST_UNIT;
    if (owner.kind != OWNER_NONE &&
        (streq(group->name, target) || is_unit(owner.name, target) ||
         is_unit(owner.inner_unit, target) || (*target && streq(owner.pod_uid, target)) ||
         (has_id && strlen(target) >= SHORTEST_ID && skip_prefix(owner.name, target))))
        return BY_SERVICE_NAME;
    for (size_t i = 0; i < group->count; i++)
        if (has_name(&group->member[i], target))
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
        if (matches ? match(group, target) != NO_MATCH : strcasestr(group->name, target) != NULL)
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

/* Lists each cgroup with processes whose path ends in `tail`, such as "/app.slice". */
static void find_cgroups(const struct process_groups *groups, const char *tail, struct list *paths)
{
    size_t length = strlen(tail);

    for (size_t i = 0; i < groups->member_count && paths->count <= MOST_CANDIDATES; i++) {
        const char *cgroup = groups->member[i].cgroup, *part = strstr(cgroup, tail);
        bool is_new = true;

        while (part && !strchr("/", part[length]))
            part = strstr(part + 1, tail);
        for (size_t k = 0; part && k < paths->count; k++)
            is_new &= !cgroup_contains(paths->item[k], cgroup);
        if (part && is_new)
            list_add(paths, check_alloc(strndup(cgroup, (size_t)(part - cgroup) + length)));
    }
}

/* Takes a path with or without the mount, or the name of a scope or a slice. If several have that
 * name, it lists them in `problem`. */
static void take_cgroup(const struct process_groups *groups, const char *target,
                        struct process_group *found, struct text *problem)
{
    const char *path = skip_prefix(target, "/sys/fs/cgroup/memory/")
                           ?: skip_prefix(target, "/sys/fs/cgroup/unified/")
                                  ?: skip_prefix(target, "/sys/fs/cgroup/") ?: target;
    CLEANUP(list_free_items) struct list paths = { 0 };

    FORMAT(found->cgroup, "/%s", path + strspn(path, "/"));
    for (size_t length = strlen(found->cgroup); length > 1 && found->cgroup[length - 1] == '/';)
        found->cgroup[--length] = '\0';
    if (!strchr(target, '/'))
        find_cgroups(groups, found->cgroup, &paths);
    if (paths.count > 1) {
        text_put(problem, "several cgroups have that name; give the path of one:");
        for (size_t i = 0; i < paths.count; i++) {
            text_put(problem, "\n  ");
            text_clean(problem, paths.item[i]);
        }
        return;
    }
    if (paths.count)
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
        enum target_match next = match(&groups->group[i], target);

        if (next == NO_MATCH)
            continue;
        only = &groups->group[i];
        how = next;
        matches = how == BY_HOST_UNIT ? 1 : matches + 1;
    }
    if (matches != 1)
        return matches;
    for (size_t i = 0; i < only->count; i++)
        if (how != BY_PROCESS_NAME || has_name(&only->member[i], target))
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
