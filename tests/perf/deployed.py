#!/usr/bin/python3
"""All CPU and memory under a real Prometheus, beside node_exporter's matching collectors.

thpmon runs as its unit starts it: with tracing, history and the watchdog, and as root also with
the drop-in for services. The CPU time of timers and children is counted, and start-up is not.
"""
import argparse
import contextlib
import os
import random
import re
import socket
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from types import SimpleNamespace

from common import at_most, median, print_table, ratio
from scraping import cpu_seconds, node_exporter, series
from support import synthetic
from support.busy import build_program, busy_cpus, running
from support.harness import LAUNCHER, SOURCE, WRITER, Daemon, wait_for
from support.made_cgroups import MOUNT, v2
from support.made_host import NODES, write
from support.prometheus import Prometheus, job

SCRAPE_INTERVAL = 15
INTERVALS_A_DAY = 96
NODE_COUNT, CGROUP_COUNT = 8, 300


@contextlib.contextmanager
def as_shipped(*flags, watchdog=120, **options):
    """This process plays systemd, and takes the keep-alives."""
    with (tempfile.TemporaryDirectory() as home,
          socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices):
        def listen():
            while notices.recv(4096):
                pass

        notices.bind(f"{home}/notify")
        threading.Thread(target=listen, daemon=True).start()
        environment = {**os.environ, "STATE_DIRECTORY": f"{home}/state",
                       "NOTIFY_SOCKET": f"{home}/notify", "WATCHDOG_USEC": str(watchdog * 10**6)}
        with Daemon(*flags, env=environment, **options) as daemon:
            working = daemon.wait_for_collector("services").working_collectors()
            assert {"cgroups", "services", "trace"} <= working, f"run it as root: {daemon.log}"
            yield daemon


