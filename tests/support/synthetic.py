"""Writes the kernel files of a made-up host of any size, for `--root`."""
from support import made_host
from support.made_host import NODES, THP

POOLS = "sys/kernel/mm/hugepages"
NODE_KB = 16 << 20


def write(root, lines):
    """As made_host.write, for the values of this module, which lack their last newline."""
    return made_host.write(root, {name: f"{line}\n" for name, line in lines.items()})


def vmstat(**counts):
    names = ("thp_fault_alloc thp_fault_fallback thp_collapse_alloc thp_collapse_alloc_failed "
             "thp_split_page thp_deferred_split_page compact_stall compact_fail compact_success "
             "allocstall_normal allocstall_movable pgfault pgmigrate_success numa_hint_faults "
             "numa_pages_migrated pswpout oom_kill").split()
    counts = {**dict.fromkeys(names, 0), **counts}
    return {"proc/vmstat": "\n".join(f"{name} {count}" for name, count in counts.items())}


def meminfo(nodes=1, **kilobytes):
    total = nodes * NODE_KB
    lines = {"MemTotal": total, "MemFree": total // 2, "MemAvailable": total // 2, "Cached": 0,
             "AnonPages": total // 4, "Shmem": 0, "PageTables": 4096, "AnonHugePages": total // 8,
             "Hugepagesize": 2048, **kilobytes}
    return {"proc/meminfo": "\n".join(f"{key}: {value} kB" for key, value in lines.items())}


def pool(kilobytes, pages, directory=POOLS):
    counts = {"nr": pages, "free": pages, "surplus": 0}
    if directory == POOLS:
        counts |= {"resv": 0, "nr_overcommit": 0}
    return {f"{directory}/hugepages-{kilobytes}kB/{name}_hugepages": count
            for name, count in counts.items()}


def node(number):
    directory = f"{NODES}/node{number}"
    lines = {"MemTotal": NODE_KB, "MemFree": NODE_KB // 2, "FilePages": 0,
             "AnonPages": NODE_KB // 4, "AnonHugePages": NODE_KB // 8}
    events = "numa_hit numa_miss numa_foreign interleave_hit local_node other_node".split()
    return {f"{directory}/meminfo": "\n".join(f"Node {number} {key}: {value} kB"
                                              for key, value in lines.items()),
            f"{directory}/numastat": "\n".join(f"{event} 0" for event in events),
            f"{directory}/cpulist": number,
            **pool(2048, 0, f"{directory}/hugepages")}


def cgroup(number):
    directory, size = f"sys/fs/cgroup/app{number}.service", (number + 1) << 22
    return {f"{directory}/memory.current": size, f"{directory}/memory.max": 4 * size,
            f"{directory}/memory.stat": f"anon {size}\nanon_thp {size // 2}\nshmem 0\npgfault 9"}


def host(nodes=1, cgroups=2, enabled="madvise", kernel="6.1.0", cpu="Model A"):
    """{path: content} of a healthy host."""
    files = {
        "thpmon-capture": "format 1\npage_size 4096",
        "proc/sys/kernel/osrelease": kernel,
        "proc/cpuinfo": f"model name\t: {cpu}",
        "proc/cmdline": "ro quiet",
        "proc/uptime": "86400.00 0.00",
        "proc/buddyinfo": "\n".join(f"Node {number}, zone   Normal" + " 1000" * 11
                                    for number in range(nodes)),
        "proc/pressure/memory": "\n".join(f"{kind} avg10=0.00 avg60=0.00 avg300=0.00 total=0"
                                          for kind in ("some", "full")),
        "proc/sys/vm/zone_reclaim_mode": 0,
        f"{THP}/enabled": "always madvise never".replace(enabled, f"[{enabled}]"),
        f"{THP}/defrag": "always defer defer+madvise [madvise] never",
        f"{THP}/shmem_enabled": "always within_size advise [never]",
        f"{THP}/hpage_pmd_size": 2 << 20,
        f"{THP}/khugepaged/pages_collapsed": 0,
        "sys/fs/cgroup/cgroup.controllers": "memory",
        **vmstat(), **meminfo(nodes), **pool(2048, 0),
    }
    for number in range(nodes):
        files |= node(number)
    for number in range(cgroups):
        files |= cgroup(number)
    return files
