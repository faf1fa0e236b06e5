#include "probes/cgroup/names.h"

#define HEX "0123456789abcdef"
#define CONTAINER_ID_LENGTH 64

static bool ends_with(const char *name, const char *suffix)
{
    size_t length = strlen(name), suffix_length = strlen(suffix);

    return length > suffix_length && streq(name + length - suffix_length, suffix);
}

static bool is_unit(const char *name)
{
    static const char *const types[] = { ".service", ".scope", ".socket",
                                         ".mount",   ".swap",  ".slice" };

    for (size_t i = 0; i < LENGTH(types); i++)
        if (ends_with(name, types[i]))
            return true;
    return false;
}

/* "pod<uid>" or "kubepods-burstable-pod<uid>.slice", with _ for - in a slice. A static pod's uid is
 * a hash of 32 digits. */
static void find_pod(const char *name, struct cgroup_names *names)
{
    for (const char *at = name; (at = strstr(at, "pod")); at++) {
        size_t length = strspn(at + 3, HEX "-_");

        if ((at != name && at[-1] != '-') || (length != 36 && length != 32))
            continue;
        FORMAT(names->pod_uid, "%.*s", (int)length, at + 3);
        for (char *dash = names->pod_uid; (dash = strchr(dash, '_'));)
            *dash = '-';
    }
}

/* "<id>", "crio-<id>", "docker-<id>.scope" or "...slice:cri-containerd:<id>". A conmon is the
 * monitor beside a container. */
static void find_container(const char *name, struct cgroup_names *names)
{
    size_t end = strlen(name) - (ends_with(name, ".scope") ? strlen(".scope") : 0);
    const char *id;

    if (end < CONTAINER_ID_LENGTH || strstr(name, "conmon-"))
        return;
    id = name + end - CONTAINER_ID_LENGTH;
    if (strspn(id, HEX) == CONTAINER_ID_LENGTH && (id == name || strchr("-:", id[-1])))
        FORMAT(names->container_id, "%.*s", CONTAINER_ID_LENGTH, id);
}

/* Undoes systemd's \x2d in place. */
static void unescape(char *name)
{
    char *to = name;

    for (const char *at = name; *at; to++) {
        if (skip_prefix(at, "\\x") && strspn(at + 2, HEX) >= 2 && !skip_prefix(at + 2, "00")) {
            *to = (char)strtol((char[]){ at[2], at[3], '\0' }, NULL, 16);
            at += 4;
        } else {
            *to = *at++;
        }
    }
    *to = '\0';
}

/* "machine-qemu\x2d3\x2dweb.scope", "qemu-3-web.libvirt-qemu", "machine-web.scope" or
 * "lxc.payload.web". libvirt's number changes with each start. */
static void find_machine(const char *name, struct cgroup_names *names)
{
    const char *start = skip_prefix(name, "lxc.payload."), *id;
    char machine[sizeof names->machine];
    size_t digits;

    if (start) {
        FORMAT(names->machine, "%s", start);
        return;
    }
    start = skip_prefix(name, "machine-");
    if (!start || !ends_with(start, ".scope"))
        start = ends_with(name, ".libvirt-qemu") || ends_with(name, ".libvirt-lxc") ? name : NULL;
    if (!start)
        return;
    FORMAT(machine, "%.*s", (int)(strrchr(start, '.') - start), start);
    unescape(machine);
    id = skip_prefix(machine, "qemu-") ? skip_prefix(machine, "qemu-")
                                       : skip_prefix(machine, "lxc-");
    digits = id ? strspn(id, "0123456789") : 0;
    FORMAT(names->machine, "%s",
           !id                           ? machine
           : digits && id[digits] == '-' ? id + digits + 1
                                         : id);
}

/* The innermost of each kind wins, so a service is named and not the slice that it is in. */
void cgroup_names(const char *path, struct cgroup_names *names)
{
    *names = (struct cgroup_names){ 0 };
    while (*(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/");
        char name[sizeof names->unit];

        FORMAT(name, "%.*s", (int)length, path);
        path += length;
        if (is_unit(name))
            FORMAT(names->unit, "%s", name);
        find_pod(name, names);
        find_container(name, names);
        find_machine(name, names);
    }
}

void cgroup_add_info(const char *path, struct snapshot *snapshot)
{
    struct cgroup_names names;

    cgroup_names(path, &names);
    snapshot_count(snapshot, M_CGROUP_INFO,
                   LABELS(path, names.unit, names.pod_uid, names.container_id, names.machine), 1);
}
