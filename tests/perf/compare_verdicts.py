"""How often `compare` and `diff` are right about real timings.

    compare_verdicts.py [gain|twins|diff]...
"""
import collections
import sys
import tempfile
from pathlib import Path

import common
from programs import build_heap
from support.harness import MIB, run, run_json

TWIN_TRIALS = 40
DIFF_TRIALS = 12
VERDICTS = ("faster", "slower", "same", "inconclusive")


def gain(heap):
    rows = []
    for command in (["chase", 256, 2_000_000], ["sparse", 256], ["own", 256]):
        base, thp = run_json("compare", "--budget", "30s", heap, *command)["results"]
        speedup = thp.get("speedup")
        rows.append([
            " ".join(map(str, command)), f"{thp['huge_ratio']:.2f}", thp.get("pairs", ""),
            common.Interval(*map(speedup.get, common.Interval._fields)) if speedup else "none",
            speedup["verdict"] if speedup else thp["status"],
            *(f"{side['max_rss_bytes'] / MIB:.0f}" if "max_rss_bytes" in side else ""
              for side in (base, thp))])
    common.print_table("compare: random access, a sparse heap, and memory beyond malloc",
                       ["heap", "huge", "pairs", "speedup", "verdict", "base MiB", "thp MiB"], rows)


def tally(name, verdicts):
    counts = collections.Counter(verdicts)
    return [name, len(verdicts), *(counts[verdict] for verdict in VERDICTS)]


def twins(heap):
    speedups = [run_json("compare", "--backing", "base,base", "--budget", "2s", heap, "chase", 32,
                         100_000)["results"][1]["speedup"] for _ in range(TWIN_TRIALS)]
    verdicts = [speedup["verdict"] for speedup in speedups]
    false = sum(verdict in ("faster", "slower") for verdict in verdicts) / TWIN_TRIALS
    common.print_table(
        "compare: a backing against itself",
        ["backings", "trials", *VERDICTS, "intervals that miss 1", "false verdicts"],
        [[*tally("base,base", verdicts),
          sum(not speedup["lower"] <= 1 <= speedup["upper"] for speedup in speedups),
          common.at_most(false, 0.05)]])


def diff(heap):
    def record(name, *arguments):
        path = heap.with_name(name)
        path.write_text(run(arguments[0], "--json", "--repeat", 5, *arguments[1:]).stdout)
        return path

    def judge(*paths):
        return [change["speedup"]["verdict"] for change in run_json("diff", *paths)["results"]]

    def program(name, size, hops):
        return record(name, "compare", "--backing", "base", "--runs", 3, heap, "chase", size, hops)

    found = collections.defaultdict(list)
    for _ in range(DIFF_TRIALS):
        before = program("before", 16, 200_000)
        found["compare, unchanged"] += judge(before, program("after", 16, 200_000))
        found["compare, 1.5 times the hops"] += judge(before, program("after", 16, 300_000))
        found["compare, twice the hops"] += judge(before, program("after", 16, 400_000))
        found["bench chase, unchanged"] += judge(*(
            record(name, "bench", "chase", "--size", "64M")
            for name in ("before", "after")))
    common.print_table("diff: five runs a side", ["change", "rows", *VERDICTS],
                       [tally(*item) for item in found.items()])


def main():
    parts = {part.__name__: part for part in (gain, twins, diff)}
    with tempfile.TemporaryDirectory() as directory:
        heap = build_heap(Path(directory))
        for name in sys.argv[1:] or parts:
            parts[name](heap)


if __name__ == "__main__":
    main()
