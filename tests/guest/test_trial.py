"""`thpmon trial` at a cgroup's limit, on several nodes, under other policies, and on older kernels.
"""
import os
import re
from pathlib import Path

import pytest

from guest.inside import THP, numbers
from guest.rig import Guest
from support import services
from support.harness import MIB, run, run_json
from support.services import service
from support.trials import Trial, huge_mib, large_mappings

OLD, NEW = Guest("6.1", nodes=2, extra=True), Guest("6.12", nodes=2, extra=True)
pytestmark = pytest.mark.guests(OLD, NEW)
SHORT = "--yes", "--budget=5s", "--max-pause=1m"
DENSE = "private=16", "every=1"


def prepare_on_host():
    services.build_service()


def pages_by_node(pid):
    return [re.findall(r"N\d=\d+", line) for line in Path(f"/proc/{pid}/numa_maps").open()
            if re.search(r"anon=\d{4}", line)]


@pytest.fixture(autouse=True)
def madvise(settings):
    settings.write(THP / "enabled", "madvise")
    settings.write("/proc/sys/kernel/numa_balancing", 0)
    os.sched_setaffinity(0, {0})  # so that a block which is written at one go lies on one node


def test_it_moves_the_pages_and_puts_them_back(settings, tmp_path):
    # khugepaged would collapse the advised part in a turn on base pages, and there are few turns.
    settings.write(THP / "khugepaged/scan_sleep_millisecs", 600000)
    with service("private=16", "advise=huge", "every=1", "private=32", "every=1",
                 f"work=random{tmp_path}/count") as started:
        base, thp = run_json("trial", started.pid, "--yes", "--budget=20s", "--max-pause=1m",
                             f"--counter=od -An -tu8 {tmp_path}/count")["results"]
        assert huge_mib(started.pid) == 16
    assert base["huge_ratio"] < 0.05 and thp["huge_ratio"] > 0.9


def test_lazily_freed_memory_can_still_be_reclaimed_afterwards(cgroup):
    group = cgroup("lazy", {"memory.max": "64M"})
    with service("private=40", "every=1", "lazy=30", preexec_fn=group.enter) as started:
        before = large_mappings(started.pid)
        assert run_json("trial", started.pid, *SHORT)["trial"]["moved_bytes"] == 10 * MIB
        assert large_mappings(started.pid) == before
        started.take("private=32", "every=1")


def test_placement_is_kept():
    with service("private=40", "interleave", "every=1", *DENSE) as started:
        before = pages_by_node(started.pid)
        found = run_json("trial", started.pid, *SHORT)["trial"]
        assert pages_by_node(started.pid) == before and ["N0=5120", "N1=5120"] in before
    assert found["not_moved_bytes"]["several_nodes"] == 40 * MIB


def test_room_is_judged_on_its_node(cgroup):
    group = cgroup("bound", {"cpuset.mems": "1"})
    with service("private=280", "every=1", preexec_fn=group.enter), \
            service("private=160", "every=8", *DENSE, preexec_fn=group.enter) as started:
        meminfo = Path("/sys/devices/system/node/node1/meminfo").read_text()
        free = int(re.search(r"MemFree: +(\d+)", meminfo)[1]) / 1024
        said = run("trial", started.pid, input="", status=1).stderr
    size, unit = re.search(r"may grow by ([\d.]+) (\w+)", said).groups()
    assert unit != "MiB" or float(size) <= free / 9


@pytest.mark.parametrize("has_burst", [False, True])
def test_a_sparse_service_survives_its_bursts(cgroup, has_burst):
    group = cgroup("bursts", {"memory.max": "64M"})
    with service("private=32", "every=2", "private=8", "every=1", *["burst=32"] * has_burst,
                 preexec_fn=group.enter) as started, Trial(started.pid, budget="10s") as trial:
        before = large_mappings(started.pid)
        with trial.held_while(lambda: huge_mib(started.pid) >= 8):
            started.take("burst=32")
        assert trial.result()["left"]["as_found"]
        started.take("burst=32")
        assert large_mappings(started.pid) == before
    assert numbers(group.path / "memory.events")["max"] == 0


def test_a_service_that_has_been_at_its_limit_is_refused(cgroup):
    group = cgroup("tight", {"memory.max": "64M"})
    with service(*DENSE, "burst=45", preexec_fn=group.enter) as started:
        assert "of its limit" in run("trial", started.pid, "--yes", status=1).stderr


def test_it_backs_off_when_memory_runs_short(cgroup):
    group = cgroup("squeezed", {"memory.max": "300M"})
    with service("private=64", "every=1", preexec_fn=group.enter) as started, \
            Trial(started.pid) as trial:
        trial.wait_until(lambda: huge_mib(started.pid) == 64)
        (group.path / "memory.max").write_text(
            str(int((group.path / "memory.current").read_text()) + 6 * MIB))
        assert "memory ran short" in trial.result()["reason"]
        assert huge_mib(started.pid) == 0
    assert numbers(group.path / "memory.events")["oom_kill"] == 0


@pytest.mark.guests(NEW)
def test_smaller_thps_are_left_alone(settings):
    count = THP / "hugepages-64kB/stats/nr_anon"
    with service(*DENSE) as started:
        settings.write(THP / "hugepages-64kB/enabled", "always")
        started.take("private=32", "every=1")
        settings.write(THP / "hugepages-64kB/enabled", "never")
        found = run_json("trial", started.pid, *SHORT)["trial"]
        assert int(count.read_text()) >= 512
    assert found["not_moved_bytes"]["smaller_thps"] == 32 * MIB


def test_a_thp_that_could_not_be_collapsed_again_costs_one_block_and_is_reported():
    with service("private=32", "advise=huge", "every=1", "readers=1", "reap") as started:
        found = run_json("trial", started.pid, *SHORT, status=1)["trial"]
        assert huge_mib(started.pid) == 30
    assert found["unrestored_bytes"] == 2 * MIB and "since its last fork" in found["reason"]


def test_a_second_trial_is_refused_and_one_on_another_process_is_not():
    with service(*DENSE) as started, service(*DENSE) as other, Trial(started.pid) as trial:
        trial.wait_until(lambda: "This moves" in trial.log)
        assert "another trial" in run("trial", started.pid, status=1).stderr
        assert "nothing was changed" in run("trial", other.pid, input="", status=1).stderr


def test_memory_that_moves_meanwhile_is_followed():
    with service(*DENSE) as started, Trial(started.pid, budget="20s") as trial:
        with trial.held_while(lambda: huge_mib(started.pid) == 16):
            started.take("remap=0")
            trial.interrupt()
        assert trial.result()["left"]["as_found"] and huge_mib(started.pid) == 0


def test_the_policy_never_is_respected(settings):
    settings.write(THP / "enabled", "never")
    with service("private=16", "every=1") as started:
        assert "--ignore-policy" in run("trial", started.pid, "--yes", status=1).stderr


@pytest.mark.guests(Guest("5.10", extra=True))
def test_a_kernel_without_collapse_is_named():
    with service("private=16", "every=1") as started:
        error = run("trial", started.pid, "--yes", status=1).stderr
    assert "came with 6.1" in error and "compare --server" in error
