#!/usr/bin/python3
"""What a round of a daemon with the default settings does to a service on the same CPU.

Two services run at once, each on its CPU with a daemon of its own: one that is 60% busy and wakes
every 2 ms, and Redis with its paced client. A service's latencies during a whole round are compared
with those before and after it. The control compares those two windows with each other. CPU cgroups
need root.
"""
import argparse
import array
import bisect
import collections
import contextlib
import io
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from common import at_most, median, print_table, quantile
from support.busy import build_program, periodic, running
from support.harness import SOURCE, Daemon, wait_for

KEYS = 500000
TARGETS = {0.5: 1.03, 0.99: 1.10}
PLACES = {"same cgroup": None, "another cgroup": {}, "another, idle cgroup": {"cpu.idle": "1"}}


@contextlib.contextmanager
def cpu_cgroup(name, settings):
    """The prefix of a command that runs in a new CPU cgroup, or with None in ours."""
    if settings is None:
        yield []
        return
    top = next(filter(Path.exists, map(Path, ("/sys/fs/cgroup/cpu", "/sys/fs/cgroup"))))
    group = top / f"thpmon-perf-{os.getpid()}-{name}"
    group.mkdir()
    try:
        assert list(group.glob("cpu.idle")), "no CPU controller here, or Linux before 5.15"
        for file, value in settings.items():
            (group / file).write_text(value)
        yield ["sh", "-c", f'echo $$ >{group}/cgroup.procs && exec "$@"', "sh"]
    finally:
        wait_for(lambda: not (group / "cgroup.procs").read_text())
        group.rmdir()


def start_periodic(stack, prefix, output, _):
    stack.enter_context(running([*prefix, *periodic(0.6)], stdout=output))


def start_redis(stack, prefix, output, options):
    link = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "socket"
    stack.enter_context(running([*prefix, "redis-server", "--port", "0", "--unixsocket", link,
                                 "--save", "", "--enable-debug-command", "yes"]))
    wait_for(link.exists)
    subprocess.run(["redis-cli", "-s", link, "debug", "populate", str(KEYS), "key", "100"],
                   check=True, stdout=subprocess.DEVNULL)
    client = build_program(SOURCE / "tests/perf/paced.c")
    stack.enter_context(running([*prefix, client, link, str(options.rate), str(KEYS)],
                                stdout=output))


SERVICES = {"60% busy": start_periodic, "Redis": start_redis}


def watch_rounds(daemons):
    """When each daemon's first round began and ended. Asking over HTTP would disturb the CPUs."""
    spans = [[] for _ in daemons]
    while any(len(span) < 2 for span in spans):
        time.sleep(0.5)
        for daemon, span in zip(daemons, spans):
            _, started, since = daemon.log.partition("a round starts")
            if len(span) < bool(started) + ("the next round is due" in since):
                span.append(time.monotonic())
    for daemon in daemons:
        assert len(daemon.metrics().find("thpmon_bench_buffer_bytes")) == 5, \
            re.findall("round.*", daemon.log)
    return spans


def measure(place, options):
    """Maps each service to its latencies before, during and after a round."""
    cpus = sorted(os.sched_getaffinity(0))[:len(SERVICES)]
    with contextlib.ExitStack() as stack:
        theirs = stack.enter_context(cpu_cgroup("services", None if place is None else {}))
        ours = stack.enter_context(cpu_cgroup("thpmon", place))
        logs = [stack.enter_context(tempfile.TemporaryFile()) for _ in cpus]
        for start, cpu, log in zip(SERVICES.values(), cpus, logs):
            start(stack, [*theirs, "taskset", "-c", str(cpu)], log, options)
        time.sleep(1)
        before = time.monotonic(), time.sleep(options.rest) or time.monotonic()
        with contextlib.ExitStack() as serving, contextlib.redirect_stderr(io.StringIO()):
            spans = watch_rounds([serving.enter_context(Daemon(
                "--log.level=debug", "--no-trace", "--no-collector.cgroups",
                "--no-collector.processes", f"--bench.cpus={cpu}", *options.flags, prefix=ours))
                for cpu in cpus])
        after = time.monotonic(), time.sleep(options.rest) or time.monotonic()
        windows = {}
        for name, log, span in zip(SERVICES, logs, spans):
            records = array.array("d", os.pread(log.fileno(), log.tell() // 16 * 16, 0))
            times, latencies = records[::2], records[1::2]
            windows[name] = [latencies[bisect.bisect(times, start):bisect.bisect(times, end)]
                             for start, end in (before, span, after)]
        return windows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--rest", type=float, default=15, help="seconds before and after a round")
    parser.add_argument("--rate", type=int, default=5000, help="Redis's requests a second")
    parser.add_argument("--places", nargs="+", choices=PLACES, default=list(PLACES))
    parser.add_argument("flags", nargs="*", help="for the daemons, after --")
    options = parser.parse_args()
    runs = collections.defaultdict(list)
    for _ in range(options.runs):
        for place in options.places:
            for service, (before, during, after) in measure(PLACES[place], options).items():
                for share in TARGETS:
                    without = quantile(before + after, share)
                    runs[service, place, share].append(
                        (without, quantile(during, share) / without,
                         quantile(after, share) / quantile(before, share)))
    rows = []
    for (service, place, share), values in sorted(runs.items()):
        without, ratios, controls = zip(*values)
        rows.append([service, place, f"p{100 * share:.0f}", f"{1e6 * median(without).estimate:.0f}",
                     f"{median(ratios).estimate:.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
                     f"{min(controls):.2f} to {max(controls):.2f}",
                     at_most(median(ratios).estimate, TARGETS[share])])
    print_table(f"A neighbour's latency during a round, over {options.runs} rounds",
                ["service", "thpmon in", "latency", "us without", "ratio (range)", "control",
                 "target"], rows)


if __name__ == "__main__":
    main()
