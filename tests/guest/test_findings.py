"""Incidents re-enacted: the finding appears, and its own remedy clears it. Healthy twins do not."""
import contextlib
import subprocess
from pathlib import Path

import pytest

from guest.inside import THP, VM, WORKLOAD, numbers, vmstat
from guest.remedies import assert_healthy, look, paste, reenact_partly_unmapped
from guest.rig import Guest
from support.harness import MIB, Daemon, wait_for
from support.verdicts import verdict_of

pytestmark = pytest.mark.guests(Guest("6.12"))
QUICK = ["--findings.interval=1s", "--findings.window=5s", "--findings.hold=0",
         "--findings.clear=1s"]
LARGE_FILES = ["lib/chromium/chromium", "bin/prom*", "lib/x86_64-linux-gnu/libLLVM*"]


@pytest.fixture
def pool(settings):
    """Sets the pool's size. It is emptied afterwards, whatever a remedy has made of it."""
    settings.write(VM / "nr_hugepages", 0)
    return lambda pages: (VM / "nr_hugepages").write_text(str(pages))


def test_own_rounds_leave_an_idle_guest_healthy():
    before = vmstat()["thp_fault_alloc"]
    with Daemon(*QUICK, "--findings.window=1h", "--no-trace") as daemon:
        # An emulated round runs out of its budget, and a busy emulator skips some.
        wait_for(lambda: vmstat()["thp_fault_alloc"] > before + 8, 300)
        wait_for(lambda: "thpmon-round" not in daemon.children().values())
        wait_for(lambda: verdict_of(daemon).is_clear_of("allocation_stalls"))
        assert verdict_of(daemon)["window"]["own_round_seconds"] > 0
        assert_healthy(verdict_of(daemon))
        assert "finding" not in daemon.log


def test_dense_heap_near_its_limit_is_healthy(workload, cgroup):
    workload("small", 300, cgroup=cgroup("dense", {"memory.max": "320M"}))
    assert numbers("/proc/meminfo")["AnonHugePages"] >= 280 * 1024
    assert_healthy(look())


def test_sparse_heap_with_room(workload, cgroup, settings):
    settings.write(THP / "enabled", "always")
    cache = cgroup("cache")
    sparse = workload("bloat", 190, cgroup=cache)
    report = look()
    assert report.severities == {"thp_bloat": "warning"}
    evidence = report.finding("thp_bloat")["evidence"]
    assert evidence["cgroup"] == "/cache" and evidence["waste_bytes"] > 180 * MIB

    sparse.stop()
    sparse = workload("bloat", 190, cgroup=cache,
                      launcher=report.step("thp_bloat", "nothp")["command"])
    assert_healthy(look())

    sparse.stop()
    paste(report.step("thp_bloat", "/enabled")["command"])
    workload("bloat", 190, cgroup=cache)
    assert_healthy(look())
    paste(report.step("thp_bloat", "/enabled")["undo"])
    assert "[always]" in (THP / "enabled").read_text()


def test_partly_unmapped_thps(workload, cgroup, settings):
    reenact_partly_unmapped(workload, cgroup, settings)


def test_idle_pool(pool):
    pool(100)
    report = look()
    assert report.severities == {"hugetlb_pool": "info"} and report["verdict"] == "healthy"
    assert report.finding("hugetlb_pool")["evidence"]["idle_bytes"] == 200 * MIB
    paste(report.step("hugetlb_pool", "nr_hugepages")["command"])
    assert_healthy(look())
    paste(report.step("hugetlb_pool", "nr_hugepages")["undo"])
    assert numbers("/proc/meminfo")["HugePages_Total"] == 100


def test_pool_in_use_is_healthy(pool, workload):
    pool(100)
    workload("pooled", 200, 1)
    assert numbers("/proc/meminfo")["HugePages_Free"] == 0
    assert_healthy(look())


