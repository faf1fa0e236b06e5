"""`thpmon trial` on processes that the tests start. How right it is, tests/perf measures."""
import json
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from programs.marks import under_madvise
from support.harness import MIB, THPMON, run, run_json, wait_for
from support.services import AS_NOBODY, service
from support.tracing import public_copy

pytestmark = [under_madvise, pytest.mark.skipif(os.getuid() != 0, reason="needs root")]
HALF_HUGE = "private=32", "advise=huge", "every=1", "private=32", "advise=base", "every=1", \
    "private=64", "every=1"


def huge_by_mapping(pid):
    found = re.findall(r"^(\w+)-.*?^AnonHugePages: +(\d+)", Path(f"/proc/{pid}/smaps").read_text(),
                       re.M | re.S)
    return {start: int(kib) for start, kib in found if kib != "0"}


def huge_mib(pid):
    return sum(huge_by_mapping(pid).values()) // 1024


@pytest.fixture
def worker(tmp_path):
    with service(*HALF_HUGE, f"work=random{tmp_path}/count") as started:
        started.counter = f"--counter=od -An -tu8 {tmp_path}/count"
        yield started


@pytest.mark.slow
def test_it_measures_both_sides_and_puts_the_pages_back(worker):
    before = huge_by_mapping(worker.pid)
    found = run_json("trial", worker.pid, worker.counter, "--yes", "--budget=6s")
    base, thp = found["results"]
    assert huge_by_mapping(worker.pid) == before and found["trial"]["unrestored_bytes"] == 0
    assert (base["backing"], thp["backing"]) == ("base", "thp")
    assert base["huge_ratio"] < 0.05 and 0.7 < thp["huge_ratio"] < 0.76  # a quarter has opted out
    assert found["trial"]["not_moved_bytes"]["opted_out"] >= 32 * MIB
    assert thp["speedup"]["estimate"] > 0 and thp["longest_pause_seconds"] > 0
    assert base["work_per_second"] > 0 and base["work_per_cpu_second"] > 0


def test_a_heap_touched_in_advance_is_put_back_or_reported():
    with service("private=32", "advise=huge", "zeroes=100") as started:
        before = huge_mib(started.pid)
        found = run_json("trial", started.pid, "--yes", "--budget=1s", status=None)["trial"]
        assert huge_mib(started.pid) + found["unrestored_bytes"] // MIB == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_it_as_it_was(worker, number):
    before = huge_by_mapping(worker.pid)
    with subprocess.Popen([THPMON, "trial", str(worker.pid), "--yes", "--json", "--budget=8s"],
                          stdout=subprocess.PIPE) as trial:
        wait_for(lambda: huge_by_mapping(worker.pid) != before or trial.poll() is not None)
        assert "another trial" in run("trial", worker.pid, "--yes", status=1).stderr
        trial.send_signal(number)
        assert "interrupted" in json.load(trial.stdout)["trial"]["reason"]
    assert trial.returncode == 1 and huge_by_mapping(worker.pid) == before


@pytest.mark.parametrize("answer", ["", "n\n", "yellow\n"])
def test_it_says_what_it_will_do_and_asks(answer):
    with service("private=64", "every=4") as started:
        said = " ".join(run("trial", started.pid, input=answer, status=1).stderr.split())
        assert huge_mib(started.pid) == 0
    assert "may grow by 48 MiB" in said and "pauses" in said and "nothing was changed" in said


@pytest.mark.parametrize("steps, cause", [
    (["optout=0", "private=64", "every=1"], "opted out"),
    (["private=64", "advise=base", "every=1"], "opted out"),
    (["shared=64", "every=1"], "shared memory"),
    (["private=64", "every=1", "readers=1"], "forked"),
    (["private=6", "every=1", "lock"], "locked")])
def test_what_cannot_be_moved_is_refused(steps, cause):
    with service(*steps) as started:
        error = run("trial", started.pid, "--yes", status=1).stderr
    assert cause in error and "compare --server" in error


def test_it_needs_a_capability():
    with tempfile.TemporaryDirectory() as directory, service("private=64", "every=1") as started:
        done = subprocess.run([*AS_NOBODY, public_copy(directory), "trial", str(started.pid),
                               "--yes"],
                              capture_output=True, text=True)
    assert done.returncode == 1 and "CAP_SYS_NICE" in done.stderr and "--server" in done.stderr


def test_memory_that_would_not_fit_the_host_is_refused():
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // MIB
    if total > 128 << 10:
        pytest.skip("the page tables for so large a host would take too long")
    with service(f"private={total}", "every=512") as started:
        assert "does not fit" in run("trial", started.pid, "--yes", status=1).stderr


@pytest.mark.parametrize("counter, cause", [
    ("echo total: 5", "one number"), ("exit 3", "status 3"),
    ("echo $((9999999 - $$))", "only rise")])
def test_a_bad_counter_is_named(counter, cause):
    with service("private=16", "every=1") as started:
        assert cause in run("trial", started.pid, "--yes", "--budget=5s", "--counter", counter,
                            status=1).stderr


def test_an_idle_service_is_inconclusive():
    with service("private=16", "every=1") as started:
        text = run("trial", started.pid, "--yes", "--budget=1s").stdout
    assert text.startswith("Verdict: inconclusive") and "idle" in text
    assert max(map(len, text.splitlines())) <= 80


def test_a_service_that_ends_meanwhile_is_said_to(worker):
    with subprocess.Popen([THPMON, "trial", str(worker.pid), "--yes", "--budget=20s"],
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as trial:
        trial.stderr.readline()
        worker.process.kill()
        assert "has ended" in trial.communicate()[0]
    assert trial.returncode == 1
