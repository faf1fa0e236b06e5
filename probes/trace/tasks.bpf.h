/* A task's name and cgroup, and its row in the task map. */
#pragma once

#include "probes/trace/kernel.bpf.h"
#include "probes/trace/shared.h"

#define ADD(counter, amount) ((void)__sync_fetch_and_add(&(counter), amount))

const volatile struct trace_setup setup = { 0 };
struct trace_totals totals = { 0 };
volatile struct task_mailbox mailbox = { 0 };

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, TASK_ROWS);
    __type(key, struct task_key);
    __type(value, struct task_value);
} tasks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, 64 << 10);
} events SEC(".maps");

/* An index below `slots`. The barriers make clang use the very register that it has checked. */
static __always_inline __u64 clamp_index(__u64 value, __u64 slots)
{
    barrier_var(value);
    if (value >= slots)
        value = slots - 1;
    barrier_var(value);
    return value;
}

static __always_inline struct task_struct *current(void)
{
    return (struct task_struct *)bpf_get_current_task();
}

static __always_inline __u32 current_thread(void)
{
    return (__u32)bpf_get_current_pid_tgid();
}

/* Skipping 0 avoids a write to a shared cache line. Also, clang turns adding a constant 0 into an
 * atomic "or", which kernels before 5.12 refuse. */
static __always_inline void add_nonzero(__u64 *counter, __u64 amount)
{
    if (amount)
        ADD(*counter, amount);
}

static __always_inline void add_sum(struct stall_sum *sum, const struct stall_sum *more)
{
    add_nonzero(&sum->count, more->count);
    add_nonzero(&sum->nanoseconds, more->nanoseconds);
    add_nonzero(&sum->gained, more->gained);
    if (more->order)
        sum->order = more->order;
}

/* A process's pid and namespace, as it sees them itself. */
static __always_inline struct upid *innermost_pid(struct task_struct *task)
{
    struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
    __u64 offset = (__u64)BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid);

    return (void *)((char *)&pid->numbers + offset);
}

/* The loader knows its pid only within its own namespace, which may be a container's. */
static __noinline bool is_loader(struct task_struct *task)
{
    struct upid *innermost = innermost_pid(task);

    return (__u64)BPF_CORE_READ(innermost, nr) == setup.own_pid &&
           BPF_CORE_READ(innermost, ns, ns.inum) == setup.own_namespace;
}

static __always_inline void write_comm(char comm[COMM_SIZE], struct task_struct *task)
{
    struct task_struct *leader = BPF_CORE_READ(task, group_leader);

    bpf_probe_read_kernel_str(comm, COMM_SIZE, &leader->comm);
}

/* The memory cgroup if that controller is on v1, and otherwise the task's v2 cgroup. */
static __noinline struct cgroup *cgroup_of(struct task_struct *task)
{
    struct css_set *set = BPF_CORE_READ(task, cgroups);
    struct cgroup_subsys_state *memory = NULL;

    if (setup.memory_controller >= 0)
        bpf_probe_read_kernel(&memory, sizeof memory,
                              (void **)&set->subsys + setup.memory_controller);
    if (memory && BPF_CORE_READ(memory, cgroup, root, hierarchy_id))
        return BPF_CORE_READ(memory, cgroup);
    return BPF_CORE_READ(set, dfl_cgrp);
}

union short_name {
    char text[COMM_SIZE];
    __u64 words[2];
};

static __noinline bool is_named(const char *name, const union short_name *wanted)
{
    union short_name found = { .words = { 0 } };

    bpf_probe_read_kernel_str(found.text, COMM_SIZE, name);
    return found.words[0] == wanted->words[0] && found.words[1] == wanted->words[1];
}

static __always_inline bool has_comm(struct task_struct *task, const union short_name *comm)
{
    struct task_struct *leader = BPF_CORE_READ(task, group_leader);

    return is_named((const char *)&leader->comm, comm);
}

