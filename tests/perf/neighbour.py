#!/usr/bin/python3
"""What a round of a daemon with the default settings does to a service on the same CPU.

Each service has a CPU and a daemon of its own. The round is stopped and continued by turns, and the
latencies of the two kinds of turn are compared, so the machine's drift cancels out. The control
compares the even stopped turns with the odd ones. CPU cgroups need root.
"""
import argparse
import array
import bisect
import collections
import contextlib
import io
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from common import at_most, median, print_table, quantile
from support.busy import build_program, running
from support.harness import SOURCE, Daemon, wait_for

KEYS = 500000
TARGETS = {0.5: 1.03, 0.99: 1.15}
TURN, MARGIN = 0.1, 0.003
PLACES = {"same cgroup": None, "another cgroup": {}}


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


def start_redis(stack, prefix, output, rate):
    link = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "socket"
    stack.enter_context(running([*prefix, "redis-server", "--port", "0", "--unixsocket", link,
                                 "--save", "", "--enable-debug-command", "yes"]))
    wait_for(link.exists)
    subprocess.run(["redis-cli", "-s", link, "debug", "populate", str(KEYS), "key", "100"],
                   check=True, stdout=subprocess.DEVNULL)
    client = build_program(SOURCE / "tests/perf/paced.c")
    stack.enter_context(running([*prefix, client, link, str(rate), str(KEYS)],
                                stdout=output))


def take_turns(daemons, seconds):
    """For each daemon, the times at which its round was stopped and continued, by turns."""
    rounds = [wait_for(lambda: [pid for pid, name in daemon.children().items()
                                if name == "thpmon-round"])[0] for daemon in daemons]
    turns = [[] for _ in rounds]
    for number in range(int(seconds / TURN) // 2 * 2):
        for pid, times in zip(rounds, turns):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT if number % 2 else signal.SIGSTOP)
                times.append(time.monotonic())
        time.sleep(TURN)
    return turns


def measure(place, options):
    """Maps each rate to the latencies of its turns. The round was stopped in the even ones."""
    cpus = sorted(os.sched_getaffinity(0))[:len(options.rates)]
    with contextlib.ExitStack() as stack:
        theirs = stack.enter_context(cpu_cgroup("services", None if place is None else {}))
        ours = stack.enter_context(cpu_cgroup("thpmon", place))
        logs = [stack.enter_context(tempfile.TemporaryFile()) for _ in cpus]
        for rate, cpu, log in zip(options.rates, cpus, logs):
            start_redis(stack, [*theirs, "taskset", "-c", str(cpu)], log, rate)
        with contextlib.ExitStack() as serving, contextlib.redirect_stderr(io.StringIO()):
            turns = take_turns([serving.enter_context(Daemon(
                "--no-trace", f"--bench.cpus={cpu}", *options.flags, prefix=ours))
                for cpu in cpus], options.seconds)
        windows = {}
        for rate, log, starts in zip(options.rates, logs, turns):
            records = array.array("d", os.pread(log.fileno(), log.tell() // 16 * 16, 0))
            times, latencies = records[::2], records[1::2]
            windows[rate] = [
                latencies[bisect.bisect(times, start + MARGIN):bisect.bisect(times, end - MARGIN)]
                for start, end in zip(starts, starts[1:])]
        return windows


def pooled(turns, share):
    return quantile([latency for turn in turns for latency in turn], share)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=40, help="of each round")
    parser.add_argument("--rates", type=int, nargs="+", default=[1000, 5000],
                        help="Redis's requests a second")
    parser.add_argument("--places", nargs="+", choices=PLACES, default=list(PLACES))
    parser.add_argument("flags", nargs="*", help="for the daemons, after --")
    options = parser.parse_args()
    runs = collections.defaultdict(list)
    for _ in range(options.runs):
        for place in options.places:
            for rate, turns in measure(PLACES[place], options).items():
                for share in TARGETS:
                    without = pooled(turns[::2], share)
                    runs[f"Redis, {rate}/s", place, share].append(
                        (without, pooled(turns[1::2], share) / without,
                         pooled(turns[::4], share) / pooled(turns[2::4], share)))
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
