"""What only a guest can show of a deployed daemon: clock steps, and a pool that is filled."""
import time

import pytest

from guest.inside import VM
from guest.rig import Guest
from support.harness import Daemon, wait_for

pytestmark = pytest.mark.guests(Guest("6.1", extra=True))

DAY = 86400


def test_clock_steps_disturb_neither_rounds_nor_findings():
    def rounds():
        return daemon.metrics().get("thpmon_bench_rounds_total")

    with Daemon("--bench.interval=1s", "--bench.budget=100ms", "--findings.interval=200ms",
                "--no-trace") as daemon:
        for step in (400 * DAY, -800 * DAY):
            ended = rounds()
            time.clock_settime(time.CLOCK_REALTIME, time.time() + step)
            wait_for(lambda: rounds() > ended + 1)
            due = wait_for(
                lambda: daemon.metrics().get("thpmon_bench_next_round_timestamp_seconds"))
            assert abs(due - time.time()) < 600
            report = daemon.json("/api/v1/report")
            assert report["verdict"] != "unknown" and 0 < report["window"]["seconds"] < 600
            for path in ("/?since=30m", "/api/v1/history"):
                assert daemon.request(path).status < 500
        assert daemon.metrics().get("thpmon_bench_skips_total", reason="deadline") == 0


def test_a_pool_is_filled_later(settings):
    with Daemon("--bench.interval=0", "--no-trace") as daemon:
        assert daemon.metrics().get("thpmon_hugetlb_pages", page_size=2 << 20) == 0
        settings.write(VM / "nr_hugepages", 3)
        assert daemon.metrics().get("thpmon_hugetlb_pages", page_size=2 << 20) == 3
