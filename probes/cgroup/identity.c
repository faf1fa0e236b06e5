#include "probes/cgroup/identity.h"

#define HEX "0123456789abcdef"
#define CONTAINER_ID_LENGTH 64
#define POD_UID_LENGTH 36
#define STATIC_POD_UID_LENGTH 32 /* a hash of its manifest */

/* One directory of a path, and the names in it. */
struct path_part {
    char name[CGROUP_NAME_SIZE];
    size_t end; /* in the path */
    char machine[CGROUP_NAME_SIZE], pod_uid[POD_UID_SIZE], container_id[CONTAINER_ID_SIZE];
};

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

/* "pod<uid>" or "kubepods-burstable-pod<uid>.slice", with _ for - in a slice. */
static void find_pod(struct path_part *part)
{
    for (const char *at = part->name; (at = strstr(at, "pod")); at++) {
        const char *uid = at + strlen("pod");
        size_t length = strspn(uid, HEX "-_");
        bool starts_word = at == part->name || at[-1] == '-';

        if (!starts_word || (length != POD_UID_LENGTH && length != STATIC_POD_UID_LENGTH))
            continue;
        FORMAT(part->pod_uid, "%.*s", (int)length, uid);
        for (char *dash = part->pod_uid; (dash = strchr(dash, '_'));)
            *dash = '-';
    }
}

/* "<id>", "crio-<id>", "docker-<id>.scope" or "...slice:cri-containerd:<id>". A conmon is the
 * monitor beside a container. */
