"""The shipped units under a real systemd as PID 1. Each test goes on where the last one ended."""
import ctypes
import json
import os
import re
import shutil
import signal
import socket
import ssl
import stat
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from guest.inside import CGROUPS, THP, VM, numbers
from guest.rig import Guest
from support.certificates import make_certificates
from support.harness import BUILD, MIB, SOURCE, THPMON, Metrics, status_of, wait_for

pytestmark = pytest.mark.guests(Guest("6.12", nodes=2, memory=3072, systemd=True))

UNITS = Path("/etc/systemd/system")
CONF = Path("/etc/thpmon/thpmon.conf")
ADDRESS = "127.0.0.1:10513"
NO_ROUNDS = "[bench]\ninterval = 0\n"
# The emulator needs more time for a round than a real CPU does.
ROUNDS = "[bench]\ninterval = 1s\nbudget = 5m\ndeadline = 10m\nstall-budget = 1m\n"
HALF_BUSY = """import time
while not time.sleep(0.02):
    end = time.monotonic() + 0.02
    while time.monotonic() < end:
        pass
"""
CAP_BPF = 39
SYS_PIDFD_GETFD = 438


def output(*command, check=True):
    done = subprocess.run(command, capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stderr + journal()
    return done.stdout.strip()


def systemctl(*arguments):
    return output("systemctl", *arguments)


def show(name):
    return systemctl("show", "--value", "--property", name, "thpmon")


def journal():
    return output("journalctl", "--output=cat", "--unit=thpmon", check=False)


def get(path, scheme="http", context=None, **headers):
    request = urllib.request.Request(f"{scheme}://{ADDRESS}{path}", headers=headers)
    with urllib.request.urlopen(request, timeout=120, context=context) as response:
        return response.read().decode()


def status(*arguments, **headers):
    """Of a request for the report, or None if there is no reply."""
    try:
        get("/api/v1/report", *arguments, **headers)
        return 200
    except urllib.error.HTTPError as error:
        return error.code
    except OSError:
        return None


def metrics():
    return Metrics(get("/metrics"))


def configure(text):
    CONF.write_text(text)
    systemctl("reload", "thpmon")


def wait_for_restart(old_pid):
    wait_for(lambda: show("MainPID") not in (old_pid, "0") and show("SubState") == "running")
    assert metrics().get("thpmon_build_info") == 1


@pytest.fixture(scope="module", autouse=True)
def installed():
    """As `make install` leaves them, but for the paths and a less patient watchdog."""
    unit = (BUILD / "etc/thpmon.service").read_text()
    unit = re.sub(r"=/\S+/thpmon serve --config \S+", f"=/opt/thpmon serve --config {CONF}", unit)
    unit, watchdogs = re.subn(r"WatchdogSec=\w+", "WatchdogSec=12s", unit)
    assert watchdogs == 1
    unit = re.sub(r"=/\S+/thpmon reload", "=/opt/thpmon reload", unit)
    for directory in (Path("/opt"), CONF.parent):
        directory.mkdir(exist_ok=True)
    shutil.copy(THPMON, "/opt")
    shutil.copy(SOURCE / "etc/thpmon.socket", UNITS)
    (UNITS / "thpmon.service").write_text(unit)
    CONF.write_text(NO_ROUNDS)
    systemctl("daemon-reload")
    systemctl("start", "thpmon")


def test_it_answers_once_started_as_a_dynamic_user_with_one_capability():
    assert metrics().get("thpmon_collector_success", collector="kthreads") == 1
    assert all(value for _, value in metrics().find("thpmon_collector_success"))
    text = Path("/proc", show("MainPID"), "status").read_text()
    fields = dict(re.findall(r"(\w+):[ \t]+(\S+)", text))
    assert 61184 <= int(fields["Uid"]) <= 65519
    assert (int(fields["CapPrm"], 16), fields["Seccomp"]) == (1 << CAP_BPF, "2")
    assert show("CPUQuotaPerSecUSec") == "infinity"


def test_exposure():
    print(output("systemd-analyze", "security", "--threshold=20", "thpmon").splitlines()[-1])


def test_tracing_and_cgroups_work_in_the_sandbox():
    assert {value for _, value in metrics().find("thpmon_trace_attached")} == {1}
    (VM / "compact_memory").write_text("1")
    assert metrics().get("thpmon_compaction_duration_seconds_count", origin="manual") > 0
    wait_for(lambda: metrics().get("thpmon_cgroup_info", unit="test.service"))


def test_a_reload_starts_rounds_that_move_pages_between_nodes():
    def measured():
        return {result["benchmark"] for result in json.loads(get("/api/v1/benchmarks"))["results"]
                if result["status"] == "ok" and result["backing"] == "thp"}

    pid = show("MainPID")
    configure(ROUNDS + "experiments = migrate\n[storage]\nretention = 7d\n")
    wait_for(lambda: measured() == {"migrate"}, 600)
    assert "a restart is needed to change: storage.retention" in journal()
    assert show("MainPID") == pid


def test_a_round_rests_beside_a_service_in_another_cpu_cgroup():
    def results():
        return json.loads(get("/api/v1/benchmarks"))["results"]

    output("systemd-run", "--unit=neighbour", "-pCPUWeight=100", "-pCPUAffinity=1",
           sys.executable, "-c", HALF_BUSY)
    configure("[log]\nlevel = debug\n[bench]\ninterval = 1s\nbudget = 1m\ndeadline = 2m\n"
              "stall-budget = 1m\ncpus = 1\nexperiments = chase\n")
    wait_for(lambda: {result["benchmark"] for result in results()} == {"chase"}, 600)
    assert results()[0]["cpu_busy_ratio"] > 0.25
    assert (CGROUPS / "system.slice/thpmon.service/cpu.weight").exists()
    assert "shared, so it rests between steps" in journal()
    systemctl("stop", "neighbour")


def test_a_round_that_runs_out_of_memory_dies_alone():
    group, pid = CGROUPS / "system.slice/thpmon.service", show("MainPID")
    configure(ROUNDS + "experiments = memcpy\n")
    wait_for(lambda: "bench.experiments" in journal().rpartition("changed:")[2])
    killed = metrics().get("thpmon_bench_skips_total", reason="killed")

    def squeeze():
        """Lowers the limit to just above a round that is filling its buffers, until it has ended.
        For a limit below the usage, the kernel can pick a second victim while the first exits."""
        rounds = [int(pid) for pid in (group / "cgroup.procs").read_text().split()
                  if output("cat", f"/proc/{pid}/comm", check=False) == "thpmon-round"]
        if rounds and 16 * MIB < numbers(group / "memory.stat")["anon"] < 128 * MIB:
            os.kill(rounds[0], signal.SIGSTOP)
            wait_for(lambda: status_of(rounds[0])["State"].startswith("T"))
            (group / "memory.max").write_text(str(int((group / "memory.current").read_text())
                                                  + 8 * MIB))
            os.kill(rounds[0], signal.SIGCONT)
            wait_for(lambda: not Path(f"/proc/{rounds[0]}").exists(), 600)
            (group / "memory.max").write_text(show("MemoryMax"))
        return re.search(r"^oom_kill [1-9]", (group / "memory.events").read_text(), re.M)

    wait_for(squeeze, 600)
    wait_for(lambda: metrics().get("thpmon_bench_skips_total", reason="killed") > killed)
    wait_for(lambda: "OOM killer" in journal())
    configure(NO_ROUNDS)
    assert (show("MainPID"), show("SubState")) == (pid, "running")


def test_a_bad_file_fails_the_reload_and_not_the_service():
    CONF.write_text("[bench]\ninterval = soon\n")
    assert subprocess.run(["systemctl", "reload", "thpmon"]).returncode != 0
    wait_for(lambda: "thpmon.conf:2" in journal())
    assert metrics().get("thpmon_build_info") == 1
    assert metrics().get("thpmon_config_last_reload_successful") == 0
    configure(NO_ROUNDS)
    assert metrics().get("thpmon_config_last_reload_successful") == 1


def test_a_secret_that_cannot_be_read_fails_the_reload_and_locks_the_port():
    CONF.write_text(NO_ROUNDS + "[web]\nbearer-token-file = /etc/thpmon/missing\n")
    assert subprocess.run(["systemctl", "reload", "thpmon"]).returncode != 0
    assert (status(), metrics().get("thpmon_config_last_reload_successful")) == (503, 0)
    configure(NO_ROUNDS)
    assert status() == 200


def test_it_comes_back_after_sigkill():
    pid = show("MainPID")
    os.kill(int(pid), signal.SIGKILL)
    wait_for_restart(pid)


def test_its_history_is_private_and_survives_a_step_of_the_clock():
    def minutes():
        return json.loads(output("/opt/thpmon", "history", "--json"))["minutes"]

    old_mode = (THP / "defrag").read_text().partition("[")[2].partition("]")[0]
    (THP / "defrag").write_text("never")
    wait_for(lambda: "never" in output("journalctl", "--output=cat", "THPMON_EVENT=policy_change",
                                       "THPMON_SETTING=defrag", check=False))
    (THP / "defrag").write_text(old_mode)
    output("date", "--set=-2 hours")
    wait_for(lambda: metrics().get("thpmon_storage_events_total", event="clock_step"))
    output("date", "--set=+2 hours")
    systemctl("restart", "thpmon")
    assert any(minute.get("clock_step_seconds") for minute in minutes())
    assert any(minute["policy_changes"] for minute in minutes())
    assert Path("/var/lib/thpmon").stat().st_mode & 0o077 == 0


def test_the_watchdog_is_fed_and_replaces_a_daemon_that_hangs():
    fed, pid = show("WatchdogTimestampMonotonic"), show("MainPID")
    wait_for(lambda: metrics() and show("WatchdogTimestampMonotonic") != fed)
    assert "Watchdog timeout" not in journal()
    os.kill(int(pid), signal.SIGSTOP)
    wait_for_restart(pid)
    assert "Watchdog timeout" in journal()


def test_the_watchdog_replaces_a_daemon_whose_loop_runs_but_which_is_deaf():
    pid, timeouts = show("MainPID"), journal().count("Watchdog timeout")
    process = os.pidfd_open(int(pid))
    for number in os.listdir(f"/proc/{pid}/fd"):
        fd = ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, process, int(number), 0)
        if fd >= 0 and stat.S_ISSOCK(os.fstat(fd).st_mode):
            with socket.socket(fileno=fd) as copy:
                if copy.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                    copy.shutdown(socket.SHUT_RDWR)
        elif fd >= 0:
            os.close(fd)
    wait_for_restart(pid)
    assert "a listening socket accepts no clients" in journal()
    assert journal().count("Watchdog timeout") == timeouts + 1


