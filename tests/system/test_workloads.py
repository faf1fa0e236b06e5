"""The recipes of contrib/workloads, small. Each program checks its own answer. That of
PostgreSQL needs a pool, so it runs in a guest."""
import os
import tempfile

import pytest

from programs import run_recipe
from programs.marks import under_madvise

pytestmark = [pytest.mark.slow, under_madvise]


@pytest.mark.parametrize("recipe, knobs, cases", [
    ("numeric", {"MIB": "32"}, "kernel=cg kernel=fft kernel=sort kernel=multigrid"),
    ("java", {"MIB": "64"}, "program=map program=trees program=sort program=compress"),
    ("redis", {"KEYS": "300000", "REQUESTS": "20000"}, "figure=requests/s figure=p99"),
    ("java-server", {"MIB": "128", "DURATION": "0.5"}, "figure=requests/s figure=p99"),
], ids=["numeric", "java", "redis", "java-server"])
def test_a_recipe_gets_huge_pages_and_tidies_up(recipe, knobs, cases):
    with tempfile.TemporaryDirectory() as directory:
        results = run_recipe(recipe, {**knobs, "TMPDIR": directory})
        assert not os.listdir(directory)
    assert [result["case"] for result in results[::2]] == cases.split()
    for base, thp in zip(results[::2], results[1::2]):
        assert base["huge_ratio"] < 0.05 and thp["huge_ratio"] > 0.1, thp
        assert (base["backing"], thp["pairs"]) == ("current", 1)
