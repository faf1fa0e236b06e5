"""Faults under a running daemon, from each of which it recovers by itself."""
import contextlib
import os
import random
import re
import resource
import signal
import socket
import time
from pathlib import Path

import pytest

from support import synthetic
from support.harness import Daemon, run, run_json, wait_for

OFTEN = ["--findings.interval=100ms", "--cgroup.interval=100ms"]
ROUNDS = ["--bench.interval=1s", "--bench.budget=100ms", "--no-trace"]


def readings(daemon):
    """What the daemon says of its host."""
    return {key: value for key, value in daemon.metrics().series.items()
            if not any(word in key[0]
                       for word in ("process_", "children_", "duration", "timestamp"))}


@pytest.mark.parametrize("spoil", [
    Path.unlink, lambda path: path.write_bytes(b""),
    lambda path: path.write_bytes(random.Random(str(path.name)).randbytes(300) + b"\0\n"),
], ids=["vanish", "empty", "garbage"])
def test_files_go_bad_and_come_back(tmp_path, spoil):
    files = synthetic.host(nodes=2)
    with Daemon("--root", synthetic.write(tmp_path, files), *OFTEN) as daemon:
        wait_for(lambda: daemon.metrics().find("thpmon_cgroup_info"))
        before = readings(daemon)
        for name in files:
            spoil(tmp_path / name)
            for key, value in readings(daemon).items():
                if not any(word in key[0] for word in ("success", "_info", "cgroups_")):
                    assert before.get(key) == value, (name, key)
        for path in ("/", "/api/v1/report", "/metrics.json"):
            assert daemon.request(path).status < 500
        assert not daemon.metrics().total("thpmon_collector_success", collector="vmstat")
        synthetic.write(tmp_path, files)
        wait_for(lambda: readings(daemon) == before)
        assert daemon.log.count("vmstat is left out") == daemon.log.count("vmstat works again") == 1


def test_a_node_and_a_pool_appear_later(tmp_path):
    with Daemon("--root", synthetic.write(tmp_path, synthetic.host()), *OFTEN) as daemon:
        assert len(daemon.metrics().find("thpmon_node_memory_free_bytes")) == 1
        synthetic.write(tmp_path, synthetic.node(7) | synthetic.pool(1 << 20, 3))
        metrics = daemon.metrics()
    assert metrics.get("thpmon_node_memory_free_bytes", numa_node=7) == 8 << 30
    assert metrics.get("thpmon_hugetlb_pages", page_size=1 << 30) == 3


def test_past_a_limit_one_collector_refuses_and_says_why(tmp_path):
    synthetic.write(tmp_path, synthetic.host())
    for number in range(1, 1025):
        (tmp_path / synthetic.NODES / f"node{number}").mkdir()
    os.truncate(tmp_path / "proc/vmstat", 1 << 40)
    said = run("metrics", "--root", tmp_path).stderr
    assert "1025 nodes, and the limit is 1024" in said and "16 MiB" in said
    assert "thpmon_memory_total_bytes" in run_json("metrics", "--root", tmp_path)["metrics"]


@pytest.mark.slow
def test_as_many_nodes_as_the_limit(tmp_path):
    with Daemon("--root", synthetic.write(tmp_path, synthetic.host(nodes=1024))) as daemon:
        metrics = daemon.metrics()
        assert daemon.json("/api/v1/report")["verdict"] == "healthy"
    for name in ("node_memory_free_bytes", "node_hugetlb_pages", "unusable_free_ratio"):
        assert len(metrics.find(f"thpmon_{name}")) == 1024


def wait_for_another_round(daemon):
    ended = daemon.metrics().get("thpmon_bench_rounds_total")
    wait_for(lambda: daemon.metrics().get("thpmon_bench_rounds_total") > ended)


@pytest.mark.slow
def test_descriptors_run_out():
    with Daemon(*ROUNDS, *OFTEN) as daemon:
        healthy = daemon.metrics().working_collectors()
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        with socket.create_connection(("127.0.0.1", daemon.port), 60) as waiting:
            waiting.sendall(b"GET /-/healthy HTTP/1.0\r\n\r\n")
            wait_for(lambda: "could not start: Too many open files" in daemon.log)
            wait_for(daemon.is_asleep)
            resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, limits)
            assert waiting.recv(12) == b"HTTP/1.1 200"
        wait_for(lambda: daemon.metrics().working_collectors() >= healthy)
        failed = daemon.metrics().get("thpmon_bench_skips_total", reason="failed")
        wait_for_another_round(daemon)
        assert daemon.metrics().get("thpmon_bench_skips_total", reason="failed") == failed > 0


@pytest.mark.slow
def test_it_is_stopped_for_longer_than_every_timeout():
    with Daemon(*ROUNDS, *OFTEN, "--bench.deadline=2s") as daemon:
        with socket.create_connection(("127.0.0.1", daemon.port), 60) as link:
            wait_for(lambda: daemon.metrics().get("thpmon_bench_running"))
            daemon.process.send_signal(signal.SIGSTOP)
            link.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
            time.sleep(11)  # the fault itself: longer than a request may take
            daemon.process.send_signal(signal.SIGCONT)
            assert b"thpmon_build_info" in link.makefile("rb").read()
        wait_for_another_round(daemon)
        wait_for_another_round(daemon)
        assert daemon.json("/api/v1/report")["verdict"] != "unknown"


@pytest.mark.slow
def test_a_round_crashes():
    def crash():
        for pid in [pid for pid, comm in daemon.children().items() if comm == "thpmon-round"]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGABRT)
        return "signal 6" in daemon.log

    with Daemon(*ROUNDS, *OFTEN,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0))) as daemon:
        wait_for(crash)
        wait_for_another_round(daemon)
        assert daemon.metrics().get("thpmon_bench_skips_total", reason="killed") == 1


@pytest.fixture
def freezer():
    """Only the freezer of cgroup v1 holds a process against SIGKILL."""
    own = re.search(r":freezer:(.*)", Path("/proc/self/cgroup").read_text())
    group = own and Path(f"/sys/fs/cgroup/freezer{own[1]}/thpmon-test-{os.getpid()}")
    if not own or not os.access(group.parent, os.W_OK):
        pytest.skip("needs root and the freezer of cgroup v1")
    group.mkdir()
    yield group
    (group / "freezer.state").write_text("THAWED")
    wait_for(lambda: not (group / "cgroup.procs").read_text())
    group.rmdir()


@pytest.mark.slow
def test_shutdown_leaves_a_child_that_outlives_sigkill(freezer):
    def catch_a_child():
        for pid in [pid for pid, comm in daemon.children().items() if comm == "thpmon-round"]:
            with contextlib.suppress(ProcessLookupError):
                (freezer / "cgroup.procs").write_text(str(pid))
        return (freezer / "freezer.state").read_text() == "FROZEN\n" and (
            freezer / "cgroup.procs").read_text().strip()

    (freezer / "freezer.state").write_text("FROZEN")
    with Daemon(*ROUNDS) as daemon:
        child = wait_for(catch_a_child)
        daemon.process.terminate()
        assert daemon.process.wait(60) == 0
        assert f"child {child} was killed, and has not ended" in daemon.log
