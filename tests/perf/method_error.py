#!/usr/bin/python3
"""The error of the method: with `--backing base,base`, every true speedup is 1."""
import argparse
import collections
import contextlib
import itertools
import multiprocessing
import os
from concurrent.futures import ThreadPoolExecutor

from common import at_least, at_most, print_table, quantile
from support.busy import busy_cpus
from support.harness import MIB
from support.results import bench, run_round

EXPORTED = "nontemporal,triad,span-4096-padded,random,throughput"
ORDER = "--bench.experiments=fault,chase,memcpy,stream,stride"


def churn():
    source, destination = bytearray(b"x" * 128 * MIB), bytearray(128 * MIB)
    while True:
        destination[:] = source


@contextlib.contextmanager
def streaming_neighbour():
    """Takes a CPU, the shared cache and memory bandwidth."""
    neighbour = multiprocessing.Process(target=churn, daemon=True)
    neighbour.start()
    yield
    neighbour.kill()


MACHINES = {"idle": contextlib.nullcontext, "60%": lambda: busy_cpus(0.6),
            "streaming": streaming_neighbour}


def describe(speedups):
    """The 95th percentile of the error, the share of intervals with 1, and of wrong verdicts."""
    error = quantile([abs(speedup["estimate"] - 1) for speedup in speedups], 0.95)
    wrong = sum(speedup["verdict"] in ("faster", "slower") for speedup in speedups) / len(speedups)
    held = sum(speedup["lower"] <= 1 <= speedup["upper"] for speedup in speedups) / len(speedups)
    width = quantile([speedup["upper"] - speedup["lower"] for speedup in speedups], 0.5)
    return [f"{error:.1%}", at_most(100 * error, 3), f"{held:.0%}", at_least(100 * held, 90),
            f"{width:.1%}", f"{wrong:.1%}"]


def by_command(options, _):
    return [bench("--backing=base,base", f"--case={options.cases}") for _ in range(options.runs)]


def by_round(options, machine):
    """With the daemon's settings. At 60% a round takes 2% of a CPU, so several run at once."""
    def one(number):
        on_cpu = [f"--bench.cpus={cpus[number % len(cpus)]}"] * (machine == "60%")
        return run_round("--backing=base,base", "--bench.deadline=2m", ORDER, *on_cpu)["result"]

    cpus = sorted(os.sched_getaffinity(0))
    with ThreadPoolExecutor(options.together * len(cpus) if machine == "60%" else 1) as pool:
        return list(pool.map(one, range(options.runs)))


WAYS = {"bench": by_command, "round": by_round}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machines", nargs="+", choices=MACHINES, default=list(MACHINES))
    parser.add_argument("--cases", default=EXPORTED, help="by default those that rounds export")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--together", type=int, default=4, help="rounds on each CPU at 60%%")
    options = parser.parse_args()
    rows = []
    for way, machine in itertools.product(options.ways, options.machines):
        speedups = collections.defaultdict(list)
        with MACHINES[machine]():
            for result in itertools.chain(*WAYS[way](options, machine)):
                if "speedup" in result:
                    speedups["{benchmark} {case}".format(**result)].append(result["speedup"])
        rows += [[way, machine, case, len(values), *describe(values)]
                 for case, values in speedups.items() if values]
    print_table(f"Error of the method over {options.runs} runs of --backing base,base",
                ["way", "machine", "case", "runs", "95% within", "target, %",
                 "intervals holding 1", "target, %", "median interval", "wrong verdicts"], rows)


if __name__ == "__main__":
    main()
