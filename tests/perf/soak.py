"""A million scrapes and 200 rounds, with history and services on, as root.

The memory and descriptors of the daemon and its lasting helpers must stay flat.
"""
import contextlib
import http.client
import os
import re
import time
from pathlib import Path

import common
from deployed import as_shipped, family
from support import services
from support.harness import LAUNCHER, WRITER, wait_for

SCRAPES, ROUNDS, STAGES = 1_000_000, 200, 10
BATCH = 100  # scrapes on one connection; the first is compressed


def scrape_batch(daemon):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", daemon.port, 60)) as link:
        for number in range(BATCH):
            link.request("GET", "/metrics", headers={"Accept-Encoding": "" if number else "gzip"})
            response = link.getresponse()
            assert response.status == 200 and response.read()


def footprint(daemon):
    """KiB of anonymous memory, and the descriptors left when no child or client has one."""
    counts, pids = [], family(daemon, LAUNCHER, WRITER)
    for _ in range(30):
        wait_for(lambda: len(daemon.children()) < len(pids), 600)
        counts.append(sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids))
        time.sleep(0.05)
    rollups = "".join(Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(map(int, re.findall(r"Anonymous: +(\d+)", rollups))), min(counts)


def main():
    rows = []
    with (services.service("private=64", "advise=huge", "every=1"),
          as_shipped("--bench.interval=1s", "--bench.budget=300ms",
                     "--cgroup.interval=1s") as daemon):
        for stage in range(1, STAGES + 1):
            for _ in range(SCRAPES // STAGES // BATCH):
                scrape_batch(daemon)
            wait_for(lambda: daemon.metrics().get("thpmon_bench_rounds_total")
                     >= ROUNDS * stage // STAGES, 600)
            assert daemon.json("/api/v1/services")["services"]
            minutes = len(daemon.json("/api/v1/history")["minutes"])
            metrics = daemon.metrics()
            rounds = metrics.get("thpmon_bench_rounds_total")
            refused = sum(metrics.get("thpmon_bench_skips_total", reason=reason)
                          for reason in ("memory", "pressure", "busy"))
            rows.append((SCRAPES * stage // STAGES, rounds, rounds - refused, minutes,
                         *footprint(daemon)))
    common.print_table("Soak", ("scrapes", "rounds", "that ran", "minutes of history",
                                "anonymous KiB", "descriptors"), rows)
    memory, descriptors = (rows[-1][column] - rows[0][column] for column in (-2, -1))
    print(f"\nGrowth after the first stage: {memory} KiB ({common.at_most(memory, 256)}), "
          f"{descriptors} descriptors ({common.at_most(descriptors, 0)})")


if __name__ == "__main__":
    main()
