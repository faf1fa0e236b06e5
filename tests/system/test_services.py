"""`thpmon services` on real processes of this kernel, whose memory is known."""
import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from programs.marks import under_madvise
from support.harness import MIB, Daemon, check_with_promtool, run, run_json, wait_for
from support.harness import THPMON, status_of
from support.services import (AS_NOBODY, Described, Started, build_service, describe, launcher_of,
                              service)
from support.tracing import CAP_SYS_PTRACE, ODD_NAMES, capabilities, public_copy

pytestmark = under_madvise
as_root = pytest.mark.skipif(os.getuid() != 0, reason="needs root")
NAME = f"svc{os.getpid()}"


def about(mib):
    return pytest.approx(mib * MIB, abs=2 * MIB)


def got_thps(pid, mib):
    """On a fragmented host the kernel has none to give."""
    huge = int(re.search(r"AnonHugePages: +(\d+)",
                         Path(f"/proc/{pid}/smaps_rollup").read_text())[1])
    if huge < mib * 1024:
        pytest.skip("the kernel had too few THPs")


def test_each_reason_gets_its_bytes():
    with service("private=64", "advise=huge", "every=1", "private=48", "every=1", "private=32",
                 "advise=base", "every=1", "private=24", "every=1", "advise=huge",
                 "mappings=4096") as started:
        got_thps(started.pid, 64)
        found = describe(started.pid)
    assert found["pids"] == [started.pid] and found["runtime"] == "glibc"
    assert (found["anon_bytes"], found["shared_bytes"]) == (about(184), 0)
    reasons = found.reasons
    assert found["huge_bytes"] + reasons.pop("not_given", 0) == 88 * MIB  # khugepaged may be quick
    assert reasons == {"never_asked": about(48), "opted_out": about(32), "too_small": about(16)}
    assert "transparent_hugepage/enabled is madvise" in found.main_reason
    assert "MADV_NOHUGEPAGE" in str(found["reasons"]) and "missing" not in found


def test_an_opt_out_of_the_process_outranks_its_request():
    with service("optout=0", "private=64", "advise=huge", "every=1") as started:
        found = describe(started.pid)
    assert found["huge_bytes"] == found["zero_bytes"] == 0
    assert found.main_reason.startswith("opted_out") and "PR_SET_THP_DISABLE" in found.advice


@pytest.mark.parametrize("mapping, kind, setting", [
    ("shared=64", "shared", "shmem_enabled is never"),
    ("memfd=64", "shared", "shmem_enabled is never"),
    ("sysv=64", "sysv", "shmem_enabled is never"),
    ("file=64/dev/shm", "tmpfs", "the tmpfs /dev/shm has huge=never")])
def test_shared_memory_counts_once(mapping, kind, setting):
    if "[never]" not in Path("/sys/kernel/mm/transparent_hugepage/shmem_enabled").read_text():
        pytest.skip("needs shmem_enabled=never")
    with service(f"name={NAME}", mapping, "every=1", "readers=7"):
        found = describe(NAME)
        one = describe(found["pids"][-1])
    assert len(found["pids"]) == 8 and len(one["pids"]) == 1
    assert found["shared_bytes"] == one["shared_bytes"] == about(64)
    assert found.kind(kind)["resident_bytes"] == about(64) and found["anon_bytes"] < 4 * MIB
    assert found.main_reason.startswith("policy") and setting in found.main_reason


def test_a_forked_heap_counts_once_and_sampling_does_not_unshare_it():
    with service(f"name={NAME}", "private=64", "advise=huge", "every=4", "readers=3") as started:
        got_thps(started.pid, 64)
        found, again = describe(NAME), describe(NAME)
    assert found["huge_bytes"] == again["huge_bytes"] == about(64)
    assert found["zero_bytes"] / found["huge_bytes"] == pytest.approx(0.75, abs=0.05)


@pytest.mark.parametrize("steps, share", [
    (["every=1"], 0), (["every=2"], 0.5), (["every=512"], 511 / 512), (["read=1", "some=25"], 0.75),
    (["every=1", "zeroes=40"], 0.4)])
