#!/usr/bin/python3
"""The error of the method: with `--backing base,base`, every true speedup is 1."""
import argparse
import collections
import contextlib
import itertools
import multiprocessing

from common import at_most, print_table, quantile
from support.harness import MIB
from support.results import bench, run_round

EXPORTED = "nontemporal,triad,span-4096-padded,random,throughput"


def churn():
    source, destination = bytearray(b"x" * 128 * MIB), bytearray(128 * MIB)
    while True:
        destination[:] = source


@contextlib.contextmanager
def busy_neighbour():
    """Takes a CPU, the shared cache and memory bandwidth."""
    neighbour = multiprocessing.Process(target=churn, daemon=True)
    neighbour.start()
    yield
    neighbour.kill()


MACHINES = {"quiet": contextlib.nullcontext, "busy": busy_neighbour}


def describe(speedups):
    """The 95th percentile of the error, the share of wrong verdicts, and of intervals with 1."""
    error = quantile([abs(speedup["estimate"] - 1) for speedup in speedups], 0.95)
    wrong = sum(speedup["verdict"] in ("faster", "slower") for speedup in speedups) / len(speedups)
    held = sum(speedup["lower"] <= 1 <= speedup["upper"] for speedup in speedups) / len(speedups)
    width = quantile([speedup["upper"] - speedup["lower"] for speedup in speedups], 0.5)
    return [f"{error:.1%}", at_most(100 * error, 3), f"{wrong:.1%}", at_most(100 * wrong, 5),
            f"{width:.1%}", f"{held:.0%}"]


def by_command(cases):
    return bench("--backing=base,base", f"--case={cases}")


def by_round(_):
    """A round takes fewer pairs. It gives only the cases that it exports."""
    return run_round("--backing=base,base")["result"]


WAYS = {"bench": by_command, "round": by_round}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--machines", nargs="+", choices=MACHINES, default=list(MACHINES))
    parser.add_argument("--cases", default=EXPORTED, help="by default those that rounds export")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument("--runs", type=int, default=40)
    options = parser.parse_args()
    rows = []
    for way, machine in itertools.product(options.ways, options.machines):
        speedups = collections.defaultdict(list)
        with MACHINES[machine]():
            for _ in range(options.runs):
                for result in WAYS[way](options.cases):
                    if "speedup" in result:
                        speedups["{benchmark} {case}".format(**result)].append(result["speedup"])
        speedups["all"] = sum(speedups.values(), [])
        rows += [[way, machine, case, len(values), *describe(values)]
                 for case, values in speedups.items() if values]
    print_table(f"Error of the method over {options.runs} runs of --backing base,base",
                ["way", "machine", "case", "runs", "95% within", "target, %", "wrong verdicts",
                 "target, %", "median interval", "intervals holding 1"], rows)


if __name__ == "__main__":
    main()
