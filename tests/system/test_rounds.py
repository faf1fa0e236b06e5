"""The daemon's rounds, and its child. A full CPU refuses a round, but its child starts anyway."""
import contextlib
import ctypes
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from support.harness import MIB, SOURCE, Daemon, check_with_promtool, run, wait_for
from support.results import SHORT_ROUNDS, latest, run_round, wait_for_skip

PR_SET_THP_DISABLE = 41
OFTEN = "--no-trace", "--bench.interval=1s", SHORT_ROUNDS


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def freeze_round(daemon):
    """The pid of a round that is stopped, so that it cannot end before the test acts."""
    def frozen():
        for pid, name in daemon.children().items():
            with contextlib.suppress(OSError):
                if name == "thpmon-round":
                    os.kill(pid, signal.SIGSTOP)
                    return status_of(pid)["State"].startswith("T") and pid
        return None

    return wait_for(frozen)


def rounds_ended(daemon):
    return daemon.metrics().get("thpmon_bench_rounds_total")


def test_a_killed_child_costs_one_counted_round():
    with Daemon(*OFTEN) as daemon:
        child = freeze_round(daemon)
        before = rounds_ended(daemon)
        assert daemon.metrics().get("thpmon_bench_running") == 1
        assert daemon.json("/api/v1/benchmarks")["running"]
        assert "A round is running now." in " ".join(daemon.get("/?since=5m").split())
        os.kill(child, signal.SIGKILL)
        assert "signal 9" in wait_for_skip(daemon, "killed")
        assert freeze_round(daemon) != child
        assert rounds_ended(daemon) > before
        assert daemon.metrics().get("thpmon_bench_skips_total", reason="killed") == 1


@pytest.mark.slow
def test_a_hung_child_is_killed_at_its_deadline():
    with Daemon(*OFTEN, "--bench.deadline=2s", "--bench.budget=100ms") as daemon:
        child = freeze_round(daemon)
        assert "deadline" in wait_for_skip(daemon, "deadline")
        assert child not in daemon.children()
        assert freeze_round(daemon) != child
        assert daemon.metrics().get("thpmon_bench_skips_total", reason="deadline") == 1


@pytest.mark.slow
def test_a_child_that_cannot_be_reaped_costs_rounds_and_nothing_else():
    """A debugger keeps a killed process from its parent, as endless sleep in the kernel would."""
    ptrace_seize = 0x4206
    with Daemon(*OFTEN, "--bench.deadline=3s", "--bench.budget=100ms") as daemon:
        child = freeze_round(daemon)
        if ctypes.CDLL(None).ptrace(ptrace_seize, child, None, None) != 0:
            pytest.skip("ptrace is not allowed")
        assert "has not ended" in wait_for_skip(daemon, "deadline")
        assert "busy" in wait_for_skip(daemon, "failed")
        while os.WIFSTOPPED(os.waitpid(child, 0)[1]):
            pass
        assert freeze_round(daemon) != child


def test_the_child_has_no_privilege_and_sigterm_ends_it():
    with Daemon(*OFTEN) as daemon:
        child = freeze_round(daemon)
        assert int(status_of(child)["CapPrm"], 16) == 0
        assert Path(f"/proc/{child}/oom_score_adj").read_text() == "1000\n"
    assert not Path(f"/proc/{child}").exists()


def test_an_interval_of_zero_means_no_rounds():
    with Daemon("--no-trace", "--bench.interval=0") as daemon:
        document = daemon.json("/api/v1/benchmarks")
        assert (document["results"], document["reason"]) == ([], "rounds are off")
        assert daemon.metrics().get("thpmon_bench_next_round_timestamp_seconds") is None


