"""64 clients for a minute, with rounds scheduled. Every reply is parsed."""
import time

import common
from support.harness import Daemon
from support.load import run_clients

CLIENTS, SECONDS = 64, 60


def main():
    with Daemon("--bench.interval=1s") as daemon:
        end = time.monotonic() + SECONDS
        outcomes = run_clients(daemon.port, CLIENTS, lambda _: time.monotonic() > end)
        metrics = daemon.metrics()
    good = outcomes.pop("good", 0)
    common.print_table(f"{CLIENTS} clients for {SECONDS} s", ("count of", "number", "target"), [
        ("good replies", good, ""),
        ("failed or malformed", outcomes.total(), common.at_most(outcomes.total(), 0)),
        *((error, count, "") for error, count in outcomes.items()),
        ("rounds", metrics.get("thpmon_bench_rounds_total"), ""),
        ("of them skipped or cut short", metrics.total("thpmon_bench_skips_total"), "")])


if __name__ == "__main__":
    main()
