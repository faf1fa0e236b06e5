"""OOM kills and other harm that THPs do not cause, re-enacted. Each remedy ends its cause."""
import resource
import subprocess
from pathlib import Path

import pytest

from guest.inside import THP, VM, numbers, vmstat
from guest.remedies import ends_well, look, paste, watching
from guest.rig import Guest
from support import services
from support.harness import BUILD, MIB, Daemon, wait_for
from support.services import SERVICE, service
from support.verdicts import verdict_of

pytestmark = pytest.mark.guests(Guest("6.12", nodes=2, extra=True))
ONE_NODE = pytest.mark.guests(Guest("6.12", arguments="transparent_hugepage=never", extra=True))
KSM = Path("/sys/kernel/mm/ksm")


def prepare_on_host():
    services.build_service()


def assert_thps_are_not_blamed(finding):
    assert not any(words in finding["remedy"] for words in ("nothp", "transparent_hugepage"))


def test_locked_memory(cgroup):
    group = cgroup("switch", {"memory.max": "100M"})
    with watching("--no-trace") as reports:
        assert not ends_well(group, SERVICE, "private=128", "lock")
    finding = reports[0].finding("oom_kills")
    assert finding["evidence"]["locked_bytes"] > 90 * MIB
    assert_thps_are_not_blamed(finding)


@pytest.mark.parametrize("by", ["a memory policy", "its cpuset"])
def test_a_binding_to_a_full_node(cgroup, by):
    group = cgroup("bound", {"cpuset.mems": "1" if by == "its cpuset" else "0-1"})
    with watching("--no-trace") as reports:
        assert not ends_well(group, SERVICE, *["bind=1"] * (by != "its cpuset"), "private=520",
                             "every=1")
    finding = reports[0].finding("oom_kills")
    assert finding["severity"] == "warning" and "limit" not in finding["remedy"]
    assert f"node 1 ran out of memory, to which it is bound by {by}" in finding["summary"]
    assert_thps_are_not_blamed(finding)


def test_a_reserve_that_is_too_large(cgroup, settings):
    group, job = cgroup("job"), (SERVICE, "private=680", "every=1")
    settings.write(VM / "min_free_kbytes", 350000)
    with watching("--no-trace") as reports:
        assert not ends_well(group, *job)
    assert_thps_are_not_blamed(reports[0].finding("oom_kills"))
    paste(reports[0].step("oom_kills", "min_free_kbytes")["command"])
    assert ends_well(group, *job)


def test_waste_that_was_measured_before_a_death(cgroup):
    group, steps = cgroup("app", {"memory.max": "120M"}), ("private=96", "every=512")
    growth = "private=64", "advise=base", "every=1"
    with service(*steps, preexec_fn=group.enter) as victim, watching("--no-trace") as reports:
        with pytest.raises(AssertionError):
            victim.take(*growth)
    assert reports[0].finding("oom_kills")["evidence"]["waste_bytes"] > 90 * MIB
    launcher = reports[0].step("oom_kills", "nothp")["command"].split()[:-1]
    assert ends_well(group, *launcher, SERVICE, *steps, *growth)


def test_ksm_splits_a_guests_thps(cgroup, settings):
    def huge():
        return numbers(group.path / "memory.stat")["anon_thp"]

    group = cgroup("vm")
    settings.write(KSM / "pages_to_scan", 5000)
    with service("private=96", "mergeable", "distinct", preexec_fn=group.enter):
        with watching("--no-trace") as reports:
            settings.write(KSM / "run", 1)
            wait_for(lambda: huge() < 8 * MIB)
        assert "KSM" in reports[0].finding("thp_lost")["summary"]
        paste(reports[0].step("thp_lost", "ksm/run")["command"])
        settings.write(THP / "khugepaged/scan_sleep_millisecs", 20)
        wait_for(lambda: huge() > 80 * MIB)


