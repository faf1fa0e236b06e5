"""Troubles of one service, re-enacted. Each finding names it, and its remedy ends the cause."""
from pathlib import Path

import pytest

from guest.inside import THP, VM, WORKLOAD, numbers, vmstat
from guest.remedies import assert_healthy, ends_well, look, paste, watching
from guest.rig import Guest
from support import services
from support.harness import MIB, wait_for
from support.services import AS_NOBODY, service

pytestmark = pytest.mark.guests(Guest("6.12", nodes=2, extra=True))
NODES = Path("/sys/devices/system/node")


def prepare_on_host():
    services.build_service()


def test_a_heap_touched_in_advance_is_healthy(cgroup):
    with service("private=200", "advise=huge", "zeroes=100", preexec_fn=cgroup("jvm").enter):
        assert not look().alarms


def test_a_sparse_heap_in_small_thps(cgroup, settings):
    settings.write(THP / "enabled", "madvise")
    settings.write(THP / "hugepages-64kB/enabled", "always")
    group, steps = cgroup("app"), ("private=160", "every=16")
    with service(*steps, preexec_fn=group.enter):
        report = look()
    assert report.alarms == {"thp_bloat"} and report.subjects("thp_bloat") == ["/app"]
    paste(report.step("thp_bloat", "hugepages-64kB/enabled")["command"])
    with service(*steps, preexec_fn=group.enter):
        assert numbers(group.path / "memory.stat")["anon"] < 16 * MIB


@pytest.mark.parametrize("tracing", ["--trace", "--no-trace"])
def test_khugepaged_grows_an_idle_service(workload, cgroup, settings, tracing):
    def anon():
        return numbers(database.path / "memory.stat")["anon"]

    def pass_over_it():
        scans = int((THP / "khugepaged/full_scans").read_text())
        wait_for(lambda: int((THP / "khugepaged/full_scans").read_text()) > scans + 1)

    settings.write(THP / "khugepaged/max_ptes_none", 0)
    settings.write(THP / "khugepaged/scan_sleep_millisecs", 50)
    database, cron = cgroup("db"), cgroup("cron")
    workload("holes", 120, cgroup=database)
    with watching(tracing) as reports:
        (THP / "khugepaged/max_ptes_none").write_text("511")
        wait_for(lambda: ends_well(cron, WORKLOAD, "heap", "1") and anon() > 115 * MIB)
    finding = reports[0].finding("thp_bloat")
    assert finding["subject"]["name"] == "/db" and "Collapses" in finding["summary"]
    assert finding["evidence"]["growth_bytes"] == pytest.approx(80 * MIB, rel=0.1)
    paste(reports[0].step("thp_bloat", "max_ptes_none")["command"])
    before = anon()
    workload("holes", 120, cgroup=database)
    pass_over_it()
    assert anon() - before < 45 * MIB


def test_small_files_in_a_huge_tmpfs(cgroup, tmp_path):
    def write_files():
        assert ends_well(group, "sh", "-c", f"rm -f {tmp_path}/*; "
                                            f"for n in $(seq 60); do echo >{tmp_path}/$n; done")
        return numbers(group.path / "memory.stat")["shmem"]

    group = cgroup("sessions")
    paste(f"mount -t tmpfs -o huge=always none {tmp_path}")
    assert write_files() > 100 * MIB
    report = look()
    assert report.alarms == {"shmem_bloat"} and report.subjects("shmem_bloat") == ["/sessions"]
    paste(report.step("shmem_bloat", "remount")["command"])
    assert write_files() < 4 * MIB
    assert_healthy(look())
    paste(f"umount {tmp_path}")


def run_job(cgroup, name, *steps):
    with cgroup(f"jobs/{name}", {"memory.max": "100M"}) as group:
        return ends_well(group, services.SERVICE, *steps)


@pytest.mark.parametrize("prefix", [(), AS_NOBODY], ids=["root", "nobody"])
def test_sparse_jobs_die_in_cgroups_that_go_away(cgroup, prefix):
    steps = "private=96", "every=512", "private=24", "advise=base", "every=1"
    with watching("--no-trace", prefix=prefix) as reports:
        assert not run_job(cgroup, "first", *steps) and not run_job(cgroup, "second", *steps)
    finding = reports[0].finding("oom_kills")
    assert (finding["severity"], finding["subject"]["name"]) == ("warning", "/jobs")
    assert finding["evidence"]["kills"] == 2 and finding["evidence"]["huge_bytes"] > 90 * MIB
    assert prefix or "100 MiB limit of /jobs/second" in finding["summary"]
    assert "was not measured" in finding["summary"] and "nothp" not in finding["remedy"]
    assert "thpmon compare" in finding["remedy"]