def test_the_socket_starts_it():
    systemctl("stop", "thpmon")
    assert show("Result") == "success"
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", 10513))
    systemctl("start", "thpmon.socket")
    assert show("SubState") == "dead"
    assert metrics().get("thpmon_build_info") == 1
    systemctl("stop", "thpmon.socket", "thpmon.service")


def test_the_manuals_steps_move_a_running_service_to_the_socket():
    manual = (SOURCE / "docs/install.md").read_text()
    systemctl("start", "thpmon")
    output("sh", "-ec", re.search(r"## Socket activation.*?```sh\n(.*?)```", manual, re.S)[1])
    assert metrics().get("thpmon_build_info") == 1
    wait_for(lambda: re.search(r"listening on http://(\[::]|0.0.0.0):10513", journal()))
    systemctl("stop", "thpmon.socket", "thpmon.service")
    (UNITS / "sockets.target.wants/thpmon.socket").unlink()
    systemctl("daemon-reload")


def test_a_secret_that_is_missing_stops_it_for_good():
    CONF.write_text(NO_ROUNDS + "[web]\nbearer-token-file = thpmon.token\n"
                    "tls-cert-file = thpmon.crt\ntls-key-file = thpmon.key\n")
    assert subprocess.run(["systemctl", "start", "thpmon"]).returncode != 0
    assert (show("SubState"), show("ExecMainStatus")) == ("failed", "2")