static void find_container(struct path_part *part)
{
    const char *name = part->name, *id;
    size_t end = strlen(name) - (ends_with(name, ".scope") ? strlen(".scope") : 0);

    if (end < CONTAINER_ID_LENGTH || strstr(name, "conmon-"))
        return;
    id = name + end - CONTAINER_ID_LENGTH;
    if (strspn(id, HEX) == CONTAINER_ID_LENGTH && (id == name || strchr("-:", id[-1])))
        FORMAT(part->container_id, "%.*s", CONTAINER_ID_LENGTH, id);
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

/* "qemu-3-web" gives "web". The number changes with each start. */
static const char *skip_libvirt_prefix(const char *machine)
{
    const char *rest = skip_prefix(machine, "qemu-") ?: skip_prefix(machine, "lxc-");
    size_t digits = rest ? strspn(rest, "0123456789") : 0;

    if (!rest)
        return machine;
    return digits && rest[digits] == '-' ? rest + digits + 1 : rest;
}

/* "machine-qemu\x2d3\x2dweb.scope", "qemu-3-web.libvirt-qemu", "machine-web.scope" or
 * "lxc.payload.web". */
static void find_machine(struct path_part *part)
{
    const char *name = part->name, *start = skip_prefix(name, "lxc.payload.");
    char machine[CGROUP_NAME_SIZE];

    if (start) {
        FORMAT(part->machine, "%s", start);
        return;
    }
    start = skip_prefix(name, "machine-");
    if (!start || !ends_with(start, ".scope"))
        start = ends_with(name, ".libvirt-qemu") || ends_with(name, ".libvirt-lxc") ? name : NULL;
    if (!start)
        return;
    FORMAT(machine, "%.*s", (int)(strrchr(start, '.') - start), start);
    unescape(machine);
    FORMAT(part->machine, "%s", skip_libvirt_prefix(machine));
}

/* Replaces the part with the one after it. Returns false at the path's end. */
static bool next_part(const char *path, struct path_part *part)
{
    const char *start = path + part->end + strspn(path + part->end, "/");
    const char *end = strchrnul(start, '/');

    if (start == end)
        return false;
    /* systemd puts this before a unit's name that could clash with a file's. */
    start = skip_prefix(start, "_") ?: start;
    *part = (struct path_part){ .end = (size_t)(end - path) };
    FORMAT(part->name, "%.*s", (int)(end - start), start);
    find_pod(part);
    find_container(part);
    find_machine(part);
    return true;
}

static void note_names(struct cgroup_identity *identity, const struct path_part *part)
{
    if (is_unit(part->name))
        FORMAT(identity->unit, "%s", part->name);
    if (*part->machine)
        FORMAT(identity->machine, "%s", part->machine);
    if (*part->pod_uid)
        FORMAT(identity->pod_uid, "%s", part->pod_uid);
    if (*part->container_id)
        FORMAT(identity->container_id, "%s", part->container_id);
}

/* What the search for the owner knows of the parts so far. */
struct owner_search {
    const char *engine;
    bool in_container; /* or in a machine */
    bool in_slice;     /* the last part was one */
    bool past_manager; /* below a unit or a cgroup made by hand, where systemd starts no service */
};

/* "docker", "docker-<id>.scope" or "libpod_parent". */
static bool is_of_engine(const char *name, const char *engine)
{
    const char *rest = skip_prefix(name, engine);

    return rest && strchr("-_", *rest);
}

static void own_as_container(struct cgroup_identity *identity, const struct path_part *part)
{
    struct cgroup_owner *owner = &identity->owner;

    *owner = (struct cgroup_owner){ .length = part->end };
    if (*part->machine)
        owner->kind = OWNER_MACHINE;
    else
        owner->kind = *identity->pod_uid ? OWNER_POD : OWNER_CONTAINER;
    FORMAT(owner->name, "%s", *part->machine ? part->machine : part->container_id);
    FORMAT(owner->pod_uid, "%s", identity->pod_uid);
}

/* user@UID.service is no owner itself. It is a second manager, with slices of its own. */
static void own_as_service(struct cgroup_owner *owner, const struct path_part *part)
{
    if (!*owner->uid && sscanf(part->name, "user@%15[0-9].service", owner->uid) == 1)
        return;
    owner->kind = *owner->uid ? OWNER_USER_UNIT : OWNER_UNIT;
    owner->length = part->end;
    FORMAT(owner->name, "%s", part->name);
}

/* A service in a slice below the owner means that the owner runs a systemd of its own. */
static void note_inner_unit(struct cgroup_owner *owner, const struct path_part *part)
{
    if (!owner_is_isolated(owner->kind))
        owner->kind = OWNER_MACHINE; /* as with systemd-nspawn@.service */
    owner->length = part->end;
    FORMAT(owner->inner_unit, "%s", part->name);
}

static void note_owner(struct cgroup_identity *identity, const struct path_part *part,
                       struct owner_search *search)
{
    struct cgroup_owner *owner = &identity->owner;
    bool is_slice = ends_with(part->name, ".slice"), is_service = ends_with(part->name, ".service");

    if (is_of_engine(part->name, "docker"))
        search->engine = "docker";
    if (is_of_engine(part->name, "libpod"))
        search->engine = "podman";

    if (!search->in_container && (*part->container_id || *part->machine)) {
        search->in_container = true;
        own_as_container(identity, part);
        owner->engine = search->engine;
    } else if (owner->kind != OWNER_NONE) {
        if (is_service && search->in_slice && !*owner->inner_unit)
            note_inner_unit(owner, part);
    } else if (is_service && !search->past_manager) {
        own_as_service(owner, part);
    } else if (!is_slice) {
        search->past_manager = true;
    }
    search->in_slice = is_slice;
}

struct cgroup_identity cgroup_identify(const char *path)
{
    struct cgroup_identity identity = { .owner.kind = OWNER_NONE };
    struct owner_search search = { 0 };

    for (struct path_part part = { 0 }; path && next_part(path, &part);) {
        note_names(&identity, &part);
        note_owner(&identity, &part, &search);
    }
    identity.kubernetes = pod_names_of(identity.pod_uid, identity.container_id);
    return identity;
}

struct cgroup_title cgroup_title(const char *path)
{
    const struct pod_names names = cgroup_identify(path).kubernetes;
    struct cgroup_title title;

    if (*names.pod)
        FORMAT(title.text, "%s/%s%s%s", names.namespace, names.pod, *names.container ? "/" : "",
               names.container);
    else
        FORMAT(title.text, "%s", path ?: "");
    return title;
}

void json_pod_names(cJSON *object, const char *path)
{
    const struct pod_names names = cgroup_identify(path).kubernetes;

    json_string(object, "namespace", names.namespace);
    json_string(object, "pod", names.pod);
    json_string(object, "container", names.container);
}

void recall_pod_names(const cJSON *object, const char *path)
{
    struct pod_container container = { 0 };
    struct pod_names *names = &container.names;
    struct cgroup_identity identity;

    if (!json_get(object, "pod") || *(identity = cgroup_identify(path)).kubernetes.container)
        return;
    FORMAT(container.id, "%s", *identity.container_id ? identity.container_id : identity.pod_uid);
    FORMAT(container.pod_uid, "%s", identity.pod_uid);
    CLEAN_COPY(names->namespace, json_get_string(object, "namespace"));
    CLEAN_COPY(names->pod, json_get_string(object, "pod"));
    CLEAN_COPY(names->container, json_get_string(object, "container"));
    if (*container.pod_uid && pod_names_are_valid(names))
        pods_remember(&container, 1);
}

struct cgroup_title cgroup_workload(const char *path, const char *otherwise)
{
    const struct cgroup_identity identity = cgroup_identify(path);
    const struct pod_names *names = &identity.kubernetes;
    struct cgroup_title workload;

    if (*names->pod)
        FORMAT(workload.text, "%s/%s%s%s", names->namespace, pod_workload(names->pod).name,
               *names->container ? "/" : "", names->container);
    else if (identity.owner.kind == OWNER_UNIT || identity.owner.kind == OWNER_USER_UNIT)
        FORMAT(workload.text, "%s", identity.owner.name);
    else
        FORMAT(workload.text, "%s", otherwise);
    return workload;
}

/* As thpmon services names what runs there, as far as the path tells. */
static struct cgroup_title service_title(const char *path, const struct cgroup_identity *names)
{
    struct cgroup_title title = cgroup_title(path);

    if (!*names->kubernetes.pod && names->owner.kind != OWNER_NONE)
        FORMAT(title.text, "%.*s", *names->container_id ? SHORT_CONTAINER_ID : CGROUP_NAME_SIZE,
               names->owner.name);
    return title;
}

void cgroup_add_info(const char *path, struct snapshot *snapshot)
{
    struct cgroup_identity names = cgroup_identify(path);
    const struct cgroup_title service = service_title(path, &names);

    snapshot_count(snapshot, M_CGROUP_INFO,
                   LABELS(path, names.unit, names.pod_uid, names.container_id, names.machine,
                          service.text, cgroup_workload(path, service.text).text),
                   1);
    if (*names.kubernetes.pod)
        snapshot_count(snapshot, M_POD_INFO,
                       LABELS(path, names.kubernetes.namespace, names.kubernetes.pod,
                              names.kubernetes.container, pod_workload(names.kubernetes.pod).name),
                       1);
}
