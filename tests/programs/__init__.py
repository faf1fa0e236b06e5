"""Programs for `thpmon compare` to run."""
import json
import os
import subprocess
from pathlib import Path

from support.harness import SOURCE, THPMON


def build_heap(directory, *flags):
    """Apart from thpmon's own build, whose sanitizers would replace the malloc under test."""
    program = Path(directory) / "heap"
    subprocess.run(["cc", "-O2", "-D_GNU_SOURCE", f"-I{SOURCE}", "-o", program,
                    SOURCE / "tests" / "programs" / "heap.c", *flags], check=True)
    return program


def run_recipe(name, knobs, *arguments):
    """The results of a recipe in contrib/workloads, for one pair of runs."""
    done = subprocess.run(
        [SOURCE / "contrib" / "workloads" / name / "run", "--runs", "1", "--json", *arguments],
        env={**os.environ, **knobs, "THPMON": THPMON}, stdout=subprocess.PIPE)
    assert done.returncode == 0, done.stdout
    return json.loads(done.stdout)["results"]
