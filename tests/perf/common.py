"""What the benchmarks share: interleaved runs, ratios with intervals, and their table.

Each script here prints its table when run alone, on an otherwise idle machine. A missed target is
a result, not an error. Import this module first: it puts `support` within reach.
"""
import math
import random
import statistics
import sys
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))


class Interval(NamedTuple):
    estimate: float
    lower: float
    upper: float

    def __format__(self, style):
        style = style or ".3f"
        bounds = f" [{self.lower:{style}}, {self.upper:{style}}]"
        return f"{self.estimate:{style}}" + ("" if math.isnan(self.lower) else bounds)


def interleave(contenders, runs):
    """Calls each of {name: function} once a run, in shuffled order. Returns {name: values}."""
    shuffler, values = random.Random(1), {name: [] for name in contenders}
    for _ in range(runs):
        for name in shuffler.sample(list(contenders), len(contenders)):
            values[name].append(contenders[name]())
    return values


def median(values):
    """With a distribution-free 95% interval, which takes six values or more."""
    ordered, count = sorted(values), len(values)
    bounds, tail = (math.nan, math.nan), 0
    for rank in range(count // 2):
        tail += math.comb(count, rank) / 2 ** count
        if tail > 0.025:
            break
        bounds = ordered[rank], ordered[-1 - rank]
    return Interval(statistics.median(ordered), *bounds)


def ratio(ours, theirs):
    """The median of the ratios within each run."""
    return median([a / b for a, b in zip(ours, theirs, strict=True)])


def quantile(values, share):
    """The smallest value that at least this share of them does not exceed."""
    return sorted(values)[max(0, math.ceil(share * len(values)) - 1)]


def at_least(value, target):
    return f"at least {target:g}: {'met' if value >= target else 'MISSED'}"


def at_most(value, target):
    return f"at most {target:g}: {'met' if value <= target else 'MISSED'}"


def print_table(title, header, rows):
    """As Markdown that also reads well on a terminal."""
    lines = [[format(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|", flush=True)
