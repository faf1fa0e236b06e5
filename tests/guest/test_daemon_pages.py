"""Under `always`, the daemon takes no THPs, and its rounds still get them."""
import os

import pytest

from guest.inside import THP, numbers
from guest.rig import Guest
from support.harness import MIB, Daemon, run, wait_for
from support.made_host import make_host

pytestmark = pytest.mark.guests(Guest("6.12", memory=2048))


@pytest.fixture(autouse=True)
def always(settings):
    settings.write(THP / "enabled", "always")


def thps_taken(group):
    return numbers(group.path / "memory.stat")["thp_fault_alloc"]


def test_the_daemon_takes_none_where_a_command_does(cgroup, tmp_path):
    os.truncate(make_host(tmp_path) / "proc/vmstat", 8 * MIB)  # read into one large buffer
    command, served = cgroup("command"), cgroup("daemon")
    run("metrics", "--root", tmp_path, preexec_fn=command.enter)
    with Daemon("--root", tmp_path, "--no-collector.cgroups", prefix=served.prefix) as daemon:
        daemon.metrics()
    assert thps_taken(command) > 0 == thps_taken(served)


def test_a_round_gets_them():
    def huge_ratios():
        return [result["huge_ratio"] for result in daemon.json("/api/v1/benchmarks")["results"]
                if (result["backing"], result["status"]) == ("thp", "ok")]

    with Daemon("--no-trace", "--bench.interval=1s", "--bench.budget=60s", "--bench.deadline=5m",
                "--bench.stall-budget=1m", "--bench.experiments=chase") as daemon:
        assert min(wait_for(huge_ratios, 600)) > 0.9
        assert numbers(f"/proc/{daemon.pid}/smaps_rollup")["AnonHugePages"] == 0
