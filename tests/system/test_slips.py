"""Slips in commands and their files: each is refused or warned of, none gives a wrong result."""
import json
import os
import resource
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from support.harness import MIB, SOURCE, THPMON, Daemon, run, run_json, run_metrics, wait_for
from support.made_cgroups import MOUNT, many, v2
from support.made_host import live_flags, make_host

QUIET = "--bench.interval=0", "--no-trace"
RESULTS = SOURCE / "tests/fixtures/saved/bench-1.json"


@pytest.mark.parametrize("command, flag", [
    ("report", "root"), ("metrics", "root"), ("report", "path.procfs"), ("serve", "path.sysfs"),
    ("serve", "root"), ("serve", "storage.path"),
    ("serve", "config"), ("history", "storage.path"), ("compare", "server"), ("trial", "counter")])
def test_an_empty_value_does_not_select_something_else(command, flag):
    done = run(command, f"--{flag}", "", status=2)
    assert (done.stdout, done.stderr) == ("", f"thpmon: --{flag} is empty: is a variable unset?\n")


def test_an_empty_root_is_unknown_to_a_monitoring_system():
    assert not run("report", "--check", "--root", "", status=3).stdout


def test_empty_values_in_a_file_and_empty_arguments_are_named(tmp_path):
    (tmp_path / "c").write_text("\nroot =\n")
    said = run("report", "--window=0", "--config", tmp_path / "c").stderr
    assert "root is empty on line 2" in said
    assert "argument 2 is empty" in run("diff", RESULTS, "", status=1).stderr


def test_mounts_beside_a_root(tmp_path):
    done = run("report", "--root", make_host(tmp_path), "--path.procfs=/host/proc")
    assert "have no effect beside --root" in done.stderr and "Verdict" in done.stdout


def test_errors_name_the_mount_that_was_given(tmp_path):
    host = make_host(tmp_path, {"proc/vmstat": "pgfault 1"})
    said = run("metrics", *(f"{flag}/" for flag in live_flags(host))).stderr
    for path in "proc/vmstat: is cut off", "proc/2/task/2/children", "sys/fs/cgroup: the memory":
        assert f" {host}/{path}" in said


@pytest.mark.slow
def test_skipped_cgroups_are_counted_with_those_below(tmp_path):
    files = many(10000) | v2({f"/z{n // 50}/a/b{n}": 1 for n in range(200)})
    metrics = run_metrics("--root", make_host(tmp_path, files))
    assert metrics.get("thpmon_cgroups_skipped", reason="limit") == 200 + 2 * 4


def test_unreadable_cgroups_are_counted_with_those_below(tmp_path):
    files = v2({"/a/b/c": 1, "/a/d": 1, "/e": 1}) | {f"{MOUNT}/a/memory.current": "garbage\n"}
    metrics = run_metrics("--root", make_host(tmp_path, files))
    assert metrics.get("thpmon_cgroups_skipped", reason="unreadable") == 4


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGHUP])
def test_a_capture_under_a_signal_is_whole_or_refused(tmp_path, number):
    host, saved = make_host(tmp_path / "host", many(3000)), tmp_path / "saved"
    with subprocess.Popen([THPMON, "capture", *live_flags(host), saved]) as capture:
        wait_for((saved / "proc/vmstat").exists)
        capture.send_signal(number)
    done = run("metrics", "--root", saved, status=None)
    if done.returncode:
        assert number == signal.SIGKILL and "is half a capture" in done.stderr
    else:
        assert "thpmon_cgroups_seen 3000\n" in done.stdout


def test_the_printed_command_can_be_pasted(tmp_path):
    said = run("capture", "--no-collector.cgroups", "it's a $b", cwd=tmp_path).stderr
    command = shlex.split(said.rpartition("to judge them: ")[2])
    assert command == ["thpmon", "report", "--root", "it's a $b"]


def test_a_file_size_limit_is_an_error_like_any_other(tmp_path):
    with open(tmp_path / "out", "w") as output:
        done = subprocess.run(
            [THPMON, "metrics"], stdout=output, stderr=subprocess.PIPE, text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)))
    assert done.returncode == 1 and "cannot write the output: File too large" in done.stderr


