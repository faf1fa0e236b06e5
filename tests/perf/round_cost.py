#!/usr/bin/python3
"""What the first round of a daemon with the default settings costs and gives, at each load."""
import argparse
import contextlib
import io
import os
import resource
import time

from common import at_most, median, print_table
from support.busy import busy_cpus
from support.harness import Daemon, wait_for
from support.results import latest, round_with_buffers

LOADS = {"idle": (0,), "10%, every 3 ms": (0.1, 0.003), "35%": (0.35,), "60%": (0.6,),
         "90%": (0.9,), "100%": (1,)}
REST_SECONDS = 3  # a hypervisor takes free memory back, and the next round pays for that


@contextlib.contextmanager
def serve(*flags):
    time.sleep(REST_SECONDS)
    with contextlib.redirect_stderr(io.StringIO()), Daemon("--log.level=debug", *flags) as daemon:
        yield daemon


def first_round():
    """Seconds from the daemon's start, CPU-seconds, experiments with a speedup, and the reason."""
    with serve() as daemon:
        start = time.monotonic()
        wait_for(lambda: "the next round is due" in daemon.log.partition("a round starts")[2], 200)
        seconds, metrics = time.monotonic() - start, daemon.metrics()
        measured = {result["benchmark"] for result in latest(daemon) if "speedup" in result}
    reasons = [labels["reason"] for labels, count in metrics.find("thpmon_bench_skips_total")
               if count]
    return seconds, metrics.get("thpmon_bench_cpu_seconds_total"), len(measured), "".join(reasons)


def seconds_to_give_up():
    """From when the CPU of a round that holds its buffers fills, until the round is gone."""
    cpu = max(os.sched_getaffinity(0))
    with busy_cpus(0.35, cpus=[cpu]), serve(f"--bench.cpus={cpu}") as daemon:
        pid = wait_for(lambda: round_with_buffers(daemon, 128))
        with busy_cpus(1, cpus=[cpu]):
            start = time.monotonic()
            wait_for(lambda: pid not in daemon.children())
            return time.monotonic() - start


def spread(values, style):
    return f"{median(values).estimate:{style}} ({min(values):{style}} to {max(values):{style}})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--loads", nargs="+", choices=LOADS, default=list(LOADS))
    options = parser.parse_args()
    rows = []
    for name in options.loads:
        with busy_cpus(*LOADS[name]):
            seconds, cpu, measured, reasons = zip(*(first_round() for _ in range(options.runs)))
        rows.append([name, spread(measured, ".0f"), spread(seconds, ".1f"), spread(cpu, ".2f"),
                     " ".join(sorted(set(reasons))), at_most(max(seconds), 120),
                     at_most(max(cpu), 2)])
    print_table(f"A daemon's first round, over {options.runs} starts",
                ["load on each CPU", "experiments", "seconds", "CPU-seconds", "skipped as",
                 "target, seconds", "target, CPU"], rows)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    starved = [seconds_to_give_up() for _ in range(options.runs)]
    print(f"\nPeak memory: {peak:.0f} MiB. A starved round is gone in {spread(starved, '.1f')} s.")


if __name__ == "__main__":
    main()
