"""How the verdict, the timeline and `top` show thpmon's own rounds, and leave out what they use."""
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from guest.inside import numbers
from support.harness import MIB, THPMON, Daemon, run, run_json, wait_for
from support.made_cgroups import daemon_of
from support.made_host import FILES, make_host, write
from support.services import AS_NOBODY, Started, build_service, describe, open_directory
from support.verdicts import Report, verdict_of

HTML = {"Accept": "text/html"}


def own_rounds(daemon, key):
    return [minute["own_round"] for minute in daemon.json("/api/v1/history")["minutes"]
            if minute.get("own_round", {}).get(key)]


def words(text):
    return " ".join(text.split())


def running_round(daemon):
    return next((pid for pid, name in daemon.children().items() if name == "thpmon-round"), None)


def made_round(stalls=0, **daemon):
    usage = {"thp_anon": 128 * MIB, "compact_stalls": stalls, "compact_failures": stalls}
    return {"proc/77/comm": "thpmon-round\n",
            **daemon_of(77, **daemon),
            "proc/77/status": "VmRSS: 262144 kB\nRssAnon: 262144 kB\nHugetlbPages: 0 kB\n",
            "proc/77/cmdline": "thpmon\0round\0" + json.dumps({"usage": usage}) + "   \0"}


def paths_of(root):
    return [f"--path.procfs={root}/proc", f"--path.sysfs={root}/sys", "--no-trace"]


def test_report_and_top_leave_out_the_buffers_of_a_round(tmp_path):
    make_host(tmp_path, {"proc/meminfo": "MemTotal: 8388608 kB\nAnonPages: 1310720 kB\n"
                                         "AnonHugePages: 655360 kB\n", **made_round()})
    assert "512 MiB, 50% of anonymous memory" in run("report", "--window=0",
                                                     *paths_of(tmp_path)).stdout
    assert run_json("top", *paths_of(tmp_path))["own_rounds"] == [
        {"pid": 77, "anon_bytes": 256 * MIB, "thp_anon_bytes": 128 * MIB, "hugetlb_bytes": 0}]
    assert "own round (pid 77) is running. Its stalls and its 256 MiB are left out" in words(
        run("top", "--once", *paths_of(tmp_path)).stdout)


@pytest.mark.parametrize("cgroup, uid, is_round", [
    ("/system.slice/thpmon.service", 61184, True), ("/", 0, True), ("/", 4242, False),
    ("/user.slice/user-4242.slice/user@4242.service/system.slice/thpmon.service", 4242, False),
    (f"/system.slice/docker-{'a' * 64}.scope", 0, False)])
def test_a_round_is_known_by_what_no_other_user_can_set(tmp_path, cgroup, uid, is_round):
    make_host(tmp_path, made_round(cgroup=cgroup, uid=uid))
    assert bool(run_json("top", *paths_of(tmp_path)).get("own_rounds")) == is_round


@pytest.mark.skipif(os.getuid() != 0, reason="needs root")
@pytest.mark.parametrize("prefix, parent", [([], "bash"), (AS_NOBODY, "thpmon")])
def test_a_process_that_takes_the_names_is_a_service(prefix, parent):
    with open_directory() as directory, \
            Started([*prefix, shutil.copy(build_service(), directory), "name=thpmon-round",
                     "workers=1", f"name={parent}"]) as started:
        pid = int(Path(f"/proc/{started.pid}/task/{started.pid}/children").read_text())
        assert describe(pid)["anon_bytes"] >= 2 * MIB
        assert pid not in [row["pid"]
                           for row in run_json("top", "--no-trace").get("own_rounds", [])]


@pytest.mark.slow
@pytest.mark.parametrize("share_of_round, alarms", [(0, {"allocation_stalls"}), (1, set())])
def test_report_leaves_out_the_stalls_of_a_round(tmp_path, share_of_round, alarms):
    def replace(name, content):
        write(tmp_path, {"new": content})
        (tmp_path / "new").rename(tmp_path / name)

    make_host(tmp_path, made_round())
    with subprocess.Popen([THPMON, "report", "--json", "--window=1h", "--log.level=debug",
                           *paths_of(tmp_path)], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        readings = (line for line in process.stderr if "took a reading" in line)
        next(readings)
        replace("proc/77/cmdline", made_round(10**6 * share_of_round)["proc/77/cmdline"])
        replace("proc/vmstat", FILES["proc/vmstat"].replace("stall 42", f"stall {10**6 + 42}"))
        for _ in range(3):
            next(readings)
        process.send_signal(signal.SIGINT)
        verdict = Report(json.loads(process.communicate()[0]))
    assert verdict.alarms == alarms and "allocation_stalls" not in verdict.unknown
    assert verdict["window"]["own_round_seconds"] == verdict["window"]["seconds"] > 0


@pytest.mark.slow
def test_a_completed_round_is_on_the_timeline():
    with Daemon("--bench.interval=2s", "--bench.experiments=chase",
                "--bench.deadline=20s") as daemon:
        ran = wait_for(lambda: own_rounds(daemon, "completed"), 600)[0]
        assert ran["seconds"] > 0 and own_rounds(daemon, "thp_faults")
        text = daemon.get("/?since=1h")
        assert f"own round ran at {ran['time'][11:19]}" in text
        assert "% busy" in words(text) and "% busy" in daemon.get("/", headers=HTML)


def test_a_round_that_failed_says_why():
    with Daemon("--bench.cpus=8000") as daemon:
        skip = wait_for(lambda: own_rounds(daemon, "skips"))[0]["last_skip"]
        assert (skip["status"], skip["reason"]) == ("failed", "failed")
        assert "8000" in skip["detail"]
        for shown in words(daemon.get("/?since=1h")), daemon.get("/?since=1h", headers=HTML):
            assert f"own round at {skip['time'][11:19]} failed: {skip['detail'][:20]}" in shown
            assert "round ran" not in shown and "rounds took" not in shown


@pytest.mark.slow
def test_the_host_is_judged_beside_a_real_round_until_it_is_killed():
    def holds_thps():
        pid = running_round(daemon)
        try:
            if pid and numbers(f"/proc/{pid}/smaps_rollup")["AnonHugePages"] >= 16 * 1024:
                os.kill(pid, signal.SIGSTOP)
                return pid
        except (OSError, KeyError):
            pass

    if "[never]" in Path("/sys/kernel/mm/transparent_hugepage/enabled").read_text():
        pytest.skip("THP is off")
    with Daemon("--bench.interval=2s", "--bench.experiments=chase", "--bench.deadline=1m",
                "--findings.interval=100ms", "--findings.window=1s") as daemon:
        pid = wait_for(holds_thps, 600)
        top = run_json("top", "--no-trace")
        shown, = (row for row in top["own_rounds"] if row["pid"] == pid)
        assert shown["thp_anon_bytes"] == pytest.approx(
            1024 * numbers(f"/proc/{pid}/smaps_rollup")["AnonHugePages"], abs=8 * MIB)
        assert pid not in [row["pid"] for row in top["holders"]]
        verdict = wait_for(lambda: (seen := verdict_of(daemon))["window"]["own_round_seconds"]
                           == seen["window"]["seconds"] and seen)
        assert "allocation_stalls" not in verdict.unknown

        os.kill(pid, signal.SIGKILL)
        wait_for(lambda: "was killed: " in words(daemon.get("/?since=1h")))
