"""`thpmon compare --server`, several figures from one run, and a lost terminal."""
import json
import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from programs.marks import under_madvise
from support.harness import MIB, THPMON, run, run_json, wait_for
from support.services import build_service

pytestmark = under_madvise


@pytest.fixture
def server(tmp_path):
    """The flags for a server that notes its pid, and makes a file once it has its heap."""
    def flags(before="", after=""):
        command = (f"echo $$ >>{tmp_path}/pids; sleep 600 | {before} {build_service()} malloc=64 "
                   f">{tmp_path}/ready {after}")
        return "--server", command, "--ready", f"grep ready {tmp_path}/ready && rm {tmp_path}/ready"

    yield flags
    groups = (tmp_path / "pids").read_text().split() if (tmp_path / "pids").exists() else []
    for group in groups:
        with pytest.raises(ProcessLookupError):
            os.killpg(int(group), 0)


@pytest.mark.parametrize("after", ["", "&"], ids=["foreground", "daemon"])
def test_the_server_is_on_the_backing_and_its_client_is_not(server, after):
    client = ('grep -q "THP_enabled:.1" /proc/self/status && '
              'test -z "$GLIBC_TUNABLES$THPMON_BACKING"')
    base, thp = run_json("compare", "--runs=1", *server(after=after), "--", "sh", "-c",
                         client)["results"]
    assert base["huge_ratio"] == 0 and thp["huge_ratio"] > 0.8 and thp["pairs"] == 1
    assert 60 * MIB < base["peak_memory_bytes"] < 80 * MIB


def test_a_known_runtime_gets_its_own_switch(server):
    [library] = Path("/usr/lib").glob("*/libjemalloc.so.2")
    _, thp = run_json("compare", "--runs=1", *server(f"LD_PRELOAD={library}"), "true",
                      env={**os.environ, "MALLOC_CONF": "narenas:2"})["results"]
    assert thp["huge_ratio"] > 0.8 and thp["method"] == "MALLOC_CONF=thp:always"


@pytest.mark.slow
def test_without_ready_it_waits_until_the_server_rests(server, tmp_path):
    run("compare", "--runs=1", "--backing=base", *server()[:2], "--", "grep", "ready",
        tmp_path / "ready")


@pytest.mark.parametrize("flags, cause", [
    (["--server=echo no port >&2; exit 3"],
     'server failed with exit status 3; its last line was "no port"'),
    (["--server=true", "--ready=false"], "left no process"),
    (["--server=sleep 600", "--ready=echo not yet; false", "--timeout=0.3s"],
     'not ready after 300 ms (--timeout): --ready did not succeed; its last line was "not yet"')])
def test_a_server_that_does_not_start_is_named(flags, cause):
    assert cause in run("compare", *flags, "true", status=1).stderr


def test_a_server_that_dies_under_its_client_is_the_cause(server, tmp_path):
    client = f"kill -KILL -$(tail -n 1 {tmp_path}/pids); sleep 600"
    assert "server was killed by signal 9" in run("compare", *server(), "--", "sh", "-c", client,
                                                  status=1).stderr


def test_each_figure_has_its_own_direction(tmp_path):
    script = 'echo "$((RANDOM % 3 + 200)) ops, p99 $((RANDOM % 3 + 200)) us"'.replace(
        "200", "$(test $THPMON_BACKING = thp && echo 400 || echo 200)")
    command = f"{script}; exec {build_service()} malloc=64 < <(sleep 0.15)"
    found = run_json("compare", "--runs=6", "--higher=rate=([0-9]+) ops",
                     "--lower=p99=p99 ([0-9]+)",
                     "--", "bash", "-c", command)["results"]
    assert [(result["case"], result["speedup"]["verdict"]) for result in found[1::2]] == [
        ("figure=rate", "faster"), ("figure=p99", "slower")]


def test_diff_gives_no_ratio_for_opposite_directions(tmp_path):
    for way in "higher", "lower":
        (tmp_path / way).write_text(run("compare", "--json", "--backing=base", "--runs=1",
                                        f"--{way}=r=([0-9]+)", "echo", "5").stdout)
    [row] = run_json("diff", tmp_path / "higher", tmp_path / "lower")["results"]
    assert "speedup" not in row and "--higher in one file" in row["reason"]


@pytest.mark.parametrize("flag", ["--higher=([0-9]+)", "--lower==x", "--ready=true"])
def test_a_misused_flag_is_named(flag):
    assert flag.partition("=")[0] in run("compare", flag, "true", status=2).stderr


@pytest.mark.parametrize("short, long", [("950ms", "1.1s"), ("950 milliseconds", "1 second")])
def test_a_unit_that_changes_is_refused(tmp_path, short, long):
    script = (f"echo >>{tmp_path}/ran; test $(wc -l <{tmp_path}/ran) -gt 12 && echo took {short} "
              f"|| echo took {long}")
    error = run("compare", "--backing=base,base", "--metric=took ([0-9.]+)", "--", "sh", "-c",
                script,
                status=1).stderr
    assert 'changed from "s" to "ms"' in error


def test_an_inconclusive_answer_says_what_would_settle_it(tmp_path):
    """Every second pair is a tie, so no order within the pairs can give a verdict."""
    script = f"echo >>{tmp_path}/runs; echo $((100 + 40 * ($(wc -l <{tmp_path}/runs) % 4 == 0)))"
    _, other = run_json("compare", "--backing=base,base", "--runs=6", "--metric=([0-9]+)", "--",
                        "sh", "-c", script)["results"]
    assert other["speedup"]["verdict"] == "inconclusive"
    assert "should settle it: --runs" in other["reason"] and other["needed_seconds"] > 0


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_hangup_keeps_the_finished_runs(tmp_path, is_lost):
    runs = tmp_path / "runs"
    with subprocess.Popen([THPMON, "compare", "--json", "--backing=base", "--runs=10000", "--",
                           "sh",
                           "-c", f"echo >>{shlex.quote(str(runs))}"], cwd=tmp_path,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as compare:
        wait_for(lambda: runs.exists() and len(runs.read_text()) > 12)
        if is_lost:
            compare.stdout.close()
        compare.stderr.close()
        compare.send_signal(signal.SIGHUP)
        text = None if is_lost else compare.stdout.read()
    assert compare.returncode == 1
    [result] = json.loads(text or (tmp_path / f"thpmon-{compare.pid}.out").read_text())["results"]
    assert result["pairs"] >= 5


@pytest.mark.parametrize("generation", [0, 1, 2])
def test_the_server_ends_whichever_process_of_thpmon_is_killed(tmp_path, generation):
    pid_file = tmp_path / "server"
    with subprocess.Popen([THPMON, "compare", "--runs=1", "--backing=base", "--ready=true",
                           "--server",
                           f"setsid sh -c 'echo $$ >{pid_file}; exec sleep 900' &",
                           "--", "sleep", "900"]) as process:
        server = Path("/proc", wait_for(lambda: pid_file.exists() and pid_file.read_text()).strip())
        victim = process.pid
        for _ in range(generation):
            victim = int(Path(f"/proc/{victim}/task/{victim}/children").read_text())
        os.kill(victim, signal.SIGKILL)
        wait_for(lambda: not server.exists())
        process.terminate()
