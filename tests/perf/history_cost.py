#!/usr/bin/python3
"""How long 14 days of history take to read, and what the daemon keeps of them."""
import tempfile
import time
from pathlib import Path

from common import at_most, median, print_table
from support.harness import MIB, Daemon, run, status_of
from support.stored import DAY, minute, write_days


def timed(name, action):
    seconds = []
    for _ in range(5):
        start = time.monotonic()
        action()
        seconds.append(time.monotonic() - start)
    return [name, f"{median(seconds).estimate:.2f} s", at_most(median(seconds).estimate, 1)]


def main():
    now = int(time.time()) // 60 * 60
    with tempfile.TemporaryDirectory() as days:
        files = write_days(Path(days), [minute(at, 50) for at in range(now - 14 * DAY, now, 60)])
        size = sum(path.stat().st_size for path in files) / MIB
        rows = [["the files", f"{size:.1f} MiB", at_most(size, 30)],
                timed("thpmon history", lambda: run("history", "--storage.path", days)),
                timed("with --json", lambda: run("history", "--storage.path", days, "--json"))]
        with Daemon("--storage.path", days, "--bench.interval=0") as daemon:
            daemon.get("/?since=1m", headers={"Accept": "text/html"})
            before = status_of(daemon.pid)["RssAnon"]
            rows += [timed("/api/v1/history", lambda: daemon.get("/api/v1/history?since=14d")),
                     timed("the page", lambda: daemon.get("/?since=14d",
                                                          headers={"Accept": "text/html"})),
                     ["the daemon's anonymous memory",
                      f"{before}, then {status_of(daemon.pid)['RssAnon']}", ""]]
    print_table("14 days with a long stall in every minute", ["what", "measured", "target"], rows)


if __name__ == "__main__":
    main()
