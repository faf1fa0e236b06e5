"""Results of `thpmon bench` and of rounds, for tests to pick from."""
import collections
import json

from support.harness import run, run_json, wait_for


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
    for line in run("round", *arguments).stdout.splitlines():
        (kind, message), = json.loads(line).items()
        messages[kind].append(message)
    return messages


def latest(daemon):
    return Results(daemon.json("/api/v1/benchmarks")["results"])


def wait_for_skip(daemon, reason):
    """Returns what the daemon says about a round that was skipped for this reason."""
    wait_for(lambda: f"({reason})" in daemon.log)
    assert daemon.metrics().get("thpmon_bench_skips_total", reason=reason) >= 1
    return daemon.log.partition(f"({reason}): ")[2].partition("\n")[0]
