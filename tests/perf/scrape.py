#!/usr/bin/python3
"""CPU, latency and memory of scrapes, beside node_exporter with only the matching collectors."""
import argparse
import contextlib
import subprocess
import time
import urllib.request
from types import SimpleNamespace

from common import at_most, interleave, median, print_table, quantile, ratio
from support.harness import Daemon, Metrics, wait_for
from scraping import Scraper, cpu_seconds, free_port, resident_mib

NODE_EXPORTER = [
    "prometheus-node-exporter", "--collector.disable-defaults", "--web.disable-exporter-metrics",
    *(f"--collector.{name}" for name in "vmstat meminfo meminfo_numa buddyinfo pressure".split()),
    "--collector.vmstat.fields=^(thp_|compact_|pgmigrate_|numa_|allocstall).*"]


def series(server):
    with contextlib.suppress(OSError):
        with urllib.request.urlopen(f"http://127.0.0.1:{server.port}/metrics") as reply:
            return len(Metrics(reply.read().decode()).series)


@contextlib.contextmanager
def node_exporter():
    port = free_port()
    with subprocess.Popen([*NODE_EXPORTER, f"--web.listen-address=127.0.0.1:{port}"],
                          stderr=subprocess.DEVNULL) as process:
        try:
            server = SimpleNamespace(pid=process.pid, port=port)
            wait_for(lambda: series(server), 10)
            yield server
        finally:
            process.terminate()


def cpu_per_scrape(server, encoding, count):
    with Scraper(server.port, encoding) as scraper:
        scraper.scrape()
        before = cpu_seconds(server.pid)
        for _ in range(count):
            scraper.scrape()
        return (cpu_seconds(server.pid) - before) / count * 1000


def slow_scrape(server, goes_on):
    """The 99th percentile in ms, of scrapes 2 ms apart."""
    times = []
    with Scraper(server.port) as scraper:
        while goes_on(len(times)):
            time.sleep(0.002)
            began = time.perf_counter()
            scraper.scrape()
            times.append((time.perf_counter() - began) * 1000)
    return quantile(times, 0.99)


def slow_scrape_in_a_round():
    """Each new daemon starts a round. One that ends at once was skipped."""
    def round_runs(child):
        with contextlib.suppress(OSError), open(f"/proc/{child}/cmdline") as arguments:
            return "round" in arguments.read()

    for _ in range(10):
        with Daemon() as daemon:
            child, = wait_for(lambda: list(filter(round_runs, daemon.children())))
            worst = slow_scrape(daemon, lambda count: not count or round_runs(child))
            if daemon.metrics().find("thpmon_bench_last_success_timestamp_seconds"):
                return worst
    raise AssertionError("rounds are skipped: the machine is not idle")


def row(what, values, target):
    ours, theirs = values["thpmon"], values["peer"]
    share = ratio(ours, theirs)
    return [what, f"{median(ours).estimate:.3g}", f"{median(theirs).estimate:.3g}", share,
            at_most(share.estimate, target)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--scrapes", type=int, default=250, help="in each run and encoding")
    options, rows = parser.parse_args(), []
    with node_exporter() as peer:
        with Daemon() as daemon:
            wait_for(lambda: daemon.metrics().get("thpmon_bench_speedup_ratio", benchmark="chase")
                     and not daemon.metrics().get("thpmon_bench_running"))
            assert daemon.metrics().get("thpmon_collector_success", collector="trace"), daemon.log
            servers = {"thpmon": daemon, "peer": peer}
            for encoding, target in ("identity", 0.25), ("gzip", 0.333):
                rows.append(row(f"CPU ms a scrape, {encoding}", interleave(
                    {name: lambda server=server: cpu_per_scrape(server, encoding, options.scrapes)
                     for name, server in servers.items()}, options.runs), target))
            rows.append(row(f"resident MiB after {2 * options.runs * options.scrapes} scrapes",
                            {name: [resident_mib(s.pid)] for name, s in servers.items()}, 0.4))
            rows.append(["series", series(daemon), series(peer), "", ""])
        rows.append(row("p99 ms, gzip: ours in a round, the peer idle", interleave(
            {"thpmon": slow_scrape_in_a_round,
             "peer": lambda: slow_scrape(peer, lambda count: count < 200)}, 7), 1))
    print_table("Scrapes", ["what", "thpmon", "node_exporter", "ratio", "target"], rows)


if __name__ == "__main__":
    main()
