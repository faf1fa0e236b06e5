#include "probes/process/process.h"

#include "probes/cgroup/namespace.h"

/* The fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_MINOR_FAULTS = 10,
    STAT_MAJOR_FAULTS = 12,
    STAT_USER_TICKS = 14,
    STAT_SYSTEM_TICKS = 15,
    STAT_THREADS = 20,
    STAT_STARTED = 22,
    STAT_STACK = 28,
};
#define PF_EXITING 0x4
#define PF_KTHREAD 0x200000
#define COMM_LENGTH 15 /* the kernel cuts a longer name */

struct word process_directory(pid_t pid)
{
    struct word directory = { "proc/self" };

    if (pid != PROCESS_SELF)
        FORMAT(directory.text, "proc/%d", pid);
    return directory;
}

/* "812 (any) name) S 790 812 812 0 -1 4194304 102 0 0 0 3 1 0 0 20 0 1 0 5471 ..." */
int process_parse(const char *stat, struct process *process)
{
    const char *at = stat, *name, *name_end = strrchr(stat, ')');
    uint64_t pid, field[STAT_STACK + 1] = { 0 };
    char comm[sizeof process->comm];

    if (scan_count(&at, &pid) < 0 || pid > INT_MAX || !(name = skip_prefix(at, " (")) ||
        !name_end || strlen(name_end) < strlen(") S"))
        return -EBADMSG;
    at = name_end + strlen(") S");
    for (int i = STAT_STATE + 1; i <= STAT_STACK; i++) {
        at = skip_prefix(at, " -") ?: at; /* none of the fields that are used can be negative */
        if (scan_count(&at, &field[i]) < 0 && i <= STAT_STARTED)
            return -EBADMSG;
    }
    *process = (struct process){
        .pid = (pid_t)pid,
        .parent = (pid_t)field[STAT_PARENT],
        .started = field[STAT_STARTED],
        .is_kernel_thread = field[STAT_FLAGS] & PF_KTHREAD,
        .is_exiting = field[STAT_FLAGS] & PF_EXITING,
        .has_exited = strchr("ZX", name_end[2]) && field[STAT_THREADS] <= 1,
        .faults = field[STAT_MINOR_FAULTS] + field[STAT_MAJOR_FAULTS],
        .cpu_ticks = field[STAT_USER_TICKS] + field[STAT_SYSTEM_TICKS],
        .stack = field[STAT_STACK],
    };
    FORMAT(comm, "%.*s", (int)(name_end - name), name);
    CLEAN_COPY(process->comm, comm);
    return 0;
}

static int read_text(struct root *root, pid_t pid, const char *file, char **text)
{
    return root_read(root, ROOT_ONCE, text, "%s/%s", process_directory(pid).text, file);
}

int process_read(struct root *root, pid_t pid, struct process *process)
{
    char *stat;
    int r = read_text(root, pid, "stat", &stat);

    if (r == 0 && process_parse(stat, process) < 0)
        return root_garbled(root, "is not the stat file of a process");
    return r;
}

static bool is_same(const struct process *a, const struct process *b)
{
    return a->pid == b->pid && a->started == b->started;
}

bool process_is_running(struct root *root, const struct process *process)
{
    struct process now;

    return process_read(root, process->pid, &now) == 0 && is_same(&now, process) && !now.is_exiting;
}

bool process_is_unchanged(struct root *root, const struct process *process)
{
    struct process now;

    return process_read(root, process->pid, &now) == 0 && is_same(&now, process) &&
           !now.is_exiting && now.stack == process->stack && streq(now.comm, process->comm);
}

struct process_memory process_read_memory(struct root *root, pid_t pid)
{
    char *status;

    if (read_text(root, pid, "status", &status) < 0)
        return (struct process_memory){ NAN, NAN, NAN, NAN, false, NAN, NAN, NAN };
    return (struct process_memory){ find_real(status, "VmRSS"),
                                    find_real(status, "RssAnon"),
                                    find_real(status, "HugetlbPages"),
                                    find_real(status, "RssShmem"),
                                    find_real(status, "THP_enabled") == 0,
                                    find_real(status, "VmPin"),
                                    find_real(status, "VmLck"),
                                    find_real(status, "VmPTE") };
}

void process_read_cgroup(struct root *root, pid_t pid, char path[CGROUP_PATH_SIZE])
{
    char *text;

    *path = '\0';
    if (read_text(root, pid, "cgroup", &text) == 0)
        cgroup_resolve(root, text, path);
}

/* Takes the program's name from a path or a title, as in "/usr/bin/NAME" or "NAME: worker", if it
 * starts with `comm`. */
