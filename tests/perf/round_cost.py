#!/usr/bin/python3
"""What a default round costs: the child that the daemon starts, from exec to exit."""
import argparse
import json
import os
import subprocess

from common import at_most, median, print_table
from harness import THPMON


def run_round():
    """CPU-seconds, peak MiB and experiments finished; or None if a guard skipped all of it."""
    with subprocess.Popen([THPMON, "round"], stdout=subprocess.PIPE) as child:
        finished = sum("finished" in json.loads(line) for line in child.stdout)
        usage = os.wait4(child.pid, 0)[2]
    return (usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, finished) if finished else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=15)
    rounds = list(filter(None, (run_round() for _ in range(parser.parse_args().runs))))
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
