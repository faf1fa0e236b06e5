#include "probes/cgroup/owner.h"

#include <fnmatch.h>

#include "probes/cgroup/names.h"

/* One name of a path. systemd puts "_" before a unit's name that could clash with a file's. */
struct path_part {
    char name[256];
    size_t end;
};

static bool next_part(const char *path, struct path_part *part)
{
    const char *start = path + part->end + strspn(path + part->end, "/");
    size_t length = strcspn(start, "/"), escape = *start == '_';

    FORMAT(part->name, "%.*s", (int)(length - escape), start + escape);
    part->end = (size_t)(start - path) + length;
    return length;
}

static bool matches(const struct path_part *part, const char *pattern)
{
    return fnmatch(pattern, part->name, FNM_EXTMATCH) == 0;
}

/* The outermost container or machine counts: the units in it are not the host's. */
static bool find_container(const char *path, struct cgroup_owner *owner)
{
    for (struct path_part part = { 0 }; next_part(path, &part);) {
        struct cgroup_names names;

        cgroup_names(part.name, &names);
        if (*names.pod_uid)
            FORMAT(owner->pod_uid, "%s", names.pod_uid);
        if (matches(&part, "@(docker|libpod)?(-*|_*)"))
            owner->engine = *part.name == 'd' ? "docker" : "podman";
        if (matches(&part, "@(docker|libpod|crio)-+([0-9a-f]).scope"))
            sscanf(part.name, "%*[^-]-%71[0-9a-f]", names.container_id);
        if (!*names.container_id && !*names.machine)
            continue;
        owner->kind = *names.machine    ? OWNER_MACHINE
                      : *owner->pod_uid ? OWNER_POD
                                        : OWNER_CONTAINER;
        FORMAT(owner->name, "%s", *names.machine ? names.machine : names.container_id);
        owner->length = part.end;
        return true;
    }
    return false;
}

/* A manager keeps its units in slices. What lies below a unit is that unit's own affair. */
static bool find_service(const char *path, struct path_part *part)
{
    while (next_part(path, part) && matches(part, "*.slice"))
        continue;
    return matches(part, "?*.service");
}

static void find_inner_unit(const char *path, struct cgroup_owner *owner)
{
    bool in_slice = false;

    for (struct path_part part = { .end = owner->length }; next_part(path, &part);) {
        if (in_slice && matches(&part, "?*.service")) {
            FORMAT(owner->inner_unit, "%s", part.name);
            owner->length = part.end;
            return;
        }
        in_slice = matches(&part, "*.slice");
    }
}

struct cgroup_owner cgroup_owner(const char *path)
{
    struct cgroup_owner owner = { OWNER_NONE };
    struct path_part part = { 0 };

    if (!path || (!find_container(path, &owner) && !find_service(path, &part)))
        return (struct cgroup_owner){ OWNER_NONE };
    if (owner.kind == OWNER_NONE) {
        bool of_user = sscanf(part.name, "user@%15[0-9].service", owner.uid) == 1;

        if (of_user && !find_service(path, &part))
            return (struct cgroup_owner){ OWNER_NONE };
        owner.kind = of_user ? OWNER_USER_UNIT : OWNER_UNIT;
        owner.length = part.end;
        FORMAT(owner.name, "%s", part.name);
    }
    find_inner_unit(path, &owner);
    if (*owner.inner_unit && owner.kind <= OWNER_USER_UNIT)
        owner.kind = OWNER_MACHINE; /* as with systemd-nspawn@.service */
    return owner;
}
