"""A small made-up host with every file that the counters read, for --root."""
import os

THP = "sys/kernel/mm/transparent_hugepage"
NODES = "sys/devices/system/node"
POOL = "hugepages/hugepages-2048kB"


def node_files(node):
    return {
        f"{NODES}/node{node}/meminfo": "".join(
            f"Node {node} {key}:   {value} kB\n" for key, value in
            (("MemTotal", 4000000), ("MemFree", 2000000), ("AnonHugePages", 20480))),
        f"{NODES}/node{node}/numastat": "numa_hit 5000\nnuma_miss 17\nnuma_foreign 19\n",
        f"{NODES}/node{node}/{POOL}/nr_hugepages": "16\n",
        f"{NODES}/node{node}/{POOL}/free_hugepages": "12\n",
    }


FILES = {
    "proc/vmstat": "nr_free_pages 1000000\nnr_anon_pages 25000\npgfault 987654321\n"
                   "compact_stall 42\nallocstall_normal 13\nthp_fault_alloc 129\n"
                   "thp_fault_fallback 11\n",
    "proc/meminfo": "MemTotal:        8000000 kB\nMemFree:         4000000 kB\n"
                    "MemAvailable:    6000000 kB\nAnonPages:        100000 kB\n"
                    "AnonHugePages:     40960 kB\nHugePages_Total:      32\n"
                    "HugePages_Free:       24\nHugepagesize:       2048 kB\n",
    "proc/buddyinfo": "Node 0, zone   Normal   512  0  0  0  0  0  0  0  2  2  1 \n"
                      "Node 2, zone   Normal    10 20  0  0  0  0  0  0  0  0  0 \n",
    "proc/pressure/memory": "some avg10=1.50 avg60=0.30 avg300=0.06 total=1321842\n"
                            "full avg10=0.25 avg60=0.10 avg300=0.02 total=250000\n",
    "proc/sys/vm/min_free_kbytes": "67584\n",
    "proc/sys/vm/compaction_proactiveness": "20\n",
    "proc/sys/kernel/numa_balancing": "2\n",
    f"{THP}/enabled": "always [madvise] never\n",
    f"{THP}/defrag": "always defer [defer+madvise] madvise never\n",
    f"{THP}/shmem_enabled": "always within_size advise [never] deny force\n",
    f"{THP}/use_zero_page": "1\n",
    f"{THP}/hpage_pmd_size": "2097152\n",
    f"{THP}/khugepaged/defrag": "1\n",
    f"{THP}/khugepaged/pages_collapsed": "77\n",
    f"{THP}/khugepaged/scan_sleep_millisecs": "2500\n",
    f"{THP}/khugepaged/max_ptes_none": "511\n",
    f"{THP}/hugepages-64kB/enabled": "always inherit madvise [never]\n",
    f"{THP}/hugepages-64kB/stats/nr_anon": "0\n",
    f"{THP}/hugepages-64kB/stats/anon_fault_alloc": "31\n",
    f"{THP}/hugepages-2048kB/enabled": "always [inherit] madvise never\n",
    f"{THP}/hugepages-2048kB/stats/nr_anon": "20\n",
    f"{THP}/hugepages-2048kB/stats/anon_fault_alloc": "129\n",
    f"sys/kernel/mm/{POOL}/nr_hugepages": "32\n",
    f"sys/kernel/mm/{POOL}/free_hugepages": "24\n",
    f"sys/kernel/mm/{POOL}/resv_hugepages": "10\n",
    **node_files(0),
    **node_files(2),
}


def write(root, files):
    """Takes text, bytes, or None to remove a file. A running daemon never sees half of one."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink(missing_ok=True)
        else:
            draft = root / "draft"
            draft.write_bytes(os.fsencode(content))
            draft.rename(path)
    return root


def make_host(root, changes=None):
    return write(root, {**FILES, **(changes or {})})


def live_flags(root):
    """The flags that make a made-up host pass for the running one."""
    return [f"--path.procfs={root}/proc", f"--path.sysfs={root}/sys"]
