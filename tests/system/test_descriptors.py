"""The daemon under a low limit on open files."""
import resource

import pytest

from support.harness import Daemon, wait_for

FLAGS = ["--bench.interval=0", "--cgroup.interval=100ms", "--process.largest=1"]


def working(daemon):
    """The collectors that work, once a scan has ended."""
    metrics = wait_for(lambda: (now := daemon.metrics()).find(
        "thpmon_collector_success", collector="processes") and now)
    return {labels["collector"] for labels, value in metrics.find("thpmon_collector_success")
            if value}


@pytest.fixture(scope="module")
def usual():
    with Daemon(*FLAGS, "--no-trace") as daemon:
        return working(daemon)


@pytest.mark.parametrize("limit, tracing", [(128, []), (64, []), (64, ["--no-trace"]),
                                            (32, ["--no-trace"]), (20, ["--no-trace"])])
def test_it_starts_under_a_low_limit(usual, limit, tracing):
    with Daemon(*FLAGS, *tracing, preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_NOFILE, (limit, limit))) as daemon:
        assert working(daemon) >= usual
        assert daemon.request("/").status == 200