def test_files_that_nobody_maps_hold_the_pool(settings, tmp_path):
    settings.write(VM / "nr_hugepages", 60)
    paste(f"mount -t hugetlbfs none {tmp_path} && fallocate -l 80M {tmp_path}/left")
    with service(f"file=20{tmp_path}", "every=512"):
        finding = look().finding("hugetlb_pool")
        assert (finding["severity"], finding["evidence"]["unmapped_bytes"]) == ("warning", 80 * MIB)
        (tmp_path / "left").unlink()
        assert "no process maps" not in str(look())
    paste(f"umount {tmp_path}")


def test_one_process_leaks_page_tables(cgroup):
    with service("private=16", "every=1", "leak=60", preexec_fn=cgroup("query").enter):
        finding = look().finding("page_table_bloat")
    assert "leak of address space" in finding["summary"] and "fewer" not in finding["remedy"]


@pytest.fixture
def scattered(workload, cgroup, settings):
    resource.setrlimit(resource.RLIMIT_NOFILE, (20000, 20000))
    reserve = (VM / "min_free_kbytes").read_text()
    settings.write(VM / "min_free_kbytes", 1024)
    holder = workload("scatter", 1, cgroup=cgroup("buffers"))
    (VM / "min_free_kbytes").write_text(reserve)
    return holder


@ONE_NODE
def test_kswapd_evicts_the_cache_with_memory_free(scattered, workload, cgroup):
    def evicted_while_reading():
        before = vmstat()["pgsteal_kswapd"]
        paste(f"head -c 64M {BUILD}/tests/guest/sparse >/dev/null")
        # After 16 runs that free nothing, kswapd gives up until some other reclaim succeeds.
        if "node_unreclaimable:  1" in Path("/proc/zoneinfo").read_text():
            Path("/sys/fs/cgroup/memory.reclaim").write_text("1M")
        return (vmstat()["pgsteal_kswapd"] - before) * 4096

    streamer = workload("stream", 128, cgroup=cgroup("io"))
    streamer.keep_going()
    with watching() as reports:
        start = vmstat()["pgsteal_kswapd"]
        wait_for(lambda: evicted_while_reading() and vmstat()["pgsteal_kswapd"] > start + 20000)
    evidence = reports[0].finding("needless_reclaim")["evidence"]
    assert (evidence["comm"], evidence["order"]) == ("stream", 3)
    streamer.stop()
    wait_for(lambda: not evicted_while_reading())


@ONE_NODE
def test_one_kernel_allocation_fails(scattered, workload, cgroup, settings):
    def has_failed():
        asker.again()
        return b"page allocation failure: order:4" in subprocess.check_output("dmesg")

    settings.write("/proc/sys/net/core/optmem_max", 131072)
    with watching() as reports:
        asker = workload("insist", cgroup=cgroup("engine"))
        wait_for(has_failed)
    finding = reports[0].finding("allocation_failures")
    assert (finding["severity"], finding["evidence"]["order"]) == ("warning", 4)
    assert "mostly of /buffers" in finding["summary"]


@pytest.mark.guests(Guest("6.12", extra=True))
def test_a_remedy_is_awaited_and_its_undo_outlasts_a_restart(workload, settings, tmp_path):
    def daemon():
        return Daemon("--bench.interval=0", "--no-trace", f"--storage.path={tmp_path}",
                      "--findings.interval=3s", "--findings.hold=0", "--findings.window=10m")

    def stalling(running):
        return "allocation_stalls" in (report := verdict_of(running)).alarms and report

    settings.write(THP / "defrag", "madvise")
    workload("fragment")
    workload("stall").keep_going()
    with daemon() as first:
        paste(wait_for(lambda: stalling(first)).step("allocation_stalls", "defer")["command"])
        wait_for(lambda: "defrag" in "".join(map(Path.read_text, tmp_path.glob("undos.json"))))
        [waiting, undo] = verdict_of(first).finding("allocation_stalls")["steps"]
        assert "waiting to see" in waiting["action"] and "echo madvise" in undo["undo"]
    with daemon() as second:
        [applied] = wait_for(lambda: verdict_of(second)["applied"])
    assert applied["undo"] == undo["undo"]