@pytest.mark.slow
def test_rounds_export_the_headlines_and_the_cases_asked_for():
    expected = {"throughput", "worst", "huge-share", "p99", "nontemporal", "triad", "copy",
                "span-4096-padded", "random"}
    with Daemon(*OFTEN, "--bench.cases=p99,copy") as daemon:
        wait_for(lambda: latest(daemon).values("case") >= expected, timeout=300)
        freeze_round(daemon)
        daemon.get("/-/healthy")  # by now the daemon has read all that the child sent
        results, metrics = latest(daemon), daemon.metrics()
    check_with_promtool(metrics.text)
    assert results.values("case") == expected
    names = {"bytes/s": "throughput_bytes_per_second", "seconds": "operation_seconds",
             "ratio": "share_ratio"}
    results.where(backing="base").all_ok()
    for result in results:
        labels = {key: result[key] for key in ("benchmark", "case", "backing", "threads")}
        exported = [metrics.get(f"thpmon_bench_{name}", **labels)
                    for name in (names[result["unit"]], "speedup_ratio")]
        assert exported == pytest.approx(
            [result.get("value"), result.get("speedup", {}).get("estimate")], rel=1e-4)
        assert result["age_seconds"] >= 0


@pytest.mark.slow
def test_the_experiments_of_a_round_share_one_buffer():
    def whole_round():
        messages = run_round("--bench.experiments=fault,memcpy,stream,stride,chase")
        return len(messages["finished"]) >= 3 and messages["result"]

    results = wait_for(whole_round, timeout=300)
    buffer, = results.where(benchmark="fault").values("size_bytes")
    assert 32 * MIB <= buffer <= 512 * MIB
    sizes = {"fault": buffer, "memcpy": buffer / 2, "stream": buffer, "chase": buffer,
             "stride": 16 * MIB}
    assert all(result["size_bytes"] == sizes[result["benchmark"]] for result in results), results


@pytest.mark.slow
def test_an_experiment_that_never_ends_gives_up_its_turn():
    orders = []
    with Daemon(*OFTEN, "--bench.experiments=stream,chase") as daemon:
        for count in range(1, 4):
            pid = freeze_round(daemon)
            arguments = Path(f"/proc/{pid}/cmdline").read_text()
            orders.append(re.search(r"--bench.experiments=(\w+)", arguments)[1])
            os.kill(pid, signal.SIGKILL)
            wait_for(lambda: daemon.metrics().get("thpmon_bench_rounds_total") >= count)
    assert set(orders) == {"stream", "chase"}


@pytest.mark.slow
def test_a_daemon_that_is_started_without_thp_keeps_its_rounds_so():
    def disable():
        assert ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0

    with Daemon(*OFTEN, "--bench.experiments=chase", preexec_fn=disable) as daemon:
        wait_for(lambda: latest(daemon).where(backing="thp")).all_skipped("THP ")


def test_a_request_does_not_read_cpuinfo(tmp_path):
    """On a large host that file takes long to read, and interrupts every CPU."""
    root = shutil.copytree(SOURCE / "tests/fixtures/capture-1", tmp_path / "host")
    with Daemon("--root", root) as daemon:
        host = daemon.json("/api/v1/benchmarks")["host"]
        (root / "proc/cpuinfo").write_text("model name\t: another\n")
        assert daemon.json("/api/v1/benchmarks")["host"] == host and host["cpu_model"]


def test_cpus_that_the_host_lacks_are_named():
    with Daemon(*OFTEN, "--bench.cpus=1000-1001") as daemon:
        wait_for(lambda: "bench.cpus = 1000-1001 names no CPU" in daemon.log)
        assert daemon.metrics().get("thpmon_bench_skips_total", reason="failed") >= 1
        assert daemon.metrics().get("thpmon_bench_skips_total", reason="busy") == 0


@pytest.mark.slow
def test_every_experiment_gets_its_turn():
    names = {"fault", "memcpy", "stream", "stride", "chase", "cow", "first-touch", "migrate"}
    with Daemon(*OFTEN, "--bench.experiments=" + ",".join(names)) as daemon:
        wait_for(lambda: latest(daemon).values("benchmark") == names, timeout=300)
        assert not latest(daemon).where(status="failed")


@pytest.mark.parametrize("flag, message", [
    ("--bench.cases=triad,tread", 'unknown case "tread"'),
    ("--bench.experiments=memcopy", 'unknown experiment "memcopy"'),
    ("--bench.backing=thp,base", "expected base"),
    ("--bench.cpus=first", "expected CPU numbers"),
])
def test_a_bad_setting_is_refused(flag, message):
    assert message in run("serve", "--config.check", flag, status=2).stderr
