/* The few kernel types that the programs read. CO-RE finds each field's real place at load time,
 * so the build needs neither BTF nor the target's headers. */
#pragma once

typedef unsigned char __u8;
typedef unsigned short __u16, __be16;
typedef unsigned int __u32, __be32, __wsum;
typedef unsigned long long __u64;
typedef int __s32;
typedef long long __s64;

#include <bpf/bpf_helpers.h>

#include <bpf/bpf_core_read.h>
#include <stdbool.h>

#define BPF_MAP_TYPE_HASH 1
#define BPF_MAP_TYPE_RINGBUF 27
#define BPF_ANY 0
#define BPF_NOEXIST 1
#define PF_KTHREAD 0x00200000

#define KERNEL_TYPE __attribute__((preserve_access_index))

struct kernfs_node {
    const char *name;
} KERNEL_TYPE;

struct cgroup_root {
    int hierarchy_id; /* 0 for v2 */
} KERNEL_TYPE;

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
    __u64 serial_nr;
} KERNEL_TYPE;

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
    struct cgroup_root *root;
    int level;
} KERNEL_TYPE;

struct css_set {
    struct cgroup_subsys_state *subsys[1];
    struct cgroup *dfl_cgrp;
} KERNEL_TYPE;

struct ns_common {
    unsigned inum;
} KERNEL_TYPE;

struct pid_namespace {
    struct ns_common ns;
} KERNEL_TYPE;

struct upid {
    int nr;
    struct pid_namespace *ns;
} KERNEL_TYPE;

struct pid {
    unsigned level;
    struct upid numbers[1];
} KERNEL_TYPE;

struct pglist_data {
    int node_id;
} KERNEL_TYPE;

struct zone {
    struct pglist_data *zone_pgdat;
} KERNEL_TYPE;

struct compact_control {
    struct zone *zone;
    int order;
    bool direct_compaction, proactive_compaction;
} KERNEL_TYPE;

struct capture_control {
    struct compact_control *cc;
} KERNEL_TYPE;

typedef struct {
    unsigned val;
} KERNEL_TYPE kuid_t;

struct cred {
    kuid_t uid;
} KERNEL_TYPE;

struct task_struct {
    const struct cred *real_cred;
    unsigned flags;
    struct task_struct *group_leader, *real_parent;
    struct pid *thread_pid;
    char comm[16];
    struct css_set *cgroups;
    struct capture_control *capture_control;
} KERNEL_TYPE;

struct mm_struct {
    struct task_struct *owner; /* only with the memory controller */
} KERNEL_TYPE;
