"""What a program inherits from `thpmon compare`, and that nothing outlives it."""
import json
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.harness import THPMON, run, run_json, wait_for
from support.tracing import as_nobody, public_copy

ONCE = ("--backing", "base", "--runs", "1")
# A daemon in a session of its own, with a child. It has written both ids when this line ends.
DAEMON = "(setsid sh -c '{} sleep 900 & echo $! $$ >>pids; echo; wait' &) | read -r _"


def survivors(directory):
    pids = (directory / "pids").read_text().split()
    assert pids
    return [pid for pid in pids if Path("/proc", pid).exists()]


def status_lines(done):
    return dict(re.findall(r"^(\w+):\s+(.*)", done.stderr, re.M))


def test_daemons_end_with_each_run(tmp_path):
    script = f"for pid in $(cat pids); do kill -0 $pid && exit 1; done; {DAEMON.format('')}"
    run("compare", *ONCE, "sh", "-c", script, cwd=tmp_path)
    assert not survivors(tmp_path)


def test_a_server_from_prepare_lasts_for_the_run(tmp_path):
    run("compare", *ONCE, "--prepare", DAEMON.format(""), "sh", "-c", "kill -0 $(tail -1 pids)",
        cwd=tmp_path)
    assert not survivors(tmp_path)


@pytest.mark.slow
def test_a_timeout_ends_even_what_ignores_sigterm(tmp_path):
    script = DAEMON.format('trap "" TERM;') + "; trap '' TERM; echo $$ >>pids; sleep 900"
    done = run("compare", *ONCE, "--timeout", "2s", "sh", "-c", script, cwd=tmp_path, status=1)
    assert "timed out" in done.stderr and not survivors(tmp_path)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_leaves_nothing_behind(tmp_path, number):
    script = (f"echo >>runs; [ $(wc -l <runs) -lt 30 ] && exit; {DAEMON.format('')}; "
              "trap 'touch tidied; exit' TERM; echo $$ >>pids; sleep 900 & touch stuck; wait")
    with subprocess.Popen([THPMON, "compare", "--json", "--backing", "base,base", "--runs", "99",
                           "sh", "-c", script], cwd=tmp_path, start_new_session=True, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            wait_for((tmp_path / "stuck").exists)
        finally:
            os.killpg(process.pid, number)
        output, errors = process.communicate(timeout=120)
    assert not survivors(tmp_path) and (tmp_path / "tidied").exists()
    if number in (signal.SIGINT, signal.SIGTERM):
        _, twin = json.loads(output)["results"]
        assert process.returncode == 1 and "interrupted" in errors
        assert twin["status"] == "ok" and twin["pairs"] >= 9 and "lower" in twin["speedup"]


def test_children_that_thpmon_inherited_are_left_alone(tmp_path):
    subprocess.run(["sh", "-c", 'sleep 900 & echo $! >pids; exec "$@"', "sh", THPMON, "compare",
                    *ONCE, "true"], cwd=tmp_path, check=True, stdout=subprocess.DEVNULL)
    [pid] = survivors(tmp_path)
    state = Path("/proc", pid, "stat").read_text().split()[2]
    os.kill(int(pid), signal.SIGKILL)
    assert state != "Z"


def test_signals_and_descriptors_are_as_from_a_shell():
    def spoil():
        for number in (signal.SIGPIPE, signal.SIGCHLD, signal.SIGQUIT):
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    status = status_lines(run("compare", *ONCE, "--verbose", "cat", "/proc/self/status",
                              preexec_fn=spoil))
    assert int(status["SigBlk"], 16) == int(status["SigIgn"], 16) & 0x7fffffff == 0
    done = run("compare", *ONCE, "--verbose", "ls", "/proc/self/fd")
    assert set(done.stderr.split()) == {"0", "1", "2", "3"}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can hand out capabilities")
def test_capabilities_are_not_passed_on():
    with tempfile.TemporaryDirectory() as directory:
        user = as_nobody("net_bind_service")
        show = ["cat", "/proc/self/status"]
        assert re.search(r"CapAmb:\s0+400", subprocess.check_output([*user, *show], text=True))
        status = status_lines(subprocess.run(
            [*user, public_copy(directory), "compare", *ONCE, "--verbose", *show],
            capture_output=True, text=True, cwd=directory, check=True))
    assert {int(status[f"Cap{kind}"], 16) for kind in ("Inh", "Prm", "Eff", "Amb")} == {0}
    assert (status["NoNewPrivs"], status["THP_enabled"]) == ("1", "0")


def test_prepare_is_not_counted():
    [base] = run_json("compare", *ONCE, "--prepare", "dd if=/dev/zero of=/dev/null bs=200M count=1",
                      "true")["results"]
    assert base["max_rss_bytes"] < 100e6 and base["counters"]["page_faults"] < 10000
