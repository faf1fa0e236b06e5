/* Small files of shared memory each take a whole huge page. */
#include "daemon/findings/remedy.h"

#define LEAST_SLACK (16.0 * MIB)
#define LEAST_OF_LIMIT 0.1

/* The service that is charged most huge shared memory, if that could be these bytes. */
static const struct cgroup *likely_owner(const struct facts *facts, double bytes)
{
    const struct cgroup *owner = NULL;

    FOR_EACH_CGROUP (cgroup, &facts->cgroups) {
        double own = isnan(cgroup->thp_shmem) ? cgroup->shmem : cgroup->thp_shmem;

        if (cgroup->is_service && own >= bytes / 2 && !streq(cgroup->path, "/") &&
            (!owner || own - or_zero(cgroup->mapped) > owner->shmem - or_zero(owner->mapped)))
            owner = cgroup;
    }
    return owner;
}

static void judge_files(const struct rule_input *input, const struct shmem_files *files,
                        struct finding *host)
{
    const struct facts *facts = input->facts;
    const struct cgroup *owner = *files->cgroup ? cgroup_scan_find(&facts->cgroups, files->cgroup)
                                                : likely_owner(facts, files->bytes);
    struct finding *finding = owner ? finding_in_progress(input, owner->path) : host;
    double large = scaled_size(input, input->settings->bloat_growth);
    char what[sizeof files->mount.path + 40];

    if (finding->severity ||
        !reaches(finding, "bytes beyond the ends of files", files->slack,
                 fmin(large, LEAST_SLACK)) ||
        !reaches(finding, "their share", files->slack / files->bytes, input->settings->bloat_share))
        return;
    FORMAT(what,
           files->kind == MEMORY_TMPFS  ? "files in the tmpfs %s"
           : files->kind == MEMORY_SYSV ? "SysV segments%s"
                                        : "memfd files%s",
           files->mount.path);
    finding_set(
        finding,
        files->slack >= large || (owner && files->slack >= LEAST_OF_LIMIT * owner->limit)
            ? SEVERITY_WARNING
            : SEVERITY_INFO,
        "%s %s take %s of shared memory in huge pages, of which %s is wasted beyond their ends",
        show_number(round(files->files)).text, what, show_bytes(files->bytes).text,
        show_bytes(files->slack).text);
    finding->extent = files->slack;
    name_victim(finding, NULL, owner ? owner->path : NULL);
    evidence(finding, "waste_bytes", files->slack);
    evidence(finding, "files", round(files->files));
    advise_within_size(&finding->steps, files->kind, &files->mount, &facts->thp,
                       facts->host.thp_size);
}

/* The files may lie in a container's own tmpfs, or have holes, which only reading them would show.
 */
static void judge_unmapped(const struct rule_input *input, const struct cgroup *cgroup)
{
    struct finding *finding = finding_in_progress(input, cgroup->path);
    double unmapped = cgroup->thp_shmem - cgroup->mapped;

    if (finding->severity ||
        !reaches(finding, "huge shared bytes that nothing maps", unmapped,
                 scaled_size(input, input->settings->bloat_growth)) ||
        !reaches(finding, "their share of the cgroup", unmapped / cgroup->usage, 0.5))
        return;
    finding_set(finding, SEVERITY_INFO,
                "%s is charged %s of shared memory in huge pages that no process maps. In small or "
                "sparse files, most of that is wasted",
                cgroup_title(cgroup->path).text, show_bytes(unmapped).text);
    finding->extent = unmapped;
    name_victim(finding, NULL, cgroup->path);
    evidence(finding, "thp_shmem_bytes", cgroup->thp_shmem);
    advise(&finding->steps,
           "Compare the size of the data in its tmpfs with what that takes. If the second is far "
           "more, use within_size or never for huge= and shmem_enabled:",
           "du -sh --apparent-size DIRECTORY; du -sh DIRECTORY", NULL);
}

void judge_shmem_bloat(const struct rule_input *input, struct finding *host)
{
    const struct facts *facts = input->facts;

    if (isnan(facts->memory.thp_shmem))
        return cannot_judge(input, "no THP figures in /proc/meminfo");
    for (size_t i = 0; i < facts->shmem_files.count; i++)
        judge_files(input, &facts->shmem_files.files[i], host);
    FOR_EACH_CGROUP (cgroup, &facts->cgroups)
        if (cgroup->is_service && cgroup->thp_shmem > 0 && !host->severity)
            judge_unmapped(input, cgroup);
}
