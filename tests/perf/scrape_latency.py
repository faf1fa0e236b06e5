#!/usr/bin/python3
"""How long a scrape takes during a round, beside an idle node_exporter's."""
import contextlib
import time

from common import at_most, interleave, median, print_table, quantile, ratio
from scraping import Scraper, node_exporter
from support.harness import Daemon, wait_for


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


def main():
    with node_exporter() as peer:
        ours, theirs = interleave({
            "thpmon": slow_scrape_in_a_round,
            "peer": lambda: slow_scrape(peer, lambda count: count < 200)}, 7).values()
    share = ratio(ours, theirs)
    print_table("p99 of a scrape with gzip, in ms", ["thpmon", "node_exporter", "ratio", "target"],
                [[f"{median(ours):.3g}", f"{median(theirs):.3g}", share,
                  at_most(share.estimate, 1)]])


if __name__ == "__main__":
    main()
