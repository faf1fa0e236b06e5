"""The work that the daemon spares itself, and that nothing is lost by it."""

import pytest

from support.harness import Daemon, wait_for
from support.made_host import live_flags, make_host, write

QUIET = "--bench.interval=0", "--no-trace"


def test_a_scrape_has_fresh_counters_and_a_report_fresh_settings(tmp_path):
    def scraped():
        metrics = daemon.metrics()
        return (metrics.get("thpmon_uptime_seconds"),
                metrics.get("thpmon_sysctl_extfrag_threshold"))

    def host(number):
        return {"proc/uptime": f"{number}.0 0\n", "proc/sys/vm/extfrag_threshold": f"{number}\n"}

    with Daemon(*QUIET, *live_flags(make_host(tmp_path, host(1)))) as daemon:
        write(tmp_path, host(2))
        assert scraped()[0] == 2
        daemon.get("/api/v1/report")
        assert scraped() == (2, 2)


@pytest.mark.slow
def test_the_rules_judge_a_scrapes_reading(tmp_path):
    """It comes after a third of the interval, long before the timer would."""
    flags = "--findings.interval=60s", "--log.level=debug", *live_flags(make_host(tmp_path))
    with Daemon(*QUIET, *flags) as daemon:
        wait_for(lambda: daemon.log.count("rule thp_slower") == 2)
        wait_for(lambda: daemon.get("/metrics") and daemon.log.count("rule thp_slower") > 2)
        assert 19 < daemon.json("/api/v1/report")["window"]["seconds"] < 59
