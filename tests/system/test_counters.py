"""What the collectors make of whole, odd and broken kernel files."""
import os
import random

import pytest

from support.harness import MIB, Daemon, Metrics, check_with_promtool, run, run_metrics
from support.made_host import FILES, NODES, POOL, THP, make_host, write

COLLECTOR_OF = {
    "proc/vmstat": "vmstat",
    "proc/meminfo": "meminfo",
    "proc/buddyinfo": "buddyinfo",
    "proc/pressure/memory": "pressure",
    "proc/sys/vm/min_free_kbytes": "sysctl",
    f"{THP}/enabled": "thp",
    f"{THP}/khugepaged/pages_collapsed": "khugepaged",
    f"{THP}/hugepages-2048kB/stats/nr_anon": "mthp",
    f"{NODES}/node2/meminfo": "numa",
    f"{NODES}/node2/numastat": "numa",
    f"{NODES}/node2/{POOL}/free_hugepages": "hugetlb",
}


@pytest.fixture
def replay(tmp_path):
    return lambda changes=None, *flags: run_metrics("--root", make_host(tmp_path, changes), *flags)


def readings(metrics):
    return {key: value for key, value in metrics.series.items()
            if not key[0].startswith(("thpmon_collector_", "thpmon_host_info", "process_",
                                      "thpmon_children_", "thpmon_cgroups_", "thpmon_finding"))}


def failed(metrics):
    return {labels["collector"] for labels, value in metrics.find("thpmon_collector_success")
            if not value} & set(COLLECTOR_OF.values())


def test_every_source_is_read_in_base_units(replay):
    metrics = replay()
    check_with_promtool(metrics.text)
    assert not failed(metrics)
    for name, labels, value in [
            ("thp_mode_info", dict(enabled="madvise", defrag="defer+madvise", shmem="never"), 1),
            ("thp_use_zero_page", {}, 1),
            ("mthp_mode_info", dict(page_size=65536, enabled="never"), 1),
            ("mthp_anon_bytes", dict(page_size=2 * MIB), 40 * MIB),
            ("mthp_events_total", dict(event="anon_fault_alloc"), 129),
            ("khugepaged_pages_collapsed_total", {}, 77),
            ("khugepaged_scan_sleep_seconds", {}, 2.5),
            ("vmstat_allocstall_normal_total", {}, 13),
            ("vmstat_nr_free_pages_total", {}, None),
            ("thp_anon_bytes", {}, 40 * MIB),
            ("free_blocks", dict(numa_node=2, zone="Normal", order=1), 20),
            ("unusable_free_ratio", dict(numa_node=0), pytest.approx(1 / 3)),
            ("unusable_free_ratio", dict(numa_node=2), 1),
            ("node_memory_free_bytes", dict(numa_node=2), 2048000000),
            ("node_numa_foreign_total", dict(numa_node=2), 19),
            ("hugetlb_reserved_pages", dict(page_size=2 * MIB), 10),
            ("node_hugetlb_free_pages", dict(numa_node=0), 12),
            ("memory_pressure_ratio", dict(kind="some"), 0.015),
            ("memory_pressure_seconds_total", dict(kind="full"), 0.25),
            ("sysctl_min_free_bytes", {}, 66 * MIB),
            ("sysctl_numa_balancing", {}, 2)]:
        assert metrics.get(f"thpmon_{name}", **labels) == value, name


def test_a_disabled_thp_size_has_counts_if_populated_or_asked_for(replay):
    def count(metrics):
        return metrics.get("thpmon_mthp_events_total", page_size=65536)

    assert count(replay()) is None
    assert count(replay({}, "--mthp.all-sizes")) == 31
    assert count(replay({f"{THP}/hugepages-64kB/stats/nr_anon": "3\n"})) == 31


# Without one, a replay takes its page size from meminfo and vmstat together.
MANIFEST = {"thpmon-capture": "format 1\npage_size 4096\n"}


@pytest.mark.parametrize("path", COLLECTOR_OF)
def test_a_broken_file_fails_its_own_collector_alone(tmp_path, path):
    whole, collector = FILES[path].encode(), COLLECTOR_OF[path]
    make_host(tmp_path, MANIFEST)
    others = run_metrics("--root", tmp_path, f"--no-collector.{collector}")
    with Daemon("--root", tmp_path) as daemon:
        good = readings(daemon.metrics())
        lost = set(readings(run_metrics("--root", tmp_path))) - set(
            others.series)
        assert lost
        for broken in [b"", b"\0" * 64, whole[:-1], whole[:-2], b"<html>\n",
                       whole[:1] + b"\0" + whole[1:], random.Random(1).randbytes(200) + b"\n"]:
            write(tmp_path, {path: broken})
            metrics = daemon.metrics()
            assert failed(metrics) == {collector}, broken
            assert set(good) - set(metrics.series) == lost
        write(tmp_path, {path: whole})
        assert readings(daemon.metrics()) == good
        assert daemon.log.count(f"collector {collector} is left out: {path}") == 1


@pytest.mark.slow
def test_no_cut_yields_a_wrong_number(tmp_path):
    with Daemon("--root", make_host(tmp_path)) as daemon:
        good = readings(daemon.metrics()).items()
        for path in [*COLLECTOR_OF, f"{THP}/hpage_pmd_size"]:
            for length in range(len(FILES[path]) + 1):
                write(tmp_path, {path: FILES[path][:length]})
                assert readings(daemon.metrics()).items() <= good, (path, length)


