"""A short, seeded run of each fuzz target. fuzzing.py runs them for longer."""
import re

import pytest

from fuzz import fuzzing

RUNS = {"history": 3000, "settings": 10000, "kernel_files": 1500, "results": 500, "smaps": 10000,
        "plan": 2000, "others_text": 20000}


@pytest.fixture(scope="module", autouse=True)
def built():
    fuzzing.build(fuzzing.TARGETS)


@pytest.mark.parametrize("target", fuzzing.TARGETS)
def test_no_input_breaks(target, tmp_path):
    done = fuzzing.fuzz(target, tmp_path / "corpus", "-seed=1", f"-runs={RUNS[target]}")
    assert done.returncode == 0, done.stderr[-6000:]
    seeded, last = (int(re.search(stage + r" +cov: (\d+)", done.stderr)[1])
                    for stage in ("INITED", "DONE"))
    assert (100 if target in ("smaps", "others_text") else 300) < seeded < last, \
        "the inputs do not reach the parsers"