/* The rule of probes/process/round.h, with PID namespaces standing for containers. */
static __noinline bool is_trusted_daemon(struct task_struct *task)
{
    static const union short_name comm = { DAEMON_PROCESS_NAME }, slice = { DAEMON_SLICE },
                                  unit = { DAEMON_UNIT };
    struct cgroup *cgroup = cgroup_of(task);
    struct upid *innermost = innermost_pid(task);
    __u64 uid = BPF_CORE_READ(task, real_cred, uid.val);

    if (!has_comm(task, &comm))
        return false;
    if (BPF_CORE_READ(cgroup, level) == 2 && is_named(BPF_CORE_READ(cgroup, kn, name), &unit) &&
        is_named(BPF_CORE_READ(cgroup, self.parent, cgroup, kn, name), &slice))
        return true;
    return (uid == 0 || uid == setup.own_uid) &&
           (BPF_CORE_READ(task, thread_pid, level) == 0 ||
            BPF_CORE_READ(innermost, ns, ns.inum) == setup.own_namespace);
}

/* The loader, one of its children, or the round of another daemon. */
static __noinline bool is_own(struct task_struct *task)
{
    static const union short_name round = { ROUND_PROCESS_NAME };
    struct task_struct *parent = BPF_CORE_READ(task, real_parent);

    return is_loader(task) || is_loader(parent) ||
           (has_comm(task, &round) && is_trusted_daemon(parent));
}

/* Done here and not by the loader, since the cgroup may be gone by the time that looks. */
static __noinline void write_path(struct raw_path *path, struct cgroup *cgroup)
{
    path->length = 0;
    path->whole = false;
    /* Linux 6.1 refuses some loops for the order of their instructions alone. */
#pragma unroll
    for (int depth = 0; depth <= PATH_DEPTH; depth++) {
        struct cgroup *parent = BPF_CORE_READ(cgroup, self.parent, cgroup);
        const char *name = BPF_CORE_READ(cgroup, kn, name);
        /* Read back from the map, so that the verifier sees one state for each turn. */
        __u64 at = *(volatile __u16 *)&path->length;
        long size;

        if (!parent) {
            path->whole = true;
            return;
        }
        if (at > PATH_ROOM || depth == PATH_DEPTH)
            return;
        size = bpf_probe_read_kernel_str(path->names + at, PATH_NAME_SIZE, name);
        if (size <= 0)
            return;
        path->length = (__u16)(at + size);
        cgroup = parent;
    }
}

static __always_inline struct task_value *task_row(const struct task_key *key,
                                                   struct cgroup *cgroup)
{
    static const struct task_value empty;
    struct task_value *row = bpf_map_lookup_elem(&tasks, key);
    char wake_up = 0;
    bool is_new;

    if (row)
        return row;
    is_new = bpf_map_update_elem(&tasks, key, &empty, BPF_NOEXIST) == 0;
    row = bpf_map_lookup_elem(&tasks, key);
    if (row && is_new) {
        write_path(&row->path, cgroup);
        ADD(mailbox.inserted, 1);
        if (mailbox.inserted - mailbox.removed >= TASK_ROWS / 2)
            bpf_ringbuf_output(&events, &wake_up, sizeof wake_up, 0);
    }
    return row;
}

static __noinline void charge(struct task_struct *task, __u64 kind, const struct stall_sum *more)
{
    struct cgroup *cgroup = cgroup_of(task);
    struct task_key key = { .cgroup = BPF_CORE_READ(cgroup, self.serial_nr), .kind = kind };
    struct task_value *row;
    __u64 epoch = mailbox.epoch;

    write_comm(key.comm, task);
    ADD(mailbox.writers[epoch & 1], 1);
    /* Read again: either the loader sees this writer, or this writer sees the new epoch. */
    key.epoch = mailbox.epoch;
    row = task_row(&key, cgroup);
    if (row) {
        add_sum(&row->sum, more);
    } else {
        add_sum(&totals.unnamed[clamp_index(kind, KINDS)], more);
        ADD(totals.lost[LOSS_TASKS_FULL], 1);
    }
    ADD(mailbox.writers[epoch & 1], -1);
}
