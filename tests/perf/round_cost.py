#!/usr/bin/python3
"""What a default round costs: the child that the daemon starts, from exec to exit."""
import argparse
import resource
import time

from common import at_most, median, print_table
from support.results import run_round

ORDER = "--bench.experiments=fault,chase,memcpy,stream,stride"
REST_SECONDS = 3  # a hypervisor takes free memory back, and the next round pays for that


def measure():
    """CPU-seconds, peak MiB and experiments finished; or None if a guard skipped all of it."""
    time.sleep(REST_SECONDS)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    finished = len(run_round(ORDER)["finished"])
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return (seconds, after.ru_maxrss / 1024, finished) if finished else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    rounds = list(filter(None, (measure() for _ in range(parser.parse_args().runs))))
    assert rounds, "every round was skipped: the machine is not idle"
    seconds, memory, finished = zip(*rounds)
    print_table(f"Cost of a default round, over {len(rounds)} rounds",
                ["what", "median", "least", "most", "target"],
                [[name, f"{median(values):{style}}", f"{min(values):{style}}",
                  f"{max(values):{style}}", target] for name, values, style, target in [
                    ("CPU-seconds", seconds, ".2f", at_most(max(seconds), 2)),
                    ("peak resident MiB", memory, ".0f", ""),
                    ("experiments finished", finished, ".0f", "")]])


if __name__ == "__main__":
    main()
