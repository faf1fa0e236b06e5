"""What tracing costs: a workload of page faults, each traced event, and the daemon. Needs root."""
import contextlib
import ctypes
import mmap
import re
import subprocess
import sys
import time
from pathlib import Path

from common import at_most, interleave, median, print_table, ratio
from support.harness import BUILD, LAUNCHER, MIB, Daemon, wait_for

QUIET = "--bench.interval=0", "--no-collector.cgroups"
MADV_COLLAPSE = 25
CALLS = 5000


def seconds_of_faults(recipe, mib):
    began = time.perf_counter()
    subprocess.run([BUILD / "tests/guest/workload", recipe, str(mib)], check=True,
                   stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began


def seconds_of_each(call):
    began = time.perf_counter()
    for _ in range(CALLS):
        call()
    return (time.perf_counter() - began) / CALLS


@contextlib.contextmanager
def daemon(*flags):
    with contextlib.redirect_stdout(None), Daemon(*QUIET, *flags) as running:
        if "not tracing" in running.log:
            sys.exit(running.log)
        yield running


def workloads():
    """Collapsing a page that is huge already fires one real tracepoint and does little else."""
    memory = mmap.mmap(-1, 4 * MIB, mmap.MAP_PRIVATE)
    memory.write(b"x" * len(memory))
    memory.madvise(MADV_COLLAPSE)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(memory)) % (2 * MIB)

    def beside(*flags):
        with daemon(*flags):
            return (min(seconds_of_faults("small", 64) for _ in range(3)),
                    min(seconds_of_faults("dense", 256) for _ in range(3)),
                    seconds_of_each(lambda: memory.madvise(MADV_COLLAPSE, start, 2 * MIB)))

    runs = interleave({"on": beside, "off": lambda: beside("--no-trace"),
                       "off again": lambda: beside("--no-trace")}, 50)
    on, off, again = (list(zip(*values)) for values in runs.values())
    print_table("Time of a workload of page faults",
                ("workload", "tracing on / off", "off / off (the noise)", "target"),
                [(name, cost := ratio(on[i], off[i]), ratio(again[i], off[i]),
                  at_most(cost.estimate, 1.01))
                 for i, name in enumerate(("64 MiB, not advised", "256 MiB of THPs"))])
    return extra_nanoseconds(on[2], off[2])


def extra_nanoseconds(longer, shorter):
    return format(median([1e9 * (a - b) for a, b in zip(longer, shorter)]), ".0f")


class TestRun(ctypes.Structure):
    """The start of libbpf's bpf_test_run_opts."""
    _fields_ = [("sz", ctypes.c_size_t), ("data", ctypes.c_uint64 * 3), ("ctx_in", ctypes.c_char_p),
                ("ctx_out", ctypes.c_void_p), ("ctx_size_in", ctypes.c_uint32)]


def programs_of(running):
    """Maps each tracepoint to a function that runs the daemon's program for it once."""
    options = ctypes.byref(TestRun(ctypes.sizeof(TestRun), ctx_in=bytes(96), ctx_size_in=96))
    libbpf, programs = ctypes.CDLL("libbpf.so.1"), {}
    for path in Path(f"/proc/{running.pid}/fdinfo").iterdir():
        if link := re.search(r"prog_id:\s*(\d+).*tp_name:\s*mm_(\w+)", path.read_text(), re.S):
            fd = libbpf.bpf_prog_get_fd_by_id(int(link[1]))
            programs[link[2]] = lambda fd=fd: libbpf.bpf_prog_test_run_opts(fd, options)
            if programs[link[2]]() != 0:
                sys.exit("this kernel does not run tracepoint programs on request")
    return programs


def events(real):
    """A host cannot be made to stall, so the kernel is asked to run the programs by themselves."""
    def pair(first, second):
        return lambda: seconds_of_each(lambda: (programs[first](), programs[second]()))

    with daemon() as running:
        programs = programs_of(running)
        runs = interleave({
            "least": pair("compaction_kcompactd_wake", "compaction_kcompactd_wake"),
            "a background compaction pass": pair("compaction_begin", "compaction_end"),
            "a stall, charged to its task": pair("vmscan_direct_reclaim_begin",
                                                 "vmscan_direct_reclaim_end"),
            "a batch of migrations": pair("migrate_pages", "compaction_kcompactd_wake")}, 40)
        assert sum(task["count"] for task in running.json("/api/v1/stalls")["tasks"]) >= 40 * CALLS
    least = runs.pop("least")
    print_table("Nanoseconds for each traced event", ("event", "ns"), [
        ("the tracepoint and one count (a real khugepaged scan)", real),
        *((f"{name}, beyond that", extra_nanoseconds(runs[name], least)) for name in runs)])


def fill_tables(running):
    programs, comm = programs_of(running), Path("/proc/self/comm")
    for number in range(5000):
        comm.write_text(f"p{number}")
        programs["vmscan_direct_reclaim_begin"]()
        programs["vmscan_direct_reclaim_end"]()
        if number % 50 == 0:
            running.get("/-/healthy")  # lets the daemon catch up
    assert len(running.json("/api/v1/stalls")["events"]) == 1000


def footprint():
    def measure(*flags, prepare=id):
        with daemon(*flags) as running:
            wait_for(lambda: set(running.children().values()) <= {LAUNCHER})
            prepare(running)
            clock = (~running.pid << 3) | 2  # the process's CPU time
            began = time.clock_gettime(clock)
            for _ in range(300):
                running.get("/metrics")
            spent, metrics = (time.clock_gettime(clock) - began) / 300, running.metrics()
            return (len(metrics.series), 1e6 * spent,
                    metrics.get("process_resident_memory_bytes") / 1024)

    runs = interleave({
        "without": lambda: measure("--no-trace"),
        "with": lambda: measure("--collector.cgroups"),
        "with, after 5,000 names": lambda: measure(
            "--collector.cgroups", "--trace.threshold=0", "--trace.event-rate=10000",
            prepare=fill_tables)}, 8)
    print_table("The daemon, with tracing and cgroups and without",
                ("", "series", "CPU for a scrape, us", "resident, KiB"),
                [(name, *(format(median(column), ".0f") for column in zip(*values)))
                 for name, values in runs.items()])


if __name__ == "__main__":
    events(workloads())
    footprint()
