"""Made-up cgroup trees, as changes to made_host's files."""
from support.harness import MIB

MOUNT = "sys/fs/cgroup"


def v2(groups):
    """Takes {path: MiB of anonymous memory}, half of it in THPs. Parents are added."""
    totals = {}
    for path, mib in groups.items():
        while path:
            totals[path] = totals.get(path, 0) + mib * MIB
            path = path.rpartition("/")[0]
    files = {f"{MOUNT}/cgroup.controllers": "cpu memory hugetlb\n"}
    for path, size in totals.items():
        files[f"{MOUNT}{path}/memory.current"] = f"{size}\n"
        files[f"{MOUNT}{path}/memory.stat"] = f"anon {size}\nanon_thp {size // 2}\n"
    return files


def many(count):
    """So many cgroups in all, in slices of 100. Each service is larger than the one before."""
    return v2({f"/s{n // 100}.slice/u{n}.service": n for n in range(count) if n % 100})
