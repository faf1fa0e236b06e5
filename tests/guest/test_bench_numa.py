"""Experiments about placement, on several nodes."""
import os
from pathlib import Path

import pytest

from guest.inside import VM, vmstat
from guest.rig import Guest
from support.harness import MIB
from support.results import bench

pytestmark = pytest.mark.guests(Guest("6.1", nodes=2))
lopsided = pytest.mark.guests(Guest("6.12", nodes=4))
MOVES = "single,batch,parallel"


def test_huge_pages_lose_locality_until_a_piece_fills_one():
    results = bench("first-touch", "--sweep", "--size=4M", "--case=locality").all_ok()
    assert {64 * 1024, 2 * MIB} < results.values("piece_bytes")
    for result in results:
        if result["backing"] == "base" or result["piece_bytes"] >= 2 * MIB:
            assert result["value"] >= 0.95, result
        else:
            assert result["value"] <= 0.65, result


def test_first_touch_gives_times_and_bandwidth():
    results = bench("first-touch", "--size=4M").all_ok()
    assert (results.values("piece_bytes"), results.values("threads")) == ({64 * 1024}, {2})
    assert results.one(case="touch", backing="base")["system_seconds"] > 0
    assert results.one(case="read", backing="thp")["unit"] == "bytes/s"


def test_migrate_moves_every_page_on_every_backing(settings):
    settings.write(VM / "nr_hugepages", 16)
    before = vmstat()
    results = bench("migrate", "--size=4M", "--backing=base,thp,hugetlb", "--case", MOVES).all_ok()
    after = vmstat()
    assert len(results) == 9 and results.values("moved_ratio") == {1}
    for result in results:
        assert result["huge_ratio"] == (result["backing"] != "base")
        assert result["huge_page_seconds"] == pytest.approx(2 * MIB / result["value"], rel=1e-3)
        assert result["cpu_seconds_per_byte"] > 0 and result["copy_bandwidth_ratio"] > 0

    # The kernel's own count: each step of each thread moved one huge page's worth.
    steps = sum(result["pairs"] * result["threads"] for result in results.where(backing="thp"))
    assert after["thp_migration_success"] - before["thp_migration_success"] >= steps
    assert after["pgmigrate_success"] - before["pgmigrate_success"] >= 2 * 512 * steps
    assert after["thp_migration_split"] == before["thp_migration_split"]


def test_a_remote_buffer_is_not_compared_with_a_local_one(settings):
    settings.write("/sys/devices/system/node/node1/hugepages/hugepages-2048kB/nr_hugepages", 4)
    results = bench("chase", "--size=1M", "--backing=base,thp,hugetlb",
                    preexec_fn=lambda: os.sched_setaffinity(0, {0})).all_ok()
    remote = results.one(backing="hugetlb")
    assert "speedup" not in remote and "0% of this buffer is on node 0" in remote["reason"]
    assert "speedup" in results.one(backing="thp")


def test_a_cpuset_of_one_node_is_respected(cgroup):
    group = cgroup("one-node", {"cpuset.cpus": 1, "cpuset.mems": 1})
    results = bench("first-touch", "migrate", "--size=4M", "--case=locality,touch,batch",
                    preexec_fn=group.enter)
    results.where(case="touch").all_ok()
    results.where(case="locality").all_skipped("two NUMA nodes")
    results.where(case="batch").all_skipped("two NUMA nodes")


@lopsided
def test_nodes_without_memory_or_cpus_give_results():
    nodes = Path("/sys/devices/system/node")
    assert (nodes / "has_cpu").read_text() + (nodes / "has_memory").read_text() == "0-2\n0-1,3\n"
    results = bench("first-touch", "migrate", "--size=6M").all_ok()
    assert results.one(case="locality", backing="base", threads=3)["value"] >= 0.95
    assert results.one(case="locality", backing="thp")["value"] <= 0.65
    assert results.one(case="parallel", backing="thp", threads=3)["moved_ratio"] == 1


@lopsided
def test_a_cpu_without_memory_gives_results():
    bench("chase", "migrate", "fault", "--size=4M", "--case=random,batch,throughput",
          preexec_fn=lambda: os.sched_setaffinity(0, {2})).all_ok()