def test_a_kill_without_huge_pages_says_so(cgroup):
    with watching("--no-trace") as reports:
        assert not run_job(cgroup, "greedy", "optout=0", "private=128", "every=1")
    assert reports[0].severities == {"oom_kills": "info"}
    assert "played no part" in reports[0].finding("oom_kills")["summary"]


def test_a_fork_splits_a_stores_thps(workload, cgroup, settings):
    def huge():
        return numbers(group.path / "memory.stat")["anon_thp"]

    settings.write(THP / "khugepaged/pages_to_scan", 512)
    group = cgroup("store")
    store = workload("snapshot", 128, cgroup=group)
    with watching("--no-trace") as reports:
        store.again()
    assert reports[0].severities == {"thp_lost": "info"} and huge() < 32 * MIB
    assert "fork" in reports[0].finding("thp_lost")["summary"]
    paste(reports[0].step("thp_lost", "pages_to_scan")["command"])
    wait_for(lambda: huge() > 100 * MIB, 60)


def test_a_limit_keeps_a_tenant_from_an_idle_pool(cgroup, settings):
    settings.write(VM / "nr_hugepages", 100)
    paste("echo +hugetlb >/sys/fs/cgroup/cgroup.subtree_control")
    tenant = cgroup("tenant", {"hugetlb.2MB.max": 0})
    command = services.SERVICE, "hugetlb=64", "every=512"
    with watching("--no-trace") as reports:
        assert not ends_well(tenant, *command)
    assert reports[0].alarms == {"hugetlb_refused"} and "nr_hugepages" not in str(reports[0])
    step = reports[0].step("hugetlb_refused", "/tenant/hugetlb.2MB.max")
    paste(step["command"])
    assert ends_well(tenant, *command)
    paste(step["undo"])
    assert not ends_well(tenant, *command)


def test_a_pool_is_empty_on_the_node_of_a_service(cgroup, settings):
    settings.write(VM / "nr_hugepages", 0)
    (NODES / "node1/hugepages/hugepages-2048kB/nr_hugepages").write_text("60")
    bound = cgroup("bound", {"cpuset.mems": "0"})
    command = services.SERVICE, "hugetlb=32", "every=512"
    assert not ends_well(bound, *command)
    report = look()
    assert "/bound" in report.finding("hugetlb_refused")["summary"]
    assert "mm/hugepages" not in str(report)
    paste(report.step("hugetlb_refused", "node0/")["command"])
    assert ends_well(bound, *command)


def test_a_pool_is_too_small_for_its_service(cgroup, settings):
    settings.write(VM / "nr_hugepages", 50)
    group = cgroup("db")
    assert not ends_well(group, services.SERVICE, "hugetlb=128")
    with service("shared=128", "every=4", preexec_fn=group.enter):
        report = look()
    assert "give them back" not in str(report)
    paste(report.step("hugetlb_refused", "nr_hugepages")["command"])
    assert ends_well(group, services.SERVICE, "hugetlb=128", "every=512")


def test_kernel_pages_block_a_request_that_is_no_thp(workload, cgroup, settings):
    def failures_in(tries):
        before = vmstat()["compact_fail"]
        for _ in range(tries):
            asker.again()
        return vmstat()["compact_fail"] - before

    settings.write(THP / "enabled", "madvise")
    holder = workload("scatter", cgroup=cgroup("storage"))
    asker = workload("blocks", cgroup=cgroup("app"))
    wait_for(lambda: failures_in(20) >= 20, 300)
    with watching() as reports:
        failures_in(200)
    finding = reports[0].finding("allocation_stalls")
    assert finding["severity"] != "info" and finding["evidence"]["order"] == 8
    assert (finding["evidence"]["comm"], finding["evidence"]["cgroup"]) == ("blocks", "/app")
    assert "unmovable kernel pages, mostly of /storage" in finding["summary"]
    assert "proactiveness" not in finding["remedy"] and "defrag" not in finding["remedy"]
    holder.stop()
    wait_for(lambda: failures_in(10) == 0)
