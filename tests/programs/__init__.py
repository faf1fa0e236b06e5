"""Programs for `thpmon compare` to run."""
import subprocess
from pathlib import Path

from harness import SOURCE


def build_heap(directory, *flags):
    """Apart from thpmon's own build, whose sanitizers would replace the malloc under test."""
    program = Path(directory) / "heap"
    subprocess.run(["cc", "-O2", "-D_GNU_SOURCE", f"-I{SOURCE}", "-o", program,
                    SOURCE / "tests" / "programs" / "heap.c", *flags], check=True)
    return program
