"""Rounds on a host whose memory is fragmented, and under pressure."""
import time
from pathlib import Path

import pytest

from guest.inside import Workload, vmstat
from guest.rig import Guest
from support.harness import Daemon, wait_for
from support.results import bench, latest, run_round, wait_for_skip

pytestmark = pytest.mark.guests(Guest("6.12", memory=2048, extra=True),
                                Guest("6.1", memory=2048, arguments="psi=0", extra=True))
ROUND = "--bench.experiments=chase", "--bench.budget=60s", "--bench.deadline=2m"


@pytest.fixture(scope="module", autouse=True)
def fragmented():
    """`dense` takes the few huge pages that are left."""
    with Workload("fragment"), Workload("dense", 160):
        yield


def test_a_person_is_told_of_fragmentation():
    results = bench("fault", "--size=64M")
    results.where(case="throughput", backing="base").all_ok()
    results.where(case="throughput", backing="thp").all_skipped("fragmentation")
    assert results.one(case="huge-share", backing="thp")["value"] < 0.9


def test_a_round_stops_asking_at_its_stall_budget():
    def stalled_round():
        """The kernel may also let the faults fall back without compacting."""
        before = vmstat()["compact_stall"]
        messages = run_round(*ROUND, "--bench.stall-budget=5ms")
        print(messages["outcome"][-1])
        results, usages = messages["result"], [each["usage"] for each in messages["outcome"]]
        stalled = results and usages[-1]["stall_seconds"] >= 0.005
        return stalled and (results, usages, vmstat()["compact_stall"] - before)

    results, usages, counted = wait_for(stalled_round)
    *_, before_last, last = sorted({0, *(usage["stall_seconds"] for usage in usages)})
    assert before_last < 0.005 <= last
    assert 0 < usages[-1]["compact_stalls"] <= counted
    results.where(backing="base").all_ok()
    results.where(backing="thp").all_skipped("stopped asking for huge pages")


def test_the_daemon_backs_off_after_stalls():
    with Daemon("--no-trace", *ROUND, "--bench.stall-budget=1ms", "--bench.interval=1h") as daemon:
        wait_for_skip(daemon, "stalls")
        metrics = daemon.metrics()
    assert metrics.get("thpmon_bench_next_round_timestamp_seconds") > time.time() + 1.5 * 3600
    assert metrics.get("thpmon_bench_compact_stalls_total") > 0
    assert not metrics.find("thpmon_bench_speedup_ratio")


def test_pressure_skips_the_round(guest, workload):
    workload("stall", 64, cpu=0).keep_going()
    pressure = Path("/proc/pressure/memory")
    if not guest.arguments:
        wait_for(lambda: float(pressure.read_text().split()[1].partition("=")[2]) > 8)
    with Daemon("--no-trace", *ROUND, "--bench.interval=1s") as daemon:
        reason = wait_for_skip(daemon, "pressure")
        assert ("direct reclaim" if guest.arguments else "above 5%") in reason
        assert not latest(daemon)
