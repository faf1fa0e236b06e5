"""How a scan and the daemon grow with the number of cgroups, on generated trees."""
import contextlib
import subprocess
import tempfile
import time
from pathlib import Path

from common import interleave, median, print_table
from support.harness import THPMON, Daemon, Metrics, run, wait_for
from support.made_cgroups import many
from support.made_host import make_host

COUNTS = 1000, 3000, 10000, 30000


def measure(root):
    alone = Metrics(run("metrics", "--root", root).stdout)
    with contextlib.redirect_stdout(None), Daemon("--root", root) as daemon:
        wait_for(lambda: daemon.metrics().get("thpmon_cgroups_seen"))
        began = time.perf_counter()
        for _ in range(20):
            daemon.get("/metrics")
        scrape, metrics = (time.perf_counter() - began) / 20, daemon.metrics()
    scan = alone.get("thpmon_collector_duration_seconds", collector="cgroups")
    seen = metrics.get("thpmon_cgroups_seen")
    return (seen, 1e3 * scan, 1e6 * scan / seen, peak_of_scan(root), len(metrics.series),
            1e3 * scrape, metrics.get("process_resident_memory_bytes") / 1024)


def peak_of_scan(root):
    """In KiB. GNU time starts it, since a child of Python would report Python's peak."""
    return int(subprocess.run(["time", "-f%M", THPMON, "metrics", "--root", root], check=True,
                              capture_output=True).stderr.splitlines()[-1])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        roots = {count: make_host(Path(directory, str(count)), many(count)) for count in COUNTS}
        runs = interleave({count: lambda root=root: measure(root)
                           for count, root in roots.items()}, 7)
    print_table("Scans of generated cgroup trees (medians)",
                ("cgroups", "read", "scan, ms", "us each", "scan's peak, KiB", "series",
                 "scrape, ms", "daemon, KiB"),
                [(count, *(f"{median(column).estimate:.1f}".removesuffix(".0")
                           for column in zip(*values)))
                 for count, values in runs.items()])