@pytest.mark.parametrize("change", [
    lambda text: text.replace("\n", "\r\n"),
    lambda text: "\ufeff" + text,
    lambda text: "\n" + text.replace("\n", "\n\n"),
], ids=["CRLF", "byte-order mark", "blank lines"])
def test_files_that_went_through_an_editor_give_the_clean_result(replay, change):
    clean = readings(replay())
    assert readings(replay({path: change(text) for path, text in FILES.items()})) == clean


@pytest.mark.parametrize("lines, expected", [
    ("ShadowCallStack:10373888 kB\nPageTables:12 kB\n", {"page_tables_bytes": 12288}),
    ("SwapFree: 18014398509481984 kB\nSwapTotal: 4 kB\n",
     {"swap_free_bytes": None, "swap_total_bytes": 4096}),
    ("MemTotal: 0 kB\nMemFree: 0 kB\n", {"memory_total_bytes": None, "memory_free_bytes": None}),
    ("Shmem: 4 kB\nShmem: 4 kB\nCached: 4 kB\nCached: 8 kB\n",
     {"memory_shmem_bytes": 4096, "memory_cached_bytes": None}),
    ("MemTotal: 8 kB\nMemAvailable: 12 kB\n",
     {"memory_total_bytes": 8192, "memory_available_bytes": None, "thp_anon_bytes": None}),
    ("".join(f"NewKey{n}: 1 kB\n" for n in range(5000)) + "AnonHugePages: 2 kB\n",
     {"thp_anon_bytes": 2048}),
], ids=["no space", "overflow", "zero total", "repeats", "impossible", "long with new keys"])
def test_odd_meminfo(replay, lines, expected):
    metrics = replay({"proc/meminfo": lines})
    assert not failed(metrics)
    assert {name: metrics.get(f"thpmon_{name}") for name in expected} == expected


def test_vmstat_keeps_the_kernels_names_and_all_64_bits(replay):
    metrics = replay({"proc/vmstat": f"thp_of_tomorrow {2**64 - 1}\nallocstall 3\nthp_split 4\n"
                                     "pgsteal_kswapd 5\npgsteal_anon 5\n"})
    assert {name: value for (name, _), value in metrics.series.items() if "vmstat" in name} == {
        "thpmon_vmstat_thp_of_tomorrow_total": 2**64 - 1, "thpmon_vmstat_allocstall_total": 3,
        "thpmon_vmstat_thp_split_total": 4, "thpmon_vmstat_pgsteal_kswapd_total": 5}


def test_zeros_that_the_kernel_does_not_count_are_left_out(replay):
    metrics = replay({"proc/sys/vm/numa_stat": "0\n", "proc/vmstat": "numa_hit 0\npgfault 1\n"})
    assert not metrics.find("thpmon_vmstat_numa_hit_total")
    assert not metrics.find("thpmon_node_numa_hit_total")


SIZED = "MemTotal: 9000 kB\nMemFree: 6400 kB\nAnonPages: 640 kB\nMapped: 64 kB\n"


@pytest.mark.parametrize("vmstat, size", [
    ("nr_free_pages 400\nnr_anon_pages 160\nnr_mapped 16\n", 4096),
    ("nr_free_pages 400\nnr_anon_pages 160\n", ""),
])
def test_one_figure_alone_does_not_decide_the_page_size(replay, vmstat, size):
    metrics = replay({"proc/meminfo": SIZED, "proc/vmstat": vmstat})
    assert metrics.get("thpmon_host_info", page_size=size) == 1


def test_the_thp_order_comes_from_the_replayed_host(replay):
    metrics = replay({"proc/meminfo": SIZED, "proc/vmstat": "nr_free_pages 100\nnr_mapped 1\n",
                      f"{THP}/hpage_pmd_size": f"{512 * MIB}\n",
                      "proc/buddyinfo": "Node 0, zone Normal" + " 0" * 12 + " 2 3\n"})
    assert metrics.get("thpmon_host_info", page_size=65536, huge_page_size=512 * MIB) == 1
    assert metrics.get("thpmon_unusable_free_ratio") == 0.25


def test_rhel6_has_its_own_directory(tmp_path):
    rhel = "sys/kernel/mm/redhat_transparent_hugepage"
    write(tmp_path, {f"{rhel}/enabled": "[always] never\n",
                     f"{rhel}/khugepaged/defrag": "[yes] no\n"})
    metrics = run_metrics("--root", tmp_path)
    assert metrics.get("thpmon_thp_mode_info", enabled="always") == 1
    assert metrics.get("thpmon_khugepaged_defrag") == 1


def test_a_32_bit_counter_that_wraps_does_not_fall(tmp_path):
    path = f"{THP}/khugepaged/pages_collapsed"
    with Daemon("--root", make_host(tmp_path, {path: f"{2**32 - 5}\n"})) as daemon:
        write(tmp_path, {path: "10\n"})
        assert daemon.metrics().get("thpmon_khugepaged_pages_collapsed_total") == 2**32 + 10


def test_a_file_that_opens_and_cannot_be_read_fails_alone(tmp_path):
    make_host(tmp_path, {"proc/pressure/memory": None, "proc/buddyinfo": None,
                         "proc/vmstat": "pgfault 1\n" * (2 * MIB)})
    (tmp_path / "proc/pressure/memory").mkdir()
    os.mkfifo(tmp_path / "proc/buddyinfo")
    done = run("metrics", "--root", tmp_path)
    assert failed(Metrics(done.stdout)) == {"pressure", "buddyinfo", "vmstat"}
    assert "proc/vmstat: larger than the limit of 16 MiB" in done.stderr


def test_a_root_without_kernel_files_says_what_was_expected(tmp_path):
    assert "expected proc/vmstat" in run("metrics", "--root", tmp_path, status=2).stderr
    assert "No such file" in run("metrics", "--root", tmp_path / "typo", status=2).stderr
