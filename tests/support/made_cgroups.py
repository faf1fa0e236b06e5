"""Made-up cgroup trees and processes, as changes to made_host's files."""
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


def process(pid, comm, thp_mib, hugetlb_mib=0, cgroup="/system.slice/db.service", state="S"):
    """A child of process 1 with 100 MiB resident, 48 MiB of them anonymous."""
    return {f"proc/{pid}/{name}": text for name, text in {
        "comm": f"{comm}\n",
        "stat": f"{pid} ({comm}) {state} 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 50\n",
        "cgroup": f"0::{cgroup}\n",
        "status": f"VmRSS:\t 102400 kB\nRssAnon:\t 49152 kB\n"
                  f"HugetlbPages:\t {hugetlb_mib * 1024} kB\n",
        "smaps_rollup": "1000-9000 ---p 00000000 00:00 0    [rollup]\n"
                        f"AnonHugePages: {thp_mib * 1024} kB\n"
                        "ShmemPmdMapped: 0 kB\nFilePmdMapped: 0 kB\n"}.items()}


def daemon_of(pid, cgroup="/system.slice/thpmon.service", uid=61184):
    """The process that makes its child with that pid a round. Add it after that child."""
    return {"proc/5/stat": "5 (thpmon) S 1" + " 0" * 48 + "\n", "proc/5/cgroup": f"0::{cgroup}\n",
            "proc/5/status": f"Uid:\t{uid}\t{uid}\t{uid}\t{uid}\n",
            f"proc/{pid}/stat": f"{pid} (thpmon-round) R 5" + " 0" * 48 + "\n"}
