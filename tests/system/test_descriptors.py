"""The daemon under a low limit on open files."""
import contextlib
import resource
import socket

import pytest

from support.harness import Daemon, wait_for
from support.load import run_clients

FLAGS = ["--bench.interval=0", "--cgroup.interval=100ms", "--process.largest=1"]


def limit_to(count):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))


def working(daemon):
    """Once each kind of scan has been done."""
    daemon.wait_for_collector("services")
    daemon.wait_for_collector("shmem_files")
    return daemon.wait_for_collector("processes").working_collectors()


@pytest.fixture(scope="module")
def usual():
    with Daemon(*FLAGS, "--no-trace") as daemon:
        return working(daemon)


@pytest.mark.parametrize("limit, tracing", [(128, []), (64, []), (64, ["--no-trace"]),
                                            (32, ["--no-trace"]), (20, ["--no-trace"])])
def test_it_starts_under_a_low_limit(usual, limit, tracing):
    with Daemon(*FLAGS, *tracing, preexec_fn=limit_to(limit)) as daemon:
        assert working(daemon) >= usual
        assert daemon.request("/").status == 200


@pytest.mark.parametrize("tracing", [[], ["--no-trace"]], ids=["tracing", "plain"])
def test_connections_leave_descriptors_for_the_rest(usual, tracing):
    def rounds():
        return daemon.metrics().get("thpmon_bench_rounds_total")

    with Daemon(*FLAGS, *tracing, "--web.enable-bench-post", "--bench.budget=100ms",
                preexec_fn=limit_to(64)) as daemon, contextlib.ExitStack() as links:
        for _ in range(70):
            link = links.enter_context(socket.create_connection(("127.0.0.1", daemon.port), 60))
            link.sendall(b"GET /-/healthy HTTP/1.1\r\nHost: x\r\n\r\n")
        assert daemon.request("/api/v1/benchmarks", "POST").status == 202
        wait_for(rounds)
        assert working(daemon) >= usual
        assert "leaves room for" in daemon.log and "Too many open files" not in daemon.log


def test_more_clients_than_descriptors_take_turns():
    with Daemon(*FLAGS, preexec_fn=limit_to(64)) as daemon:
        assert run_clients(daemon.port, 40, lambda requests: requests == 1) == {"good": 40}
