"""Rounds on a CPU that a service shares."""
import os

import pytest

from support.busy import busy_cpus, periodic, running
from support.harness import Daemon, wait_for
from support.results import SHORT_ROUNDS, latest, round_with_buffers, wait_for_skip

CPU = max(os.sched_getaffinity(0))
FLAGS = "--no-trace", "--bench.interval=1s", f"--bench.cpus={CPU}"
EXPERIMENTS = {"fault", "chase", "memcpy", "stream", "stride"}


@pytest.mark.slow
def test_every_experiment_has_a_result_that_tells_the_load():
    """With a period of 2 ms, /proc/stat shows this CPU as idle or as full."""
    with busy_cpus(0.1, cpus=[CPU]), Daemon(*FLAGS, SHORT_ROUNDS) as daemon:
        wait_for(lambda: latest(daemon).values("benchmark") == EXPERIMENTS, timeout=300)
        results, metrics = latest(daemon).where(backing="base").all_ok(), daemon.metrics()
    assert all(result["cpu_busy_ratio"] > 0.04 for result in results), results
    assert metrics.get("thpmon_bench_cpu_busy_ratio", benchmark="chase") > 0.04


@pytest.mark.parametrize("load", [0.95, 1])
def test_a_full_cpu_is_refused_with_the_reason(load):
    with busy_cpus(load, cpus=[CPU]), Daemon(*FLAGS) as daemon:
        assert "over 85% busy" in wait_for_skip(daemon, "busy")
        assert "over 85% busy" in wait_for(lambda: daemon.json("/api/v1/benchmarks")["reason"])
        assert not latest(daemon)


def test_a_round_gives_up_when_its_cpu_fills():
    with Daemon(*FLAGS, "--bench.experiments=chase,stride,stream,memcpy,fault",
                "--bench.deadline=30s") as daemon:
        def starve():
            if pid := round_with_buffers(daemon):
                with busy_cpus(1, cpus=[CPU]):
                    wait_for(lambda: pid not in daemon.children())
            return "(shared_cpu)" in daemon.log

        wait_for(starve)
        assert "other work took" in wait_for_skip(daemon, "shared_cpu")
        metrics = daemon.metrics()
    assert 0 < metrics.get("thpmon_bench_cpu_seconds_total") \
        < 2 * metrics.get("thpmon_bench_rounds_total")


@pytest.mark.skipif(os.geteuid() != 0, reason="raising a priority needs root")
def test_a_round_that_gets_no_turn_loses_its_buffers():
    hog = ["nice", "-n", "-20", "taskset", "-c", str(CPU), *periodic(1)]
    with Daemon(*FLAGS, "--bench.deadline=4m") as daemon:
        pid = wait_for(lambda: round_with_buffers(daemon))
        with running(hog):
            wait_for(lambda: round_with_buffers(daemon) != pid)
        assert not latest(daemon).where(status="failed")


def test_only_the_thread_that_frees_the_buffers_has_a_normal_weight():
    def policies():
        try:
            pid = round_with_buffers(daemon)
            threads = sorted(map(int, os.listdir(f"/proc/{pid}/task")), key=lambda tid: tid != pid)
            return len(threads) == 2 and [os.sched_getscheduler(thread) for thread in threads]
        except OSError:
            return None

    with Daemon(*FLAGS) as daemon:
        assert wait_for(policies) == [os.SCHED_BATCH, os.SCHED_IDLE]