def test_the_share_of_zeroes_is_measured(steps, share):
    with service("private=256", "advise=huge", *steps) as started:
        got_thps(started.pid, 200)
        found = describe(started.pid)
    huge = found["huge_bytes"]
    assert found["zero_bytes"] / huge == pytest.approx(share, abs=0.04)
    assert found["zero_lower_bytes"] <= found["zero_bytes"] <= found["zero_upper_bytes"] <= huge
    assert found["zero_upper_bytes"] - found["zero_lower_bytes"] < 0.06 * huge


def test_sampling_maps_nothing():
    with service("private=4096", "advise=huge", "every=16384", "private=64", "advise=huge",
                 "read=1") as started:
        wait_for(lambda: status_of(started.pid)["State"].startswith("S"))
        before = status_of(started.pid)
        found = describe(started.pid)
        after = status_of(started.pid)
    assert (after["RssAnon"], after["VmPTE"]) == (before["RssAnon"], before["VmPTE"])
    assert found["huge_bytes"] <= 128 * MIB  # the shared zero page is none of its memory


def test_a_heap_touched_in_advance_is_not_waste():
    with service("private=128", "advise=huge", "zeroes=100") as started:
        got_thps(started.pid, 120)
        found, text = describe(started.pid), run("services", started.pid).stdout
    assert found["zero_bytes"] > 120 * MIB and found["waste_bytes"] < 8 * MIB
    assert not found["steps"] and "touched in advance" in " ".join(text.split())


@pytest.mark.parametrize("order", [1, -1])
def test_each_mapping_is_judged_on_its_own_zeroes(order):
    first, second = [("private=64", "advise=huge", fill)
                     for fill in ("zeroes=100", "every=512")[::order]]
    with service(*first, *second) as started:
        got_thps(started.pid, 124)
        assert describe(started.pid)["waste_bytes"] == pytest.approx(64 * MIB, rel=0.1)


def test_the_step_against_waste_ends_it():
    steps = "private=128", "advise=huge", "every=512"
    with service(*steps) as started:
        got_thps(started.pid, 120)
        found = describe(started.pid)
    assert found["waste_bytes"] > 120 * MIB
    with service(*steps, launcher=launcher_of(found["steps"])) as started:
        cured = describe(started.pid)
    assert cured["huge_bytes"] == 0 and cured["anon_bytes"] < 4 * MIB


def test_nothp_reports_a_command_that_cannot_run():
    assert "no-such-program" in run("nothp", "--", "no-such-program", status=127).stderr
    assert "needs a command" in run("nothp", status=2).stderr
    run("nothp", "sh", "-c", "grep -q 'THP_enabled:.0' /proc/self/status && exit 7", status=7)


def test_the_table_fits_and_others_names_stay_text():
    with contextlib.ExitStack() as stack:
        pids = [stack.enter_context(service("name=" + os.fsdecode(name), "private=40",
                                            "every=1")).pid for name in ODD_NAMES]
        table = run("services", "--rows=1000").stdout
        full = run("services", *pids).stdout
        names = [found["name"] for found in run_json("services", *pids)["services"]]
    assert names == list(ODD_NAMES.values())
    assert table.split()[:3] == ["SERVICE", "MEMORY", "HUGE"]
    for text in table, full:
        assert max(map(len, text.splitlines())) <= 80 and "\x1b" not in text
        assert r"two\x0alines" in text


def test_a_target_must_match_one_service():
    with service(f"name={NAME}") as first, service(f"name={NAME}") as second:
        error = run("services", NAME, status=2).stderr
    assert "matches 2 services" in error and f"PID {first.pid}" in error
    assert f"PID {second.pid}" in error
    for target in NAME, first.pid, "", "/no/such/cgroup":
        done = run("services", target, status=2)
        assert "matches no running" in done.stderr and not done.stdout


