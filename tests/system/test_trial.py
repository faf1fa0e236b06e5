"""`thpmon trial` on processes that the tests start. How right it is, tests/perf measures."""
import os
import resource
import signal
import subprocess
import tempfile

import pytest

from programs.marks import under_madvise
from support.harness import MIB, THPMON, run, run_json
from support.services import AS_NOBODY, service
from support.tracing import public_copy
from support.trials import Trial, huge_mib, large_mappings

pytestmark = [under_madvise, pytest.mark.skipif(os.getuid() != 0, reason="needs root")]
HALF_HUGE = "private=32", "advise=huge", "every=1", "private=32", "advise=base", "every=1", \
    "private=64", "every=1"


def limit_files(soft, hard):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


@pytest.fixture
def worker(tmp_path):
    with service(*HALF_HUGE, f"work=random{tmp_path}/count") as started:
        started.counter = f"--counter=od -An -tu8 {tmp_path}/count"
        yield started


@pytest.mark.slow
def test_it_measures_both_sides_and_puts_the_pages_back(worker):
    before = large_mappings(worker.pid)
    found = run_json("trial", worker.pid, worker.counter, "--yes", "--budget=6s")
    base, thp = found["results"]
    assert large_mappings(worker.pid) == before and found["trial"]["unrestored_bytes"] == 0
    assert (base["backing"], thp["backing"]) == ("base", "thp")
    assert base["huge_ratio"] < 0.05 and 0.7 < thp["huge_ratio"] < 0.76  # a quarter has opted out
    assert found["trial"]["not_moved_bytes"]["opted_out"] >= 32 * MIB
    assert thp["speedup"]["estimate"] > 0 and thp["longest_pause_seconds"] > 0
    assert base["work_per_second"] > 0 and base["work_per_cpu_second"] > 0


@pytest.mark.slow
def test_a_latency_is_compared_too(worker):
    """The command reports twice the latency while the service has few THPs."""
    huge = f"$(awk '/AnonHuge/ {{ print $2 }}' /proc/{worker.pid}/smaps_rollup)"
    found = run_json("trial", worker.pid, "--yes", "--budget=8s", "--latency",
                     f"[ {huge} -gt 20000 ] && echo 10 || echo 20")
    assert found["trial"]["latency"]["speedup"]["estimate"] == pytest.approx(2)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT,
                                    signal.SIGUSR1, signal.SIGALRM, signal.SIGXCPU, signal.SIGTSTP,
                                    signal.SIGRTMIN, signal.SIGKILL])
def test_a_signal_leaves_it_as_it_was(worker, number):
    before = large_mappings(worker.pid)
    with Trial(worker.pid, budget="8s", start_new_session=True) as trial:
        trial.wait_until(lambda: large_mappings(worker.pid) != before)
        os.killpg(trial.process.pid, number)
        assert "interrupted" in trial.result()["reason"]
    assert trial.status == (-number if number == signal.SIGKILL else 1)
    assert large_mappings(worker.pid) == before


@pytest.mark.parametrize("prefix", [[], ["unshare", "--mount-proc", "--net"]])
def test_a_second_trial_is_refused(worker, prefix):
    with Trial(worker.pid, budget="20s") as trial:
        trial.wait_until(lambda: "This moves" in trial.log)
        done = subprocess.run([*prefix, THPMON, "trial", str(worker.pid), "--yes"],
                              capture_output=True, text=True)
    assert done.returncode == 1 and "another trial" in done.stderr


@pytest.mark.parametrize("answer", ["", "n\n", "yellow\n"])
def test_it_says_what_it_will_do_and_asks(answer):
    with service("private=64", "every=1", "private=16", "every=4") as started:
        said = " ".join(run("trial", started.pid, input=answer, status=1).stderr.split())
        assert huge_mib(started.pid) == 0
    assert "may grow by" in said and "12 MiB" in said and "pauses" in said \
        and "nothing was changed" in said


@pytest.mark.parametrize("steps, cause", [
    (["optout=0", "private=64", "every=1"], "opted out"),
    (["private=64", "advise=base", "every=1"], "opted out"),
    (["shared=64", "every=1"], "shared memory"),
    (["private=64", "every=1", "readers=1"], "forked"),
    (["private=6", "every=1", "lock"], "locked"),
    (["private=64", "every=1", "lazy=62"], "MADV_FREE")])
def test_what_cannot_be_moved_is_refused(steps, cause):
    with service(*steps) as started:
        error = run("trial", started.pid, "--yes", "--budget=2s", status=1).stderr
    assert cause in error and "compare --server" in error


def test_it_needs_a_capability():
    with tempfile.TemporaryDirectory() as directory, service("private=64", "every=1") as started:
        done = subprocess.run([*AS_NOBODY, public_copy(directory), "trial", str(started.pid),
                               "--yes"],
                              capture_output=True, text=True)
    assert done.returncode == 1 and "CAP_SYS_NICE" in done.stderr and "--server" in done.stderr


def test_every_process_is_moved_or_the_trial_refuses():
    with service("name=crowd", "workers=600") as started:
        found = run_json("trial", "crowd", "--yes", "--budget=1s",
                         preexec_fn=limit_files(1024, 4096))["trial"]
        assert found["moved_bytes"] >= 600 * 2 * MIB
        error = run("trial", "crowd", "--yes", status=1, preexec_fn=limit_files(1024, 1024)).stderr
        assert "too many processes" in error and huge_mib(started.pid) == 0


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
