"""`thpmon trial` at a cgroup's limit, under other policies, and on older kernels."""
import subprocess

import pytest

from guest.inside import THP, numbers
from guest.rig import Guest
from support import services
from support.harness import MIB, THPMON, run, run_json, wait_for
from support.services import service

pytestmark = pytest.mark.guests(Guest("6.1", extra=True))


def prepare_on_host():
    services.build_service()


def huge_mib(pid):
    return numbers(f"/proc/{pid}/smaps_rollup")["AnonHugePages"] // 1024


@pytest.fixture(autouse=True)
def madvise(settings):
    settings.write(THP / "enabled", "madvise")


def test_it_puts_the_pages_back_without_pagemap_scan(tmp_path):
    with service("private=16", "advise=huge", "every=1", "private=32", "every=1",
                 f"work=random{tmp_path}/count") as started:
        base, thp = run_json("trial", started.pid, "--yes", "--budget=10s", "--max-pause=1m",
                             f"--counter=od -An -tu8 {tmp_path}/count")["results"]
        assert huge_mib(started.pid) == 16
    assert base["huge_ratio"] < 0.05 and thp["huge_ratio"] > 0.9


def test_memory_that_would_not_fit_the_cgroup_is_refused(cgroup):
    group = cgroup("tight", {"memory.max": "100M"})
    with service("private=128", "every=4", preexec_fn=group.enter) as started:
        assert "its cgroup has" in run("trial", started.pid, "--yes", status=1).stderr
    assert numbers(group.path / "memory.events")["max"] == 0


def test_it_backs_off_when_memory_runs_short(cgroup):
    group = cgroup("squeezed", {"memory.max": "300M"})
    with service("private=64", "every=1", preexec_fn=group.enter) as started, \
            subprocess.Popen([THPMON, "trial", str(started.pid), "--yes", "--max-pause=1m",
                              "--budget=60s"], stdout=subprocess.PIPE, text=True) as trial:
        wait_for(lambda: huge_mib(started.pid) == 64)
        (group.path / "memory.max").write_text(
            str(int((group.path / "memory.current").read_text()) + 6 * MIB))
        assert "memory ran short" in trial.stdout.read()
        assert huge_mib(started.pid) == 0
    assert numbers(group.path / "memory.events")["oom_kill"] == 0


def test_the_policy_never_is_respected(settings):
    settings.write(THP / "enabled", "never")
    with service("private=16", "every=1") as started:
        assert "--ignore-policy" in run("trial", started.pid, "--yes", status=1).stderr


@pytest.mark.guests(Guest("5.10", extra=True))
def test_a_kernel_without_collapse_is_named():
    with service("private=16", "every=1") as started:
        error = run("trial", started.pid, "--yes", status=1).stderr
    assert "came with 6.1" in error and "compare --server" in error