def test_a_long_name_matches_only_its_own_process(tmp_path):
    shown = f"orders-{os.getpid():08}"
    primary, replica = tmp_path / f"{shown}-primary", tmp_path / f"{shown}-replica"
    shutil.copy(build_service(), primary)
    replica.symlink_to(primary)
    with Started([primary, "private=8", "every=1"]) as first:
        for command in "services", "trial":
            assert "matches no running" in run(command, replica.name, status=2).stderr
        assert describe(primary.name)["pids"] == describe(shown)["pids"] == [first.pid]
        with Started([replica, "private=8", "every=1"]) as second:
            assert describe(primary.name)["pids"] == [first.pid]
            assert describe(replica.name)["pids"] == [second.pid]
            assert "matches 2 services" in run("services", shown, status=2).stderr


@as_root
def test_a_cgroup_namespace_changes_no_path():
    with service("private=8", "every=1") as started:
        done = subprocess.run(["unshare", "--cgroup", THPMON, "services", "--json",
                               str(started.pid)], capture_output=True, check=True)
        assert json.loads(done.stdout)["services"][0]["cgroup"] == describe(started.pid)["cgroup"]


def test_processes_that_come_and_go_give_partial_answers():
    script = "echo ready; while :; do for i in 1 2 3 4; do (exec sleep 0.00$i) & done; wait; done"
    with Started(["sh", "-c", script]) as started:
        for _ in range(20):
            for found in map(Described, run_json("services", "--rows=1000")["services"]):
                assert found["anon_bytes"] > 0 or "missing" in found or not found["reasons"]
        assert describe(started.pid)["anon_bytes"] > 0


def test_a_large_process_is_not_walked():
    with service("private=64", "every=1") as started:
        found = describe(started.pid, "--services.max-walk=32M")
    assert found["anon_bytes"] == about(64) and "--services.max-walk" in found["missing"]
    assert "mappings" not in found


@as_root
def test_without_permission_it_says_what_is_missing():
    with service("private=64", "advise=huge", "every=2") as started, \
            tempfile.TemporaryDirectory() as directory:
        command = [*AS_NOBODY, public_copy(directory), "services", str(started.pid)]
        [found] = json.loads(subprocess.check_output([*command, "--json"]))["services"]
        text = subprocess.check_output(command, text=True)
    assert found["anon_bytes"] == about(64) and "as root" in found["missing"]
    assert "zero_bytes" not in found and found.get("huge_bytes") != 0
    assert "not measured" in text and "Nothing to change" not in text


@as_root
def test_a_hidden_proc_is_named():
    with tempfile.TemporaryDirectory() as directory:
        script = 'mount -t proc -o hidepid=2 proc /proc && exec "$@"'
        done = subprocess.run(["unshare", "--mount", "sh", "-c", script, "sh", *AS_NOBODY,
                               public_copy(directory), "services"], capture_output=True, text=True)
    if "mount" in done.stderr or "unshare" in done.stderr:
        pytest.skip(done.stderr)
    assert done.returncode == 0 and "hidepid" in done.stdout


def test_the_daemon_serves_what_it_knows():
    def served():
        answer = daemon.request("/api/v1/services")
        return answer.status == 200 and next(
            (found for found in json.loads(answer.body)["services"]
             if found["pids"] == [started.pid]), None)

    with Daemon("--bench.interval=0", "--no-trace", "--cgroup.interval=0.1s",
                "--services.largest=100") as daemon, \
            service(f"name={NAME}", "private=128", "advise=huge", "every=4") as started:
        got_thps(started.pid, 120)
        wait_for(lambda: (found := served()) and found.get("huge_bytes", 0) >= 120 * MIB)
        found, metrics = served(), daemon.metrics()
        page = daemon.get("/", headers={"Accept": "text/html"})
        assert not capabilities(daemon.pid) & CAP_SYS_PTRACE
    assert found["zero_bytes"] == pytest.approx(0.75 * found["huge_bytes"], rel=0.08)
    assert metrics.get("thpmon_service_huge_bytes", service=NAME) == found["huge_bytes"]
    assert metrics.get("thpmon_service_waste_bytes", service=NAME) > 80 * MIB
    assert f">{NAME}</a></td>" in page
    if shutil.which("promtool"):
        check_with_promtool(metrics.text)


def test_a_daemon_without_services_says_why():
    with Daemon("--bench.interval=0", "--no-trace", "--no-collector.services") as daemon:
        answer = daemon.request("/api/v1/services")
    assert answer.status == 503 and b"collector is off" in answer.body