@pytest.mark.parametrize("command", [["bench"], ["compare", "touch", "ran"]])
def test_a_plot_that_cannot_be_written_is_refused_first(tmp_path, command):
    done = run(command[0], "--plot=no/such.svg", *command[1:], status=2, cwd=tmp_path)
    assert "no/such.svg" in done.stderr and not done.stdout and not list(tmp_path.iterdir())


def listening_on(*addresses):
    return [f"--web.listen-address={address}" for address in addresses]


@pytest.mark.parametrize("addresses, cause", [
    ([f"127.0.0.{n}:0" for n in range(1, 19)], "more than 16 addresses"),
    ([":9", "127.0.0.1:9"], "Address already in use")])
def test_the_check_refuses_addresses_that_serve_would(addresses, cause):
    done = run("serve", "--config.check", *listening_on(*addresses), status=2)
    assert cause in done.stderr and not done.stdout


@pytest.mark.parametrize("flag, cause", [
    ("--bench.cpus=8191", "names no CPU"),
    ("--web.listen-address=192.0.2.1:9", "Cannot assign requested address")])
def test_the_check_warns_of_what_only_this_host_lacks(flag, cause):
    done = run("serve", "--config.check", flag)
    assert cause in done.stderr and "will not work on this host" in done.stdout


def test_the_check_warns_of_a_port_that_needs_a_privilege():
    if os.geteuid() or Path("/proc/sys/net/ipv4/ip_unprivileged_port_start").read_text() == "0\n":
        pytest.skip("needs root, and privileged ports")
    done = subprocess.run(["setpriv", "--bounding-set=-net_bind_service", THPMON, "serve",
                           "--config.check", *listening_on("127.0.0.1:1")],
                          capture_output=True, text=True, check=True)
    assert "Permission denied" in done.stderr and "will not work on this host" in done.stdout


def test_the_check_passes_beside_the_running_daemon():
    with Daemon(*QUIET) as daemon:
        done = run("serve", "--config.check", *listening_on(f"127.0.0.1:{daemon.port}"))
    assert "are valid" in done.stdout and not done.stderr


def test_a_misspelt_section_is_blamed_on_its_own_line(tmp_path):
    (tmp_path / "c").write_text("# mine\n[benhc]\n\ninterval = 1m\n")
    said = run("serve", "--config", "c", cwd=tmp_path, status=2).stderr
    assert "c:2: unknown section [benhc]: use one of" in said and "[bench]" in said


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["--web.bearer-token-file", "--config"])
def test_a_pipe_that_nobody_writes_to(tmp_path, flag):
    os.mkfifo(tmp_path / "pipe")
    said = run("serve", *listening_on("127.0.0.1:0"), flag, tmp_path / "pipe", status=2).stderr
    assert "is a pipe or a device" in said


def test_a_token_can_come_through_a_pipe():
    reading, writing = os.pipe()
    os.write(writing, b"sesame\n")
    os.close(writing)
    with Daemon(*QUIET, f"--web.bearer-token-file=/dev/fd/{reading}", pass_fds=[reading]) as daemon:
        assert daemon.request("/metrics").status == 401
        assert daemon.get("/metrics", headers={"Authorization": "Bearer sesame"})
    os.close(reading)


@pytest.mark.parametrize("start, cause", [
    ("[", 'lacks "schema"'), ('{"schema":1,"results":[', "result 1"),
    ('{"schema":1,"results":[[', "limit of 1 MiB"), ('{"host":[', "limit of 1 MiB")])
def test_a_large_file_is_refused_in_little_memory(tmp_path, start, cause):
    (tmp_path / "large").write_text(start + "0," * 10 * MIB)
    with subprocess.Popen([THPMON, "diff", RESULTS, tmp_path / "large"], text=True,
                          stderr=subprocess.PIPE) as diff:
        assert cause in diff.stderr.read()
        peak = os.wait4(diff.pid, 0)[2].ru_maxrss * 1024
    assert peak < 400 * MIB  # a tree of it all takes twice that


def test_results_open_in_any_order_of_their_keys(tmp_path):
    (tmp_path / "sorted").write_text(json.dumps(json.loads(RESULTS.read_text()), sort_keys=True))
    assert (run_json("diff", RESULTS, tmp_path / "sorted")["results"]
            == run_json("diff", RESULTS, RESULTS)["results"] != [])
