#!/usr/bin/python3
"""Our kernels against the best of likwid-bench and of perf bench, beyond the cache.

A first heat finds the peer's best two kernels, which then run interleaved with ours.
"""
import argparse
import ctypes
import functools
import os
import re
import subprocess
from pathlib import Path

from common import at_least, interleave, median, print_table, ratio
from support.harness import BUILD, MIB
from support.results import bench

ARRAY = 128 * MIB
LIKWID = {"triad": ("stream", 3), "copy": ("copy", 2)}  # its name, and the number of arrays
PR_SET_THP_DISABLE = 41


def huge_faults():
    return int(re.search(r"thp_fault_alloc (\d+)", Path("/proc/vmstat").read_text())[1])


@functools.cache
def asking_for_huge_pages():
    """The environment that makes a peer ask: perf heeds the tunable, and likwid the library."""
    library = BUILD / "advise_huge.so"
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library,
                    Path(__file__).with_name("advise_huge.c")], check=True)
    return {**os.environ, "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1", "LD_PRELOAD": str(library)}


def run_peer(backing, size, *command):
    """Its output, or nothing if it crashed. vmstat confirms that it got its pages."""
    def choose_pages():
        ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, backing == "base", 0, 0, 0)

    before = huge_faults()
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=choose_pages,
                          env=asking_for_huge_pages())
    if done.returncode:
        return ""
    huge = (huge_faults() - before) * 2 * MIB
    assert backing == "base" or huge >= 0.9 * size, f"{command[0]} got no huge pages"
    return done.stdout


def likwid(kernel, size, threads, backing):
    output = run_peer(backing, size, "likwid-bench", "-t", kernel, "-i", "20",
                      "-w", f"N:{size}B:{threads}")
    return float(re.search(r"MByte/s:\s+(\S+)", output)[1]) * 1e6 if output else 0


def perf(function, backing):
    output = run_peer(backing, 2 * ARRAY, "perf", "bench", "--format=simple", "mem", "memcpy",
                      "-f", function, "-s", f"{ARRAY}B", "-l", "20")
    return float(output.split()[-1])


def ours(backing, *arguments):
    return max(bench(f"--backing={backing}", *arguments).all_ok().values("value"))


def race(our_run, peers, runs):
    values = interleave({"thpmon": our_run, **peers}, runs)
    best = max(peers, key=lambda name: median(values[name]).estimate)
    gain = ratio(values["thpmon"], values[best])
    return [*(f"{median(values[name]).estimate / 1e9:.1f}" for name in ("thpmon", best)), best,
            gain, at_least(gain.estimate, 1)]


def finalists(kernels, measure):
    return sorted(kernels, key=measure)[-2:]


def stream_rows(case, threads, runs):
    family, arrays = LIKWID[case]
    listed = subprocess.check_output(["likwid-bench", "-a"], text=True)
    size = arrays * ARRAY
    best = finalists(re.findall(rf"^({family}(?!_sp)\w*) ", listed, re.M),
                     lambda kernel: likwid(kernel, size, threads, "base"))
    for backing in "base", "thp":
        # Our size is that of three arrays, whether the case uses two or three.
        our_run = functools.partial(ours, backing, "stream", f"--case={case}",
                                    f"--size={3 * ARRAY}", f"--threads={threads}")
        peers = {name: functools.partial(likwid, name, size, threads, backing) for name in best}
        yield [case, threads, backing, *race(our_run, peers, runs)]


def memcpy_rows(runs):
    listed = subprocess.run(["perf", "bench", "mem", "memcpy", "-f", "help"], text=True,
                            capture_output=True).stdout
    best = finalists(re.findall(r"^\s+(\S+) \.\.\.", listed, re.M),
                     lambda function: perf(function, "base"))
    for backing in "base", "thp":
        our_run = functools.partial(ours, backing, "memcpy", "--case=nontemporal",
                                    f"--size={ARRAY}")
        peers = {name: functools.partial(perf, name, backing) for name in best}
        yield ["memcpy", 1, backing, *race(our_run, peers, runs)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=[*LIKWID, "memcpy"],
                        default=[*LIKWID, "memcpy"])
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--runs", type=int, default=6)
    options = parser.parse_args()
    rows = []
    for case in options.cases:
        if case == "memcpy":
            rows += memcpy_rows(options.runs)
        else:
            for threads in options.threads:
                rows += stream_rows(case, threads, options.runs)
    print_table(f"Bandwidth over arrays of {ARRAY // MIB} MiB, {options.runs} interleaved runs",
                ["case", "threads", "pages", "thpmon GB/s", "peer GB/s", "peer's best", "ratio",
                 "target"], rows)


if __name__ == "__main__":
    main()
