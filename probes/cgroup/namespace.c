#include "probes/cgroup/namespace.h"

/* The kernel's PROC_CGROUP_INIT_INO: the host's own namespace always has this inode. */
#define HOST_NAMESPACE_INODE 0xEFFFFFFBU

/* "4:memory:/db" and "0::/db.service" */
static void parse_path(char *text, char path[CGROUP_PATH_SIZE])
{
    *path = '\0';
    for (const char *line; (line = next_line(&text));) {
        const char *start = strchrnul(line, '/');
        bool is_v1_memory = memmem(line, (size_t)(start - line), "memory", strlen("memory"));

        if (is_v1_memory || (skip_prefix(line, "0::/") && !*path))
            snprintf(path, CGROUP_PATH_SIZE, "%s", start);
    }
}

/* cgroup.procs has the numbers of the reader's own PID namespace. */
static int is_own_pid(void *data, char *line)
{
    (void)data;
    return streq(line, show_count((uint64_t)getpid()).text);
}

/* Extends `path` to the cgroup at or below it that holds this process. */
static bool find_own_cgroup(const struct cgroup_tree *tree, char path[CGROUP_PATH_SIZE])
{
    CLEANUP(names_free) struct names children = { 0 };
    size_t length = strlen(path);

    if (root_read_lines(tree->root, is_own_pid, NULL, "%s%s/cgroup.procs", tree->mount, path) > 0)
        return true;
    root_list_directories(tree->root, &children, "%s%s", tree->mount, path);
    for (size_t i = 0; i < children.count; i++) {
        size_t room = CGROUP_PATH_SIZE - length;

        if ((size_t)snprintf(path + length, room, "/%s", children.name[i]) < room &&
            find_own_cgroup(tree, path))
            return true;
    }
    path[length] = '\0';
    return false;
}

/* The namespace starts where this process is in the tree, less the path that it reads for itself.
 * `start` stays empty if that is the top of the tree, or is not known. */
static void find_namespace(struct root *root, char start[CGROUP_PATH_SIZE])
{
    char in_tree[CGROUP_PATH_SIZE] = "", in_namespace[CGROUP_PATH_SIZE], *text;
    struct cgroup_tree tree;
    struct stat namespace;
    size_t length, below;

    if (root_stat(root, "proc/self/ns/cgroup", &namespace) < 0 ||
        namespace.st_ino == HOST_NAMESPACE_INODE ||
        root_read(root, ROOT_ONCE, &text, "proc/self/cgroup") < 0)
        return;
    parse_path(text, in_namespace);
    if (cgroup_tree_find(&tree, root) < 0 || !find_own_cgroup(&tree, in_tree))
        return;
    length = strlen(in_tree);
    below = streq(in_namespace, "/") ? 0 : strlen(in_namespace);
    if (below <= length && strncmp(in_tree + length - below, in_namespace, below) == 0)
        snprintf(start, CGROUP_PATH_SIZE, "%.*s", (int)(length - below), in_tree);
}

void cgroup_resolve(struct root *root, char *text, char path[CGROUP_PATH_SIZE])
{
    char shown[CGROUP_PATH_SIZE], *start = root->cgroup_namespace.start;
    const char *rest = shown;
    size_t kept;

    parse_path(text, shown);
    if (!root->cgroup_namespace.is_known)
        find_namespace(root, start);
    root->cgroup_namespace.is_known = true;

    kept = *shown ? strlen(start) : 0;
    for (; kept && cgroup_contains("/..", rest); rest += strlen("/.."))
        kept = (size_t)((char *)memrchr(start, '/', kept) - start);
    if (kept && streq(rest, "/"))
        rest = "";
    if (*shown && !kept && !*rest)
        rest = "/";
    snprintf(path, CGROUP_PATH_SIZE, "%.*s%s", (int)kept, start, rest);
}
