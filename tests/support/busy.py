"""Services that keep CPUs partly busy, for rounds to run beside."""
import contextlib
import functools
import os
import subprocess
import threading

from support.harness import BUILD, SOURCE


@functools.cache
def build_program(source, *libraries):
    """Apart from thpmon's own build, whose sanitizers would change the timing."""
    program = BUILD / f"test-{source.stem}"
    draft = program.with_suffix(f".{threading.get_native_id()}")
    subprocess.run(["cc", "-O2", "-D_GNU_SOURCE", f"-I{SOURCE}", source, "-o", draft, "-lm",
                    *libraries], check=True)
    return draft.replace(program)


def periodic(load, period=0.002):
    """The command of a service that wakes every `period` and works for this share of it."""
    return [build_program(SOURCE / "tests/programs/periodic.c"), str(period), str(load)]


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(command, **{"stdout": subprocess.DEVNULL, **options}) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def busy_cpus(load, period=0.002, cpus=None):
    """Runs such a service on each of these CPUs, or on all."""
    with contextlib.ExitStack() as stack:
        for cpu in cpus or os.sched_getaffinity(0) if load else ():
            stack.enter_context(running(["taskset", "-c", str(cpu), *periodic(load, period)]))
        yield
