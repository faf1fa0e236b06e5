/* A process, and the list of a host's processes.
 * A function that fails returns a negative errno, and leaves the cause in root->error. */
#pragma once

#include "probes/cgroup/cgroup.h"

/* In place of a pid: the caller, whatever its number is in the root's procfs. */
#define PROCESS_SELF 0

/* From /proc/PID/stat, which everyone may read. */
struct process {
    pid_t pid, parent;
    uint64_t started; /* in ticks since boot; tells it from another process with the same pid */
    char comm[64];    /* cleaned */
    bool is_kernel_thread;
    bool is_exiting, has_exited; /* in between, its memory is still being freed */
    uint64_t faults, cpu_ticks;
    uint64_t stack; /* where it starts, which an exec changes; 0 without the right to trace it */
};

/* "proc/812" or "proc/self". */
struct word process_directory(pid_t pid);

/* Returns 0 or -EBADMSG. */
int process_parse(const char *stat, struct process *process);
int process_read(struct root *root, pid_t pid, struct process *process);

/* Call this after reading a process's other files. If it holds, they were its own and complete. */
bool process_is_running(struct root *root, const struct process *process);

/* The same, and it has not executed another program either. */
bool process_is_unchanged(struct root *root, const struct process *process);

/* From /proc/PID/status, which everyone may read, and which takes no lock. In bytes. They are NAN
 * for a process that has no memory: a kernel thread, or one that is exiting. */
struct process_memory {
    double resident, anon, hugetlb, shmem;
    bool thp_disabled; /* by PR_SET_THP_DISABLE, or since the kernel has no THP; told from 5.0 */
    double pinned, locked, page_tables;
};
struct process_memory process_read_memory(struct root *root, pid_t pid);

/* Its path in the root's tree, as cgroup_resolve gives it. The path is not cleaned, and is empty if
 * it is not known. */
void process_read_cgroup(struct root *root, pid_t pid, char path[CGROUP_PATH_SIZE]);

/* The nodes that its memory policy binds it to, as in "0-1"; empty if there is none. */
void process_read_binding(struct root *root, pid_t pid, char nodes[64]);

/* Its comm, cleaned. If the kernel cut that at 15 bytes, the rest comes from the name of its
 * program or script. Reading that takes its mmap lock. */
#define PROCESS_NAME_SIZE 256
void process_read_full_name(struct root *root, const struct process *process,
                            char name[PROCESS_NAME_SIZE]);

/* Zero-initialised is empty. */
struct process_list {
    struct process *process;
    size_t count;
};

/* Replaces the list with the processes of that name, or with all if it is NULL, by rising pid. */
int process_list_read(struct root *root, const char *comm, struct process_list *list);

/* The same among the children of our parent's first thread. Not every kernel lists those. */
int process_list_siblings(struct root *root, const char *comm, struct process_list *list);
void process_list_add(struct process_list *list, const struct process *process);
bool process_list_has(const struct process_list *list, const struct process *process);
void process_list_free(struct process_list *list);
