"""The work that the daemon spares itself, and that nothing is lost by it."""
import contextlib
import http.client
import os
import resource

import pytest

from support.harness import LAUNCHER, Daemon, wait_for
from support.made_cgroups import v2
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


def test_the_routine_scan_follows_the_cgroups_without_a_child(tmp_path):
    def size():
        return daemon.metrics().get("thpmon_cgroup_anon_bytes", cgroup="/db")

    host = make_host(tmp_path, v2({"/db": 1}))
    with Daemon(*QUIET, "--no-collector.services", "--no-collector.shmem_files",
                "--cgroup.interval=0.1s", "--log.level=debug", *live_flags(host)) as daemon:
        assert wait_for(size) == 1 << 20
        daemon.reload()
        write(host, v2({"/db": 2}))
        wait_for(lambda: size() == 2 << 20)
        assert "has ended" not in daemon.log and "has died" not in daemon.log
        assert list(daemon.children().values()) == [LAUNCHER]


def test_routine_scans_leak_no_descriptor():
    def scan():
        before = daemon.metrics().get("thpmon_collector_duration_seconds", collector="cgroups")
        wait_for(lambda: daemon.metrics().get("thpmon_collector_duration_seconds",
                                              collector="cgroups") != before)

    with Daemon(*QUIET, "--cgroup.interval=0.1s") as daemon:
        [launcher] = [pid for pid, name in daemon.children().items() if name == LAUNCHER]
        for _ in range(5):
            scan()
        wait_for(lambda: len(os.listdir(f"/proc/{launcher}/fd")) == 3)


def test_the_launcher_outlasts_a_shortage_of_descriptors():
    """One is enough to start a scan, and too few to watch it."""
    def scans_work():
        link.request("GET", "/metrics")
        return b'thpmon_collector_success{collector="cgroups"} 1' in link.getresponse().read()

    with (Daemon(*QUIET, "--cgroup.interval=0.1s", "--no-collector.services",
                 "--no-collector.shmem_files") as daemon,
          contextlib.closing(http.client.HTTPConnection("127.0.0.1", daemon.port)) as link):
        [launcher] = [pid for pid, name in daemon.children().items() if name == LAUNCHER]
        wait_for(scans_work)
        limits = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
        unused = min(min(set(range(999)) - set(map(int, os.listdir(f"/proc/{daemon.pid}/fd"))))
                     for _ in range(200))
        resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (unused + 1, limits[1]))
        wait_for(lambda: not scans_work())
        resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, limits)
        wait_for(scans_work)
        assert launcher in daemon.children() and "has died" not in daemon.log
