#include "probes/services/guest.h"

#define KVM_DIRECTORY "sys/kernel/debug/kvm"

#define MOST_MEMBERS 8 /* a VM's memory is in one of its service's largest processes */

const uint64_t guest_page_sizes[GUEST_SIZES] = { 4 * KIB, 2 * MIB, GIB };

void guests_list(struct root *root, struct names *guests)
{
    root_list_directories(root, guests, KVM_DIRECTORY);
}

/* A VM's directory is named "THREAD-FD", after the thread that made it. */
static bool runs_guest(struct root *root, pid_t pid, const char *guest)
{
    uint64_t thread;
    char path[80];

    if (scan_count(&guest, &thread) < 0)
        return false;
    FORMAT(path, "proc/%d/task/%s", pid, show_count(thread).text);
    return root_has(root, path);
}

/* QEMU names its threads only with -name debug-threads=on, which libvirt passes. */
static bool has_migration_thread(struct root *root, pid_t pid)
{
    CLEANUP(names_free) struct names threads = { 0 };
    char *comm;

    root_list_directories(root, &threads, "proc/%d/task", pid);
    for (size_t i = 0; i < threads.count; i++)
        if (root_read(root, ROOT_ONCE, &comm, "proc/%d/task/%s/comm", pid, threads.name[i]) == 0 &&
            (skip_prefix(comm, "live_migration") || skip_prefix(comm, "mig/src")))
            return true;
    return false;
}

/* These files take no pread, which is how a root reads. */
static bool read_statistic(struct root *root, const char *guest, const char *name, uint64_t *count)
{
    CLEANUP(close_fd) const int fd = root_open_file(root, KVM_DIRECTORY "/%s/%s", guest, name);
    char text[32] = "";

    return fd >= 0 && read(fd, text, sizeof text - 1) > 0 && parse_count(text, count) == 0;
}

static void add_guest(struct guest_memory *memory, struct root *root, const char *guest, pid_t pid)
{
    static const char *const files[GUEST_SIZES] = { "pages_4k", "pages_2m", "pages_1g" };
    uint64_t pages[GUEST_SIZES], splits = 0;

    for (size_t i = 0; i < GUEST_SIZES; i++)
        if (!read_statistic(root, guest, files[i], &pages[i]))
            return;
    read_statistic(root, guest, "nx_lpage_splits", &splits);
    memory->is_known = true;
    for (size_t i = 0; i < GUEST_SIZES; i++)
        memory->bytes[i] += (double)pages[i] * (double)guest_page_sizes[i];
    memory->split_for_code += (double)splits * (double)guest_page_sizes[1];
    memory->is_migrating |= has_migration_thread(root, pid);
}

struct guest_memory guest_memory_read(struct root *root, const struct names *guests,
                                      const struct process_group *group)
{
    struct guest_memory memory = { 0 };

    for (size_t i = 0; i < guests->count; i++)
        for (size_t k = 0; k < MIN(group->count, MOST_MEMBERS); k++)
            if (runs_guest(root, group->member[k].process.pid, guests->name[i]))
                add_guest(&memory, root, guests->name[i], group->member[k].process.pid);
    return memory;
}
