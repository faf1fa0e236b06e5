"""Each backing is what it says, or is skipped with the cause."""
from pathlib import Path

import pytest

from guest.inside import CGROUPS, THP, VM, numbers, vmstat
from guest.rig import Guest
from support.harness import MIB, Daemon, run, wait_for
from support.results import bench, latest

OLD, NEW = Guest("6.1"), Guest("6.12", memory=4096, arguments="hugepagesz=1G hugepages=1")
pytestmark = pytest.mark.guests(OLD, NEW)
GIGANTIC = Path("/sys/kernel/mm/hugepages/hugepages-1048576kB")
QUICK = "memcpy", "chase", "cow", "--size=4M", "--case=cold,random,first-write"


def test_policy_never_skips_thp_and_keeps_base(settings):
    settings.write(THP / "enabled", "never")
    results = bench(*QUICK)
    results.where(backing="base").all_ok()
    results.where(backing="thp").all_skipped("policy is never")


@pytest.mark.guests(NEW)
def test_policy_never_exports_no_speedup(settings):
    settings.write(THP / "enabled", "never")
    with Daemon("--no-trace", "--bench.interval=1s", "--bench.experiments=fault,chase",
                "--bench.budget=60s") as daemon:
        wait_for(lambda: len(latest(daemon).where(benchmark="chase")) == 2)
        latest(daemon).where(backing="thp").all_skipped("policy is never")
        metrics = daemon.metrics()
    assert metrics.get("thpmon_bench_operation_seconds", benchmark="chase", backing="base") > 0
    assert "thpmon_bench_speedup" not in metrics.text and 'backing="thp"' not in metrics.text


def test_policy_always_leaves_base_without_huge_pages(settings):
    settings.write(THP / "enabled", "always")
    results = bench(*QUICK).all_ok()
    assert results.where(backing="base").values("huge_ratio") == {0}
    assert results.where(backing="thp").values("huge_ratio") == {1}
    cold = results.one(case="cold", backing="base")
    assert cold["counters"]["page_faults"] >= 512 * cold["pairs"]


@pytest.mark.guests(OLD)
def test_hugetlb_runs_and_leaves_the_pool_as_it_was(settings):
    settings.write(VM / "nr_hugepages", 40)
    results = bench("memcpy", "stream", "chase", "fault", "cow", "--size=4M", "--backing=hugetlb",
                    "--case=untouched-source,cold,triad,random,throughput,first-write")
    results.where(case="untouched-source").all_skipped("no shared zero page")
    results.remove(results.one(case="untouched-source"))
    assert results.all_ok().values("huge_ratio") == {1}
    assert results.values("page_size_bytes") == {2 * MIB}
    pool = numbers("/proc/meminfo")
    assert (pool["HugePages_Total"], pool["HugePages_Free"], pool["HugePages_Rsvd"]) == (40, 40, 0)


@pytest.mark.guests(OLD)
@pytest.mark.parametrize("pages, reason", [(0, "is empty"), (1, "too small: 1 free")])
def test_a_short_pool_is_named(settings, pages, reason):
    settings.write(VM / "nr_hugepages", pages)
    settings.write(VM / "nr_overcommit_hugepages", 100)  # which thpmon must leave alone
    results = bench(*QUICK, "--backing=base,hugetlb")
    results.where(backing="base").all_ok()
    results.where(backing="hugetlb").all_skipped(reason)


@pytest.mark.guests(OLD)
def test_a_write_after_fork_needs_a_spare_hugetlb_page(settings):
    settings.write(VM / "nr_hugepages", 2)
    results = bench("cow", "--size=4M", "--backing=hugetlb")
    results.where(case="fork").all_ok()
    results.where(case="first-write").all_skipped("is empty")


@pytest.mark.guests(OLD)
def test_an_empty_pool_of_gigantic_pages_does_not_inflate_the_others():
    results = bench("fault", "--size=8M", "--backing=base,hugetlb-1g", "--case=throughput")
    results.where(backing="base").all_ok()
    results.where(backing="hugetlb-1g").all_skipped("1 GiB pages is empty")


@pytest.mark.guests(OLD)
def test_a_cgroup_that_forbids_hugetlb_gives_no_sigbus(settings, cgroup):
    settings.write(VM / "nr_hugepages", 20)
    (CGROUPS / "cgroup.subtree_control").write_text("+hugetlb")
    group = cgroup("few", {"hugetlb.2MB.max": 2 * MIB})
    bench(*QUICK, "--backing=hugetlb", preexec_fn=group.enter).all_skipped("may not take them")


@pytest.mark.guests(NEW)
def test_hugetlb_stands_for_each_pool(settings):
    assert (GIGANTIC / "free_hugepages").read_text() == "1\n"
    settings.write(VM / "nr_hugepages", 8)
    results = bench("chase", "--size=1M", "--backing=base,hugetlb").all_ok()
    assert [(result["page_size_bytes"], result["huge_ratio"]) for result in results] == [
        (4096, 0), (2 * MIB, 1), (1024 * MIB, 1)]


@pytest.mark.guests(NEW)
def test_a_round_leaves_gigantic_pages_alone_and_goes_on(settings):
    settings.write(VM / "nr_hugepages", 64)
    with Daemon("--no-trace", "--bench.interval=1s", "--bench.experiments=fault",
                "--bench.backing=base,hugetlb", "--bench.budget=60s") as daemon:
        wait_for(lambda: len(latest(daemon).where(case="throughput")) == 3)
        results = latest(daemon).where(case="throughput")
    results.where(page_size_bytes=2 * MIB).all_ok()
    results.where(page_size_bytes=1024 * MIB).all_skipped("too large for a scheduled round")


@pytest.mark.guests(NEW)
def test_a_smaller_thp_size_is_that_size_alone(settings):
    arguments = "memcpy", "--case=cold", "--size=8M", "--backing=thp-64k"
    bench(*arguments).all_skipped("policy is never for 64 KiB")
    settings.write(THP / "hugepages-64kB" / "enabled", "madvise")
    settings.write(THP / "hugepages-256kB" / "enabled", "madvise")
    result = bench(*arguments).all_ok().one()
    assert (result["page_size_bytes"], result["huge_ratio"]) == (64 * 1024, 1)
    assert result["counters"]["page_faults"] >= 32 * result["pairs"]
    assert (THP / "hugepages-256kB/stats/anon_fault_alloc").read_text() == "0\n"


@pytest.mark.guests(OLD)
def test_a_kernel_without_smaller_thp_sizes_says_so():
    bench(*QUICK, "--backing=thp-64k").all_skipped("has no 64 KiB THP")


@pytest.mark.guests(OLD)
def test_what_does_not_fit_is_refused_or_shrunk_but_never_killed(cgroup):
    group = cgroup("small", {"memory.max": "64M"})
    assert "smaller --size" in run("bench", "memcpy", "--size=2G", status=1).stderr
    assert "smaller --size" in run("bench", "chase", "--size=32M", status=1,
                                   preexec_fn=group.enter).stderr
    results = bench("memcpy", "--case=cold", preexec_fn=group.enter).all_ok()
    assert results[0]["size_bytes"] <= 8 * MIB
    assert vmstat()["oom_kill"] == 0
