#!/usr/bin/python3
"""What `thpmon services` costs at scale, how well it counts zeroes, and what a service feels."""
import argparse
import array
import contextlib
import json
import os
import resource
import subprocess
import tempfile
import time

from common import at_most, median, print_table, quantile
from support import services
from support.busy import build_program, running
from support.harness import SOURCE, THPMON, wait_for


def look(*targets):
    """The services, and the seconds and CPU-seconds that it took."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    found = json.loads(subprocess.check_output([THPMON, "services", "--json", *map(str, targets)]))
    seconds, after = time.monotonic() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return (found["services"], seconds,
            after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


@contextlib.contextmanager
def backends(count):
    """Real ones, each of which has read a table of 100 MiB."""
    with services.postgresql("shared_buffers = 512MB", f"max_connections = {count + 10}") as server:
        subprocess.run([*server.client, "create table t as select repeat('x', 1000) "
                        "from generate_series(1, 100000)"], check=True, stdout=subprocess.DEVNULL)
        (server.directory / "script").write_text("select count(*) from t;\n\\sleep 600 s\n")
        with running([services.POSTGRES / "pgbench", "-h", server.directory, "-Utest", "-n", "-t1",
                      f"-c{count}", "-f", server.directory / "script", "postgres"]):
            idle = [*server.client, "select count(*) from pg_stat_activity where state = 'idle' "
                    "and query like 'select count%'"]
            wait_for(lambda: int(subprocess.check_output(idle)) == count, 600)
            yield


def scale(times):
    mappings = min(10000 * times, int(open("/proc/sys/vm/max_map_count").read()) // 2 - 100)
    cases = {
        f"{500 * times} processes on one shared buffer": lambda: services.service(
            "shared=512", "every=1", f"readers={500 * times},{16 * times}"),
        f"{2 * mappings} mappings": lambda: services.service(f"mappings={mappings}"),
        f"{min(5000 * times, 25000)} processes": lambda: services.service(
            "private=2", f"readers={min(5000 * times, 25000)}"),
    }
    if times == 1:
        cases["500 PostgreSQL backends"] = lambda: backends(500)
    for name, start in cases.items():
        with start():
            seconds = median([look()[1] for _ in range(3)]).estimate
        yield [name, f"{seconds:.2f}", at_most(seconds, 2) if times == 1 else ""]


def zeroes(mib, runs):
    with services.service(f"private={mib}", "advise=huge", "some=25") as started:
        found = [look(started.pid) for _ in range(runs)]
    # Of the pages, 25% were written at random, so the truth is within 0.3 points of 75%.
    errors = [abs(100 * one["zero_bytes"] / one["huge_bytes"] - 75) for [one], _, _ in found]
    held = sum(one["zero_lower_bytes"] <= 0.75 * one["huge_bytes"] <= one["zero_upper_bytes"]
               for [one], _, _ in found)
    cpu = median([1000 * cpu for _, _, cpu in found]).estimate
    return [f"{mib} MiB", f"{max(errors):.1f}", at_most(max(errors), 3), f"{held} of {runs}",
            f"{cpu:.0f}", at_most(cpu, 50)]


def neighbour(mib, seconds):
    """Redis and its paced client on one CPU; scans, one after another, on the other."""
    ours, theirs = sorted(os.sched_getaffinity(0))[:2]
    latencies = {"scan": [], "rest": []}
    with services.redis(f"taskset -c {theirs} COMMAND", mib=mib) as server, \
            tempfile.TemporaryFile() as log:
        client = build_program(SOURCE / "tests/perf/paced.c")
        spans = []
        assert services.answers(*server.client, "debug", "populate", "500000", "key", "100")
        with running(["taskset", "-c", str(theirs), client, server.client[2], "5000", "500000"],
                     stdout=log):
            os.sched_setaffinity(0, {ours})
            end = time.monotonic() + seconds
            while (start := time.monotonic()) < end:
                look(server.pid)
                middle = time.monotonic()
                time.sleep(middle - start)
                spans += [("scan", start, middle), ("rest", middle, time.monotonic())]
            os.sched_setaffinity(0, {ours, theirs})
        records = array.array("d", os.pread(log.fileno(), log.tell() // 16 * 16, 0))
    for when, latency in zip(records[::2], records[1::2]):
        while spans and spans[0][2] < when:
            spans.pop(0)
        if spans and spans[0][1] <= when:
            latencies[spans[0][0]].append(latency)
    scan, rest = (quantile(latencies[name], 0.99) for name in ("scan", "rest"))
    return [f"Redis, {mib} MiB", f"{1e6 * rest:.0f}", f"{1e6 * scan:.0f}", f"{scan / rest:.2f}"]


def mapping_calls(mib):
    """The longest that mmap waits in a process whose base pages are being walked."""
    script = f"""import mmap, select, sys, time
heap = mmap.mmap(-1, {mib} << 20, mmap.MAP_PRIVATE | mmap.MAP_POPULATE)
print("ready", flush=True)
longest = 0
while not select.select([sys.stdin], [], [], 0.0002)[0]:
    start = time.monotonic()
    mmap.mmap(-1, 4096, mmap.MAP_PRIVATE).close()
    longest = max(longest, time.monotonic() - start)
print(longest, flush=True)
"""
    with services.Started(["python3", "-c", script]) as started:
        for _ in range(5):
            look(started.pid)
        started.process.stdin.write(b"\n")
        return [f"{mib} MiB", f"{1000 * float(started.process.stdout.readline()):.1f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=int, default=8192, help="of the largest heap")
    options = parser.parse_args()
    print_table("The share of zeroes",
                ["heap", "worst error, points", "target", "intervals that hold",
                 "CPU ms of the command", "target"],
                [zeroes(mib, 40) for mib in (256, options.mib)])
    print_table("A service's p99 during scans", ["service", "us between", "us during", "ratio"],
                [neighbour(2048, 20)])
    print_table("The longest wait of mmap during scans", ["base pages", "ms"],
                [mapping_calls(mib) for mib in (1024, options.mib)])
    print_table("The table of services", ["host", "seconds", "target"], [*scale(1), *scale(10)])


if __name__ == "__main__":
    main()
