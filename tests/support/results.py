"""Results of `thpmon bench` and of rounds, for tests to pick from."""
import collections
import contextlib
import json
import mmap
from pathlib import Path

from support.harness import MIB, run, run_json, wait_for


# On a shared CPU a round spreads its work over most of its deadline.
SHORT_ROUNDS = "--bench.deadline=15s"


class Results(list):
    def where(self, **wanted):
        return Results(result for result in self if wanted.items() <= result.items())

    def one(self, **wanted):
        found = self.where(**wanted)
        assert len(found) == 1, (wanted, found or self)
        return found[0]

    def values(self, key):
        return {result.get(key) for result in self}

    def all_ok(self):
        assert self
        assert self == self.where(status="ok")
        return self

    def all_skipped(self, reason):
        assert self
        for result in self:
            assert result["status"] == "skipped" and reason in result["reason"], result
            assert not {"value", "speedup"} & result.keys(), result


def bench(*arguments, **options):
    return Results(run_json("bench", *arguments, **options)["results"])


def run_round(*arguments):
    """The messages of one round, started as the daemon starts it, by their kind."""
    messages = collections.defaultdict(Results)
    for line in run("round", SHORT_ROUNDS, *arguments).stdout.splitlines():
        (kind, message), = json.loads(line).items()
        messages[kind].append(message)
    return messages


def latest(daemon):
    return Results(daemon.json("/api/v1/benchmarks")["results"])


def round_with_buffers(daemon, mib=48):
    """The pid of a round that holds this much memory, or None."""
    for pid, name in daemon.children().items():
        with contextlib.suppress(OSError):
            pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
            if name == "thpmon-round" and pages * mmap.PAGESIZE > mib * MIB:
                return pid
    return None


def wait_for_skip(daemon, reason):
    """Returns what the daemon says about a round that was skipped for this reason."""
    wait_for(lambda: f"({reason})" in daemon.log)
    assert daemon.metrics().get("thpmon_bench_skips_total", reason=reason) >= 1
    return daemon.log.partition(f"({reason}): ")[2].partition("\n")[0]
