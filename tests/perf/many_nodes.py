"""The daemon's CPU time for a scrape, and its memory, on generated hosts of up to 1,024 nodes."""
import contextlib
import functools
import re
import tempfile
from pathlib import Path

import common
from support import synthetic
from support.harness import Daemon

SIZES = (1, 128, 256, 512, 1024)


def scrape_seconds(daemon):
    def used():
        return int(Path(f"/proc/{daemon.pid}/schedstat").read_text().split()[0]) / 1e9

    before = used()
    daemon.get("/metrics")
    daemon.get("/-/healthy")  # a running task's time is booked late
    return used() - before


def peak_kib(daemon):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{daemon.pid}/status").read_text())[1])


def main():
    with contextlib.ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        daemons = {nodes: stack.enter_context(Daemon(
            "--root", synthetic.write(work / str(nodes), synthetic.host(nodes))))
            for nodes in SIZES}
        seconds = common.interleave({nodes: functools.partial(scrape_seconds, daemon)
                                     for nodes, daemon in daemons.items()}, 21)
        added = {nodes: peak_kib(daemon) - peak_kib(daemons[1])
                 for nodes, daemon in daemons.items()}
        rows = [(nodes, len(daemons[nodes].metrics().series),
                 f"{common.median([1e3 * value for value in seconds[nodes]]):.1f}",
                 common.ratio([value * SIZES[1] / nodes for value in seconds[nodes]],
                              seconds[SIZES[1]]),
                 added[nodes], f"{added[nodes] / nodes:.1f}") for nodes in SIZES[1:]]
    common.print_table("Many nodes", ("nodes", "series", "CPU ms a scrape",
                                      f"a node, against {SIZES[1]}", "peak KiB over one node",
                                      "a node"), rows)


if __name__ == "__main__":
    main()