def test_a_reload_applies_credentials_that_stay_roots(tmp_path):
    def reload_shuts_out(*arguments, **headers):
        """From the moment that the reload returns, and until the new daemon is up."""
        def is_shut_out():
            assert status(*arguments, **headers) != 200
            return show("MainPID") not in (pid, "0") and show("SubState") == "running"

        pid = show("MainPID")
        assert status(*arguments, **headers) == 200
        systemctl("reload", "thpmon")
        wait_for(is_shut_out)
        assert is_shut_out()

    store = Path("/etc/credstore")
    CONF.write_text(NO_ROUNDS)
    systemctl("stop", "thpmon")
    output("systemctl", "reset-failed", "thpmon", check=False)
    systemctl("start", "thpmon")

    store.mkdir(mode=0o700, exist_ok=True)
    (store / "thpmon.token").write_text("sesame\n")
    CONF.write_text(NO_ROUNDS + "[web]\nbearer-token-file = thpmon.token\n")
    reload_shuts_out()
    assert status() == 401

    (store / "thpmon.token").write_text("renewed\n")
    reload_shuts_out(Authorization="Bearer sesame")

    make_certificates(tmp_path)
    for kind in ("crt", "key"):
        shutil.copy(tmp_path / f"server.{kind}", store / f"thpmon.{kind}")
    CONF.write_text(CONF.read_text() + "tls-cert-file = thpmon.crt\ntls-key-file = thpmon.key\n")
    reload_shuts_out(Authorization="Bearer renewed")
    tls = "https", ssl.create_default_context(cafile=tmp_path / "ca.crt")
    assert (status(*tls), status(*tls, Authorization="Bearer renewed")) == (401, 200)
    assert "status=75" not in journal()  # systemd saw no failure

    (store / "thpmon.token").unlink()
    systemctl("reload", "thpmon")
    assert status(*tls, Authorization="Bearer renewed") is None
    wait_for(lambda: (show("SubState"), show("ExecMainStatus")) == ("failed", "2"))
