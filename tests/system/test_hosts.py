"""Real hosts replay with the values that their files hold."""
import pytest

from support.harness import MIB, check_with_promtool, run_metrics

# Each value is the sum of the series that match.
EXPECTED = {
    "x86-5.4-kubernetes": [
        ("vmstat_thp_fault_alloc_total", {}, 129),
        ("vmstat_compact_stall_total", {}, 0),
        ("thp_anon_bytes", {}, 39845888),
        ("memory_total_bytes", {}, 4122660864),
        ("free_blocks", {}, 1967),
        ("thp_mode_info", {"enabled": "madvise", "defrag": ""}, 1),
        ("host_info", {"page_size": 4096}, 1)],
    "x86-2node-thrash": [
        ("vmstat_compact_stall_total", {}, 3003324),
        ("vmstat_compact_fail_total", {}, 680686),
        ("vmstat_thp_fault_fallback_total", {}, 228898),
        ("vmstat_numa_hint_faults_total", {}, 901939320135),
        ("free_blocks", {}, 1436915),
        ("host_info", {"page_size": "", "kernel": "", "cpu_model": ""}, 1)],
    "x86-2node-idle-pool": [
        ("hugetlb_default_pages", {"state": "total"}, 4096),
        ("hugetlb_default_pages", {"state": "free"}, 4096),
        ("node_hugetlb_pages", {"numa_node": 0, "page_size": 2 * MIB}, 2048),
        ("node_hugetlb_free_pages", {"numa_node": 1, "page_size": 2 * MIB}, 2048),
        ("thp_anon_bytes", {}, 113246208),
        ("node_memory_free_bytes", {"numa_node": 0}, 25053130752),
        ("node_memory_free_bytes", {"numa_node": 1}, 10967076864)],
    "x86-4node-one-full": [
        ("node_memory_free_bytes", {"numa_node": 3}, 232112128),
        ("node_numa_foreign_total", {"numa_node": 3}, 29048959),
        ("node_numa_miss_total", {"numa_node": 0}, 29048820),
        ("node_thp_anon_bytes", {"numa_node": 0}, 18452840448),
        ("node_memory_total_bytes", {}, 810196131840)],
    "arm64-4node": [
        ("thp_anon_bytes", {}, 39623589888),
        ("node_thp_anon_bytes", {}, 44887441408),
        ("memory_total_bytes", {}, 539679973376),
        ("node_memory_free_bytes", {"numa_node": 2}, 79289229312),
        *[("hugetlb_pages", {"page_size": size}, 0)
          for size in (65536, 2 * MIB, 32 * MIB, 1024 * MIB)]],
    "ppc-sparse-16m": [
        ("hugetlb_default_page_size_bytes", {}, 16777216),
        ("memory_total_bytes", {}, 526661844992),
        ("node_memory_free_bytes", {"numa_node": 13}, 57335808000),
        ("node_numa_hit_total", {"numa_node": 1}, 1517172),
        ("host_info", {"page_size": ""}, 1)],
    "ppc64le-gpu-nodes": [
        ("memory_total_bytes", {}, 366758854656),
        ("node_memory_free_bytes", {"numa_node": 8}, 130850816000),
        ("node_memory_total_bytes", {"numa_node": 250}, 16106127360),
        ("thp_anon_bytes", {}, 0)],
    "s390x-1m": [
        ("hugetlb_default_page_size_bytes", {}, 1048576),
        ("memory_total_bytes", {}, 2103287808),
        ("memory_free_bytes", {}, 1898311680),
        ("page_tables_bytes", {}, 544768),
        ("hugetlb_pages", {"page_size": MIB}, 0)],
}
NODES = {
    "x86-2node-idle-pool": [0, 1],
    "x86-4node-one-full": [0, 1, 2, 3],
    "arm64-4node": [0, 1, 2, 3],
    "ppc-sparse-16m": [0, 1, 4, 5, 8, 9, 12, 13],
    "ppc64le-gpu-nodes": [0, 8, *range(250, 256)],
}
ABSENT = {
    "x86-2node-thrash": ["memory_total_bytes", "unusable_free_ratio", "thp_mode_info"],
    "x86-2node-idle-pool": ["hugetlb_bytes", "vmstat_compact_stall_total", "free_blocks"],
    "x86-4node-one-full": ["thp_anon_bytes", "hugetlb_pages"],
    "ppc-sparse-16m": ["thp_anon_bytes", "memory_available_bytes"],
    "s390x-1m": ["thp_anon_bytes", "memory_available_bytes"],
}


@pytest.mark.parametrize("name", EXPECTED)
def test_host_replays(hosts, name):
    metrics = run_metrics("--root", hosts / name)
    check_with_promtool(metrics.text)
    for metric, labels, value in EXPECTED[name]:
        assert metrics.find(f"thpmon_{metric}", **labels), metric
        assert metrics.total(f"thpmon_{metric}", **labels) == value, metric
    nodes = [int(labels["numa_node"])
             for labels, _ in metrics.find("thpmon_node_memory_total_bytes")]
    assert nodes == NODES.get(name, [])
    for metric in ["memory_pressure_ratio", *ABSENT.get(name, [])]:
        assert not metrics.find(f"thpmon_{metric}")


def test_no_host_is_left_out(hosts):
    assert {path.name for path in hosts.iterdir() if path.is_dir()} == set(EXPECTED)
