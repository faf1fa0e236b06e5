#!/usr/bin/python3
"""CPU over an hour of default life: rounds, timers, and a scrape every 15 s.

It watches a default daemon through its first round and for some minutes after, and scales that to
an hour of four rounds. With --minutes 60 it scales nothing, and counts all since start-up.
"""
import argparse
import time

from common import at_most, print_table
from support.harness import Daemon, wait_for
from scraping import Scraper, cpu_seconds

SCRAPE_INTERVAL = 15
ROUNDS_AN_HOUR = 4


def children_seconds(metrics):
    return metrics.get("thpmon_children_cpu_seconds_total")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=3, choices=[*range(1, 11), 60])
    minutes = parser.parse_args().minutes
    with Daemon() as daemon:
        wait_for(lambda: (metrics := daemon.metrics()).get("thpmon_bench_rounds_total")
                 and not metrics.get("thpmon_bench_running"))
        first = daemon.metrics()
        assert not first.total("thpmon_bench_skips_total"), daemon.log
        before = cpu_seconds(daemon.pid)
        for _ in range(minutes * 60 // SCRAPE_INTERVAL):
            time.sleep(SCRAPE_INTERVAL)
            with Scraper(daemon.port) as scraper:
                scraper.scrape()
        own, children = cpu_seconds(daemon.pid), children_seconds(daemon.metrics())
    if minutes == 60:
        parts = {"daemon": own, "rounds and cgroup scans": children}
    else:
        parts = {"daemon: scrapes and timers": (own - before) * 60 / minutes,
                 "cgroup scans": (children - children_seconds(first)) * 60 / minutes,
                 "rounds": children_seconds(first) * ROUNDS_AN_HOUR}
    total = sum(parts.values())
    print_table(f"An hour of default life, from {minutes} minutes",
                ["what", "CPU-seconds", "% of a core", "target"],
                [[name, f"{seconds:.2f}", f"{seconds / 36:.3f}", target]
                 for name, seconds, target in [*((*part, "") for part in parts.items()),
                                               ("all", total, at_most(total / 36, 0.25))]])


if __name__ == "__main__":
    main()