def test_exhausted_pool(pool, workload, settings):
    def map_one_more():
        return subprocess.run([WORKLOAD, "pooled", "2", "1"], input=b"").returncode == 0

    pool(40)
    settings.write(VM / "nr_overcommit_hugepages", 10)
    workload("pooled", 100, 1)
    assert not map_one_more()
    report = look()
    assert list(report.severities) == ["hugetlb_pool"]
    assert "exhausted" in report.finding("hugetlb_pool")["summary"]
    paste(report.step("hugetlb_pool", "nr_hugepages")["command"])
    assert map_one_more()
    assert_healthy(look())


def test_page_table_bloat(pool, workload, cgroup):
    database = cgroup("database")
    backends = workload("pagetables", 128, 300, cgroup=database)
    report = look()
    assert set(report.severities) - {"thp_unused"} == {"page_table_bloat"}
    assert report.finding("page_table_bloat")["evidence"]["cgroup"] == "/database"
    assert "301 processes" in report.finding("page_table_bloat")["remedy"]
    paste(report.step("page_table_bloat", "nr_hugepages")["command"])
    backends.stop()
    wait_for(lambda: not database.pids())
    workload("pooled", 128, 300, cgroup=database)
    assert_healthy(look())


def test_page_cache_that_fills_memory_is_healthy(workload):
    """The shared /usr is slow to read, so a dense heap takes half of the memory first."""
    def fill():
        for path in (path for pattern in LARGE_FILES for path in Path("/usr").glob(pattern)):
            file = stack.enter_context(path.open("rb", buffering=0))
            while file.read(MIB):
                if vmstat()["pgsteal_kswapd"] > before + 2000:
                    return True

    before = vmstat()["pgsteal_kswapd"]
    workload("dense", 500)
    with contextlib.ExitStack() as stack:
        daemon = stack.enter_context(
            Daemon(*QUICK, "--findings.window=1h", "--no-trace", "--bench.interval=0"))
        assert fill()
        memory = numbers("/proc/meminfo")
        assert memory["Cached"] > 0.2 * memory["MemTotal"] > memory["MemFree"], memory
        assert_healthy(look())
        assert_healthy(verdict_of(daemon))
        assert "finding" not in daemon.log
    (VM / "drop_caches").write_text("1")


def test_stalls_under_fragmentation(workload, cgroup, settings):
    settings.write(THP / "defrag", "madvise")
    with Daemon(*QUICK, "--bench.interval=0", "--trace.max-series=0") as daemon:
        workload("fragment")
        workload("stall", 256, name="victim", cgroup=cgroup("shop")).keep_going()
        report = wait_for(lambda: {"allocation_stalls", "fragmentation"}
                          <= (seen := verdict_of(daemon)).alarms and seen, 300)
        print(report)
        evidence = report.finding("allocation_stalls")["evidence"]
        assert (evidence["comm"], evidence["cgroup"]) == ("victim", "/shop")
        assert "victim" in report.finding("allocation_stalls")["summary"]
        assert "finding allocation_stalls started" in daemon.log
        assert daemon.metrics().find("thpmon_finding", id="allocation_stalls")
        assert "allocation_stalls" in look("--window=5s").alarms  # without tracing too

        paste(report.step("allocation_stalls", "defrag")["command"])
        # Under defer the faults wake kswapd instead, which may evict the guest's cache.
        wait_for(lambda: verdict_of(daemon).is_clear_of("allocation_stalls")
                 and verdict_of(daemon).alarms <= {"needless_reclaim"}, 300)
        assert "finding allocation_stalls ended" in daemon.log
        faults = vmstat()["thp_fault_fallback"]
        wait_for(lambda: vmstat()["thp_fault_fallback"] > faults)  # the victim is still at it
        paste(report.step("allocation_stalls", "defrag")["undo"])
        assert "[madvise]" in (THP / "defrag").read_text()

        past = " ".join(daemon.get("/?since=30m").partition("The last 30")[2].split())
        assert "in all, victim in /shop" in past and "allocation_stalls started" in past, past
        assert "defrag changed from madvise to defer" in past, past
        assert "victim in /shop" in daemon.get("/", headers={"Accept": "text/html"})