@contextlib.contextmanager
def large_host():
    """The start of a command that sees generated nodes and cgroups among the host's own files."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        root = synthetic.write(Path(directory), synthetic.host(NODE_COUNT, cgroups=0))
        sizes = random.Random(1).sample(range(1, 1000), CGROUP_COUNT - 1)
        write(root, v2({f"/system.slice/u{n}.service": mib for n, mib in enumerate(sizes)}))
        mounts = " && ".join(f"mount --bind {root}/{path} /{path}"
                             for path in (NODES, MOUNT, "proc/buddyinfo"))
        yield ["unshare", "--mount", "sh", "-c", f'{mounts} && exec "$@"', "sh"]


@contextlib.contextmanager
def floor(daemon):
    """A server that does only what no scrape can avoid: see floor.c."""
    thp = "sys/kernel/mm/transparent_hugepage"
    pmd = int(Path(f"/{thp}/hpage_pmd_size").read_text()) // 1024
    counters = [path for pattern in (
        "proc/vmstat", "proc/meminfo", "proc/buddyinfo", "proc/pressure/memory",
        f"{NODES}/node*/meminfo", f"{NODES}/node*/numastat", f"{thp}/hugepages-{pmd}kB/stats/*",
        f"{thp}/khugepaged/full_scans", f"{thp}/khugepaged/pages_collapsed")
        for path in Path("/").glob(pattern)]
    program = build_program(SOURCE / "tests/perf/floor.c", "-ldeflate")
    with tempfile.NamedTemporaryFile("w") as reply:
        reply.write(re.sub(r"(?m)^thpmon_children.*\n", "", daemon.get("/metrics")))
        reply.flush()
        with running([program, reply.name, *counters], stdout=subprocess.PIPE) as process:
            yield SimpleNamespace(pid=process.pid, port=int(process.stdout.readline()))


def family(server, *helpers):
    """Its process, and its children of these names."""
    children = server.children() if isinstance(server, Daemon) else {}
    return [server.pid, *(pid for pid, name in children.items() if name in helpers)]


class Meter:
    """The CPU time of a server's processes. That of scans comes from the daemon's own metric,
    since /proc rounds the time of finished children to 10 ms."""

    def __init__(self, server, prometheus):
        self.server, self.prometheus = server, prometheus
        self.lasting, self.counted = family(server, LAUNCHER, WRITER), family(server, WRITER)
        self.readings = []

    def read(self):
        ended = self.prometheus.query(
            f'thpmon_children_cpu_seconds_total{{instance="127.0.0.1:{self.server.port}"}}')
        self.readings.append((sum(map(cpu_seconds, self.counted)), sum(v for _, v in ended)))

    def by_minute(self):
        totals = list(map(sum, self.readings))
        return [after - before for before, after in zip(totals, totals[1:])]

    def mib(self, *fields, pids=None):
        return sum(int(kib) for pid in pids or self.lasting for kib in re.findall(
            rf"^(?:{'|'.join(fields)}): +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(),
            re.M)) / 1024

    def resident_mib(self):
        """What the helpers share with the daemon is counted once."""
        helpers = self.lasting[1:]
        return self.mib("Rss", pids=self.lasting[:1]) + (
            self.mib("Private_Clean", "Private_Dirty", pids=helpers) if helpers else 0)


def watch(servers, minutes, minute=60):
    """Returns a Meter for each server."""
    interval = f"{SCRAPE_INTERVAL * minute * 1000 // 60}ms"
    with Prometheus(job("all", *(server.port for server in servers),
                        scrape_interval=interval)) as prometheus:
        wait_for(lambda: prometheus.query("sum(up)") == [({}, len(servers))])
        meters = [Meter(server, prometheus) for server in servers]
        start = time.monotonic()
        for number in range(minutes + 1):
            time.sleep(max(0, start + number * minute - time.monotonic()))
            for meter in meters:
                meter.read()
        assert prometheus.query("min(min_over_time(up[1d]))") == [({}, 1)], "a scrape failed"
    return meters


def compare(host, ours, theirs):
    own, peer = ours.by_minute(), theirs.by_minute()
    cpu, memory = sum(own) / sum(peer), ours.resident_mib() / theirs.resident_mib()
    anonymous = ours.mib("Pss_Anon") / theirs.mib("Pss_Anon")
    scans = (ours.readings[-1][1] - ours.readings[0][1]) / len(own)
    return [[host, "CPU, ms a minute", f"{1e3 * sum(own) / len(own):.2f}",
             f"{1e3 * sum(peer) / len(peer):.2f}", f"{cpu:.3f}",
             at_most(cpu, 0.333 if host == "this" else 0.75)],
            [host, "of that, scans", f"{1e3 * scans:.2f}", "", "", ""],
            [host, "the median minute", f"{1e3 * median(own).estimate:.2f}",
             f"{1e3 * median(peer).estimate:.2f}", ratio(own, peer), ""],
            [host, "resident MiB", f"{ours.resident_mib():.2f}", f"{theirs.resident_mib():.2f}",
             f"{memory:.3f}", ""],
            [host, "of that, anonymous", f"{ours.mib('Pss_Anon'):.2f}",
             f"{theirs.mib('Pss_Anon'):.2f}", f"{anonymous:.3f}", at_most(anonymous, 0.38)],
            [host, "series", series(ours.server), series(theirs.server), "", ""]]


def print_day(meter):
    """A day's cost, from a daemon that has a day's 96 intervals of rounds in a shorter time."""
    with busy_cpus(0.3), as_shipped("--bench.interval=1s", "--bench.deadline=20s") as daemon:
        def ended():
            metrics = daemon.metrics()
            return metrics.get("thpmon_bench_rounds_total") >= INTERVALS_A_DAY and metrics

        while not (metrics := ended()):
            time.sleep(1)
    rounds = metrics.get("thpmon_bench_cpu_seconds_total")
    rest = 1440 * sum(meter.by_minute()) / len(meter.by_minute())
    percent = 100 * (rounds + rest) / 86400
    print_table("A day, derived", ["skipped rounds", "CPU-seconds of rounds", "of the rest",
                                   "% of a core", "target"],
                [[metrics.total("thpmon_bench_skips_total"), f"{rounds:.1f}", f"{rest:.1f}",
                  f"{percent:.3f}", at_most(percent, 0.03)]])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=30)
    parser.add_argument("--no-day", action="store_true", help="leave out the cost of rounds")
    parser.add_argument("--load", type=float, default=0.3, help="of each CPU, by other tasks")
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        stack.enter_context(busy_cpus(options.load))
        hosts = {"this": [], f"{NODE_COUNT} nodes, {CGROUP_COUNT} cgroups":
                 stack.enter_context(large_host())}
        servers = [stack.enter_context(server) for prefix in hosts.values() for server in (
            as_shipped("--bench.interval=0", prefix=prefix), node_exporter(prefix))]
        bare = stack.enter_context(floor(servers[0]))
        meters = watch([*servers, bare], options.minutes)
        print_table(f"Without rounds, over {options.minutes} minutes at {options.load:.0%} load",
                    ["host", "what", "thpmon", "node_exporter", "ratio", "target"],
                    [row for host, ours, theirs in zip(hosts, meters[::2], meters[1::2])
                     for row in compare(host, ours, theirs)])
        print("\nThe floor of a scrape on this host takes "
              f"{sum(meters[-1].by_minute()) / sum(meters[1].by_minute()):.3f} of the peer's CPU.")
    if not options.no_day:
        print_day(meters[0])


if __name__ == "__main__":
    main()
