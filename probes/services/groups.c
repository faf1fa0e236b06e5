#include "probes/services/groups.h"

#include "probes/cgroup/identity.h"
#include "probes/process/round.h"

/* A cgroup's totals stand for a group that holds this share of its memory. The rest leaves room for
 * a shell or a supervisor beside the service. */
#define NEARLY_ALL 0.95

double member_bytes(const struct group_member *member)
{
    const struct process_memory *memory = &member->memory;

    return (isnan(memory->anon) ? memory->resident : memory->anon + or_zero(memory->shmem)) +
           or_zero(memory->hugetlb);
}

void group_add(struct process_group *group, const struct group_member *member)
{
    *APPEND(group->member, group->count) = *member;
}

static int largest_member_first(const void *a, const void *b)
{
    const struct group_member *left = a, *right = b;
    double difference = member_bytes(right) - member_bytes(left);

    return difference == 0 ? left->process.pid - right->process.pid : difference > 0 ? 1 : -1;
}

static double anon_bytes(const struct group_member *member, size_t count, const char *cgroup)
{
    double sum = 0;

    for (size_t i = 0; i < count; i++)
        if (cgroup_contains(cgroup, member[i].cgroup))
            sum += or_zero(member[i].memory.anon);
    return sum;
}

/* Members map the same shared memory, so only the largest share of it counts. */
static void weigh(struct process_group *group)
{
    double anon = 0, most_shared = 0;

    qsort(group->member, group->count, sizeof *group->member, largest_member_first);
    for (const struct group_member *member = group->member;
         member < END_OF(group->member, group->count); member++) {
        anon += or_zero(member->memory.anon);
        most_shared = fmax(most_shared, member_bytes(member) - or_zero(member->memory.anon));
    }
    group->bytes = anon + most_shared;
}

static bool fills_cgroup(const struct process_group *group, const struct process_groups *groups)
{
    bool is_below_root = strlen(group->cgroup) > 1;
    bool may_hide_strangers = groups->some_hidden && cgroup_owner(group->cgroup).kind == OWNER_NONE;

    return is_below_root && !may_hide_strangers &&
           anon_bytes(group->member, group->count, group->cgroup) >=
               NEARLY_ALL * anon_bytes(groups->member, groups->member_count, group->cgroup);
}

void group_finish(struct process_group *group, const struct process_groups *groups)
{
    weigh(group);
    group->fills_cgroup = fills_cgroup(group, groups);
}

void group_free(struct process_group *group)
{
    free(group->member);
    *group = (struct process_group){ 0 };
}

static int read_members(struct root *root, struct process_groups *groups)
{
    CLEANUP(process_list_free) struct process_list all = { 0 };
    struct process self = { 0 };
    int r = process_list_read(root, NULL, &all);

    if (r < 0)
        return r;
    process_read(root, PROCESS_SELF, &self);
    groups->some_hidden = !all.count || all.process[0].pid != 1;
    for (const struct process *process = all.process; process < END_OF(all.process, all.count);
         process++) {
        struct process_memory memory;
        char cgroup[CGROUP_PATH_SIZE];

        if (process->is_kernel_thread || process->pid == self.pid ||
            process_is_round(root, process))
            continue;
        memory = process_read_memory(root, process->pid);
        if (isnan(memory.resident))
            continue;
        process_read_cgroup(root, process->pid, cgroup);
        *APPEND(groups->member, groups->member_count) =
            (struct group_member){ *process, memory, check_alloc(strdup(cgroup)) };
    }
    return 0;
}

static int compare_pid(const void *pid, const void *member)
{
    return *(const pid_t *)pid - ((const struct group_member *)member)->process.pid;
}

/* Its oldest ancestor with the same name and cgroup. The steps are bounded because the listing is
 * not atomic, so the parents could form a cycle. */
static pid_t first_of_family(const struct process_groups *groups, const struct group_member *member)
{
    for (size_t steps = 0; steps < groups->member_count; steps++) {
        const struct group_member *parent =
            bsearch(&member->process.parent, groups->member, groups->member_count, sizeof *member,
                    compare_pid);

        if (!parent || parent->process.started > member->process.started ||
            !streq(parent->process.comm, member->process.comm) ||
            !streq(parent->cgroup, member->cgroup))
            break;
        member = parent;
    }
    return member->process.pid;
}

/* What the members of one service have in common. */
struct group_key {
    const struct group_member *member;
    size_t length; /* of the service's own cgroup */
    pid_t family;  /* 0 where that cgroup has an owner */
};

static int compare_keys(const void *a, const void *b)
{
    const struct group_key *left = a, *right = b;

    if (left->family != right->family)
        return left->family - right->family;
    if (left->length != right->length)
        return left->length < right->length ? -1 : 1;
    return strncmp(left->member->cgroup, right->member->cgroup, left->length);
}

static void name_group(struct process_group *group)
{
    struct cgroup_owner owner = cgroup_owner(group->cgroup);
    const char *comm = group->member[0].process.comm;

    if (owner.kind == OWNER_NONE)
        FORMAT(group->name, "%s", comm);
    else if (*cgroup_identify(group->cgroup).kubernetes.container)
        FORMAT(group->name, "%.255s", cgroup_title(group->cgroup).text);
    else if (owner.kind == OWNER_CONTAINER || owner.kind == OWNER_POD)
        FORMAT(group->name, "%.200s in %.*s", *owner.inner_unit ? owner.inner_unit : comm,
               SHORT_CONTAINER_ID, owner.name);
    else if (*owner.inner_unit)
        FORMAT(group->name, "%.120s in %.120s", owner.inner_unit, owner.name);
    else
        FORMAT(group->name, "%s", owner.name);
}

static int largest_group_first(const void *a, const void *b)
{
    const struct process_group *left = a, *right = b;

    return left->bytes == right->bytes  ? left->member->process.pid - right->member->process.pid
           : left->bytes < right->bytes ? 1
                                        : -1;
}

int groups_read(struct root *root, struct process_groups *groups)
{
    CLEANUP(free_pointer) struct group_key *keys = NULL;
    struct process_group *group = NULL;
    int r = read_members(root, groups);

    groups->root = root;
    if (r < 0 || !groups->member_count)
        return r;
    keys = check_alloc(calloc(groups->member_count, sizeof *keys));
    for (size_t i = 0; i < groups->member_count; i++) {
        const struct group_member *member = &groups->member[i];
        size_t length = cgroup_owner(member->cgroup).length;

        keys[i] = (struct group_key){ member, length ?: strlen(member->cgroup),
                                      length ? 0 : first_of_family(groups, member) };
    }
    qsort(keys, groups->member_count, sizeof *keys, compare_keys);
    for (size_t i = 0; i < groups->member_count; i++) {
        if (!group || compare_keys(&keys[i - 1], &keys[i])) {
            group = memset(APPEND(groups->group, groups->count), 0, sizeof *group);
            FORMAT(group->cgroup, "%.*s", (int)keys[i].length, keys[i].member->cgroup);
        }
        group_add(group, keys[i].member);
    }
    for (size_t i = 0; i < groups->count; i++) {
        weigh(&groups->group[i]);
        name_group(&groups->group[i]);
    }
    qsort(groups->group, groups->count, sizeof *groups->group, largest_group_first);
    return 0;
}

void groups_free(struct process_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++)
        group_free(&groups->group[i]);
    for (size_t i = 0; i < groups->member_count; i++)
        free(groups->member[i].cgroup);
    free(groups->group);
    free(groups->member);
    *groups = (struct process_groups){ 0 };
}
