"""thpmon top and huge pages by process: on a made-up host, on this one, and on a terminal."""
import json
import os
import signal
import subprocess
import tempfile
import termios

import pytest

from guest.inside import Workload, numbers
from support.harness import LAUNCHER, MIB, Daemon, run, run_json, wait_for
from support.made_cgroups import process, v2
from support.made_host import live_flags, make_host, write
from support.top_terminal import ENTER, Terminal
from support.tracing import (CAP_SYS_ADMIN, CAP_SYS_PTRACE, ODD_NAMES, as_nobody, capabilities,
                             public_copy)

as_root = pytest.mark.skipif(not capabilities() & CAP_SYS_ADMIN, reason="needs root")


@pytest.fixture
def host(tmp_path):
    """The flags that show top a made-up host."""
    make_host(tmp_path, {**v2({"/system.slice/db.service": 128}), **process(7, "plain", 0),
                         **process(8, "heap", 16), **process(9, "postgres", 2, 64)})
    return "--no-trace", *live_flags(tmp_path)


def test_json_lists_the_holders_by_size(host):
    document = run_json("top", *host)
    assert [row["pid"] for row in document["holders"]] == [9, 8]
    assert document["holders"][0] == {
        "pid": 9, "comm": "postgres", "cgroup": "/system.slice/db.service",
        "resident_bytes": 100 * MIB, "thp_anon_bytes": 2 * MIB, "thp_shmem_bytes": 0,
        "thp_file_bytes": 0, "hugetlb_bytes": 64 * MIB, "huge_bytes": 66 * MIB}
    assert document["cgroups"] == [{
        "cgroup": "/system.slice/db.service", "unit": "db.service", "usage_bytes": 128 * MIB,
        "anon_bytes": 128 * MIB, "thp_anon_bytes": 64 * MIB, "huge_bytes": 64 * MIB}]
    assert "tasks" not in document and document["not_traced"] == "--no-trace"


def test_cgroups_are_all_listed_when_their_huge_pages_rank_them_otherwise(tmp_path):
    sizes = {"/a": (300, 120), "/b": (200, 10), "/c": (100, 60), "/d": (90, 30), "/e": (80, 30)}
    files = v2({path: anon for path, (anon, _) in sizes.items()})
    for path, (anon, huge) in sizes.items():
        files[f"sys/fs/cgroup{path}/memory.stat"] = f"anon {anon * MIB}\nanon_thp {huge * MIB}\n"
    flags = "--no-trace", *live_flags(make_host(tmp_path, files))
    wanted = ["/a", "/c", "/d", "/e", "/b"]
    assert [row["cgroup"] for row in run_json("top", *flags)["cgroups"]] == wanted
    assert [word for word in run("top", "--once", *flags).stdout.split() if word in sizes] == wanted


def test_once_prints_plain_tables(host):
    assert run("top", "--once", *host).stdout == """\
thpmon top
Stalls are not traced: --no-trace

Huge pages by process
  PID  PROCESS   RESIDENT  ANON THP  HUGETLB  CGROUP
    9  postgres   100 MiB     2 MiB   64 MiB  /system.slice/db.service
    8  heap       100 MiB    16 MiB           /system.slice/db.service

Huge pages by cgroup
    USAGE     ANON  IN THP  ANON THP  CGROUP
  128 MiB  128 MiB     50%    64 MiB  /system.slice/db.service
"""


def test_odd_names_break_no_output(host, tmp_path):
    for pid, name in enumerate(ODD_NAMES, 100):
        write(tmp_path, process(pid, os.fsdecode(name[:15]), 4))
    text = run("top", *host).stdout
    assert text.replace("\n", "").isprintable()
    assert all(shown in text for shown in ODD_NAMES.values())
    assert {row["comm"] for row in run_json("top", *host)["holders"]} > set(ODD_NAMES.values())


def test_the_live_view_follows_the_host_and_the_window(host, tmp_path):
    with Terminal("--interval=100ms", *host) as terminal:
        wait_for(lambda: "postgres" in terminal.screen())
        write(tmp_path, process(10, "newcomer", 80))
        wait_for(lambda: "newcomer" in terminal.screen())
        terminal.resize(10, 60)
        wait_for(lambda: "(1 of 3)" in (screen := terminal.screen())
                 and max(map(len, screen.split("\n"))) <= 60)


@pytest.mark.parametrize("key", [b"q", b"\x03", None], ids=["q", "ctrl-c", "sigterm"])
def test_the_terminal_is_left_as_it_was(host, key):
    with Terminal("--interval=200ms", *host) as terminal:
        wait_for(lambda: "postgres" in terminal.screen())
        assert termios.tcgetattr(terminal.slave) != terminal.usual
        os.write(terminal.master, b"\x1a")
        wait_for(lambda: terminal.is_restored() and os.waitid(
            os.P_PID, terminal.process.pid, os.WSTOPPED | os.WNOHANG))
        terminal.process.send_signal(signal.SIGCONT)
        wait_for(lambda: terminal.read().count(ENTER) == 2)
        if key:
            os.write(terminal.master, key)
        else:
            terminal.process.terminate()
        wait_for(lambda: terminal.is_restored() and terminal.process.poll() is not None)
        assert terminal.process.returncode == 0


@pytest.fixture(scope="module")
def holder():
    """A process of ours with THPs, and how many bytes of them."""
    with Workload("dense", 32, name="holder") as running:
        huge = numbers(f"/proc/{running.pid}/smaps_rollup")["AnonHugePages"] * 1024
        if not huge:
            pytest.skip("this host gives no THPs")
        yield running.pid, huge


def test_a_real_holder_is_found(holder):
    document = run_json("top", "--interval=100ms")
    assert holder in [(row["pid"], row.get("thp_anon_bytes")) for row in document["holders"]]
    assert "not_traced" in document or document["window"]["seconds"] >= 0.1
    assert ("tasks" in document) == ("events" in document) != ("not_traced" in document)


@as_root
def test_without_privilege_it_says_what_it_cannot_see(holder):
    with tempfile.TemporaryDirectory() as directory:
        document = json.loads(subprocess.check_output(
            [*as_nobody(), public_copy(directory), "top", "--json"]))
    assert document["not_traced"] and document["unreadable_processes"] > 0
    assert holder[0] not in [row["pid"] for row in document["holders"]]


@as_root
@pytest.mark.parametrize("prefix", [(), as_nobody("sys_ptrace")], ids=["root", "nobody"])
def test_the_daemon_reads_processes_only_on_request(holder, prefix):
    flags = "--bench.interval=0", "--no-trace"
    with tempfile.TemporaryDirectory() as directory:
        options = {"prefix": prefix, "binary": public_copy(directory)}
        with Daemon(*flags, **options) as daemon:
            daemon.wait_for_collector("services")  # whose scan would come after theirs
            assert "thpmon_holder" not in daemon.get("/metrics")
            assert capabilities(daemon.pid) == 0
        with Daemon(*flags, "--process.largest=1000", **options) as daemon:
            daemon.wait_for_collector("processes")
            assert daemon.metrics().get("thpmon_holder_huge_bytes", pid=holder[0], comm="holder",
                                        kind="anon") == holder[1]
            assert capabilities(daemon.pid) == 0
            assert all(capabilities(pid) & CAP_SYS_PTRACE
                       for pid, name in daemon.children().items() if name == LAUNCHER)
