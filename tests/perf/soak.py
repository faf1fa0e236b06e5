"""A million scrapes and 200 rounds: memory and descriptors must stay flat."""
import contextlib
import http.client
import os
import re
import time
from pathlib import Path

import common
from support.harness import Daemon, wait_for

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
    counts = []
    for _ in range(30):
        counts.append(len(os.listdir(f"/proc/{daemon.pid}/fd")))
        time.sleep(0.05)
    rollup = Path(f"/proc/{daemon.pid}/smaps_rollup").read_text()
    return int(re.search(r"Anonymous: +(\d+)", rollup)[1]), min(counts)


def main():
    rows = []
    with Daemon("--bench.interval=1s", "--bench.budget=300ms") as daemon:
        for stage in range(1, STAGES + 1):
            for _ in range(SCRAPES // STAGES // BATCH):
                scrape_batch(daemon)
            wait_for(lambda: daemon.metrics().get("thpmon_bench_rounds_total")
                     >= ROUNDS * stage // STAGES, 600)
            metrics = daemon.metrics()
            rounds = metrics.get("thpmon_bench_rounds_total")
            refused = sum(metrics.get("thpmon_bench_skips_total", reason=reason)
                          for reason in ("memory", "pressure", "busy"))
            rows.append((SCRAPES * stage // STAGES, rounds, rounds - refused, *footprint(daemon)))
    common.print_table("Soak", ("scrapes", "rounds", "that ran", "anonymous KiB", "descriptors"),
                       rows)
    memory, descriptors = (rows[-1][column] - rows[0][column] for column in (3, 4))
    print(f"\nGrowth after the first stage: {memory} KiB ({common.at_most(memory, 256)}), "
          f"{descriptors} descriptors ({common.at_most(descriptors, 0)})")


if __name__ == "__main__":
    main()