static bool take_full_name(const char *text, const char *comm, char name[PROCESS_NAME_SIZE])
{
    for (const char *at = text; (at = strstr(at, comm)); at++) {
        size_t length = COMM_LENGTH + strcspn(at + COMM_LENGTH, "/: ");
        char found[PROCESS_NAME_SIZE];

        if ((at != text && at[-1] != '/') || at[length] == '/')
            continue;
        FORMAT(found, "%.*s", (int)length, at);
        clean_copy(name, PROCESS_NAME_SIZE, found);
        return true;
    }
    return false;
}

/* A program's path is its first argument. For a script, the kernel puts the interpreter and at most
 * one option before it. */
static bool take_from_arguments(const struct text *arguments, const char *comm,
                                char name[PROCESS_NAME_SIZE])
{
    const char *at = text_string(arguments), *end = at + arguments->length;

    if (take_full_name(at, comm, name))
        return true;
    at += strlen(at) + 1;
    if (at < end && *at == '-')
        at += strlen(at) + 1;
    return at < end && strchr(at, '/') && take_full_name(at, comm, name);
}

void process_read_full_name(struct root *root, const struct process *process,
                            char name[PROCESS_NAME_SIZE])
{
    struct word directory = process_directory(process->pid);
    char comm[COMM_LENGTH + 1], *text;

    snprintf(name, PROCESS_NAME_SIZE, "%s", process->comm);
    if (strlen(process->comm) < COMM_LENGTH || read_text(root, process->pid, "comm", &text) < 0 ||
        strlen(text) != COMM_LENGTH + strlen("\n"))
        return;
    FORMAT(comm, "%s", text);
    if (root_read_bytes(root, 2 * PATH_MAX, "%s/cmdline", directory.text) == 0 &&
        take_from_arguments(&root->content, comm, name))
        return;
    if (root_read_link(root, &text, "%s/exe", directory.text) == 0)
        take_full_name(text, comm, name);
}

/* The file comm is cheaper than stat, which visits every thread. */
static bool has_name(struct root *root, pid_t pid, const char *comm)
{
    char *text;

    return read_text(root, pid, "comm", &text) == 0 && streq(skip_prefix(text, comm) ?: "", "\n");
}

int process_list_read(struct root *root, const char *comm, struct process_list *list)
{
    CLEANUP(names_free) struct names entries = { 0 };
    int r = root_list_directories(root, &entries, "proc/.");

    process_list_free(list);
    for (size_t i = 0; i < entries.count; i++) {
        struct process process;
        uint64_t pid;

        if (parse_count(entries.name[i], &pid) == 0 && pid > 0 && pid <= INT_MAX &&
            (!comm || has_name(root, (pid_t)pid, comm)) &&
            process_read(root, (pid_t)pid, &process) == 0)
            process_list_add(list, &process);
    }
    return r;
}

int process_list_siblings(struct root *root, const char *comm, struct process_list *list)
{
    CLEANUP(free_pointer) char *pids = NULL;
    struct process process = { 0 };
    int r = process_read(root, PROCESS_SELF, &process);
    pid_t parent = process.parent;
    uint64_t pid;

    r = r ?: root_read_bytes(root, ROOT_FILE_LIMIT, "proc/%d/task/%d/children", parent, parent);
    if (r < 0)
        return r;
    pids = check_alloc(strdup(root->content.data));
    process_list_free(list);
    for (const char *at = pids; scan_count(&at, &pid) == 0 && pid <= INT_MAX;)
        if (has_name(root, (pid_t)pid, comm) && process_read(root, (pid_t)pid, &process) == 0)
            process_list_add(list, &process);
    return 0;
}

void process_list_add(struct process_list *list, const struct process *process)
{
    *APPEND(list->process, list->count) = *process;
}

bool process_list_has(const struct process_list *list, const struct process *process)
{
    for (size_t i = 0; i < list->count; i++)
        if (is_same(&list->process[i], process))
            return true;
    return false;
}

void process_list_free(struct process_list *list)
{
    free(list->process);
    *list = (struct process_list){ 0 };
}

/* "55d0c0a00000 bind:1 file=/usr/bin/db ...". The first mapping has the policy of the process, and
 * reading no further walks no page table but its own. */
void process_read_binding(struct root *root, pid_t pid, char nodes[64])
{
    CLEANUP(close_fd) const int fd = root_open_file(root, "proc/%d/numa_maps", pid);
    char start[48] = "";

    *nodes = '\0';
    if (fd >= 0 && read(fd, start, sizeof start - 1) > 0)
        sscanf(start, "%*x bind%*[^0-9]%40[0-9,-]", nodes);
}
