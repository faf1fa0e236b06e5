#include "probes/process/round.h"

#include "probes/cgroup/identity.h"

static bool is_daemons_cgroup(const char *cgroup)
{
    return streq(cgroup, "/" DAEMON_SLICE "/" DAEMON_UNIT);
}

static bool is_own_cgroup(struct root *root, const char *cgroup)
{
    char own[CGROUP_PATH_SIZE];

    process_read_cgroup(root, PROCESS_SELF, own);
    return *own && streq(cgroup, own);
}

static bool has_trusted_user(struct root *root, pid_t pid)
{
    uint64_t uid;
    char path[64];

    FORMAT(path, "%s/status", process_directory(pid).text);
    return root_find_count(root, path, "Uid", &uid) == 0 && (uid == 0 || uid == getuid());
}

/* The cgroup is the daemon's, since under cgroup v1 a process that is exiting shows none. */
bool process_is_round(struct root *root, const struct process *process)
{
    char cgroup[CGROUP_PATH_SIZE];
    struct process daemon;

    if (!streq(process->comm, ROUND_PROCESS_NAME) ||
        process_read(root, process->parent, &daemon) < 0 ||
        !streq(daemon.comm, DAEMON_PROCESS_NAME))
        return false;
    process_read_cgroup(root, daemon.pid, cgroup);
    if (is_daemons_cgroup(cgroup))
        return true;
    if (owner_is_isolated(cgroup_owner(cgroup).kind) && !is_own_cgroup(root, cgroup))
        return false;
    return has_trusted_user(root, daemon.pid);
}

void rounds_find(struct root *root, bool only_siblings, struct process_list *rounds)
{
    size_t kept = 0;

    if (!only_siblings || process_list_siblings(root, ROUND_PROCESS_NAME, rounds) < 0)
        process_list_read(root, ROUND_PROCESS_NAME, rounds);
    for (size_t i = 0; i < rounds->count; i++)
        if (process_is_round(root, &rounds->process[i]))
            rounds->process[kept++] = rounds->process[i];
    rounds->count = kept;
}

bool was_round(struct root *root, const char *comm, const char *cgroup)
{
    return streq(comm, ROUND_PROCESS_NAME) &&
           (is_daemons_cgroup(cgroup) || is_own_cgroup(root, cgroup));
}
