"""The daemon's scans, and the launcher that forks them."""
import contextlib
import http.client
import os
import resource
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.harness import LAUNCHER, MIB, Daemon, status_of, wait_for
from support.made_cgroups import many, v2
from support.made_host import FILES, live_flags, make_host, write
from support.services import service
from support.tracing import as_nobody, capabilities, public_copy, reload

QUIET = "--bench.interval=0", "--no-trace"
READ, PTRACE, SYSLOG, PERFMON = 1 << 2, 1 << 19, 1 << 34, 1 << 38
needs_root = pytest.mark.skipif(os.getuid() != 0, reason="needs root's capabilities")


def launcher_of(daemon):
    [pid] = [pid for pid, name in daemon.children().items() if name == LAUNCHER]
    return pid


def success(daemon, collector):
    return daemon.metrics().get("thpmon_collector_success", collector=collector)


def troubled(count):
    return {"proc/vmstat": f"{FILES['proc/vmstat']}oom_kill {count}\ncompact_fail {100 * count}\n"}


def test_scans_follow_the_cgroups_across_a_reload_and_leak_nothing(tmp_path):
    def size():
        return daemon.metrics().get("thpmon_cgroup_anon_bytes", cgroup="/db")

    def descriptors():
        return len(os.listdir(f"/proc/{daemon.pid}/fd"))

    host = make_host(tmp_path, v2({"/db": 1}))
    with Daemon(*QUIET, "--cgroup.interval=0.1s", *live_flags(host)) as daemon:
        assert wait_for(size) == MIB
        before = descriptors()
        for mib in range(2, 10):
            daemon.reload()
            write(host, v2({"/db": mib}))
            wait_for(lambda: size() == mib * MIB)
        wait_for(lambda: descriptors() <= before)
        wait_for(lambda: len(os.listdir(f"/proc/{launcher_of(daemon)}/fd")) == 3)
        wait_for(lambda: list(daemon.children().values()) == [LAUNCHER])
        assert "failed" not in daemon.log


@needs_root
@pytest.mark.parametrize("flags, kept", [
    (["--no-collector.services"], 0),
    (["--no-collector.cgroups", "--process.largest=1"], PTRACE)])
def test_a_scan_keeps_only_the_capabilities_of_its_row(tmp_path, flags, kept):
    """The scan is caught at its work, on a host large enough for that."""
    def catch_a_scan():
        for pid in (pid for pid, name in daemon.children().items() if name == "thpmon-scan"):
            with contextlib.suppress(OSError):
                if (status := status_of(pid))["State"][0] != "Z":
                    return status["CapPrm"]

    make_host(tmp_path, {**many(300), **{f"proc/{pid}/comm": "a\n" for pid in range(9, 2000)}})
    with Daemon(*QUIET, "--cgroup.interval=0.1s", "--no-collector.shmem_files", *flags,
                *live_flags(tmp_path)) as daemon:
        assert int(wait_for(catch_a_scan), 16) == kept & capabilities()
        assert capabilities(launcher_of(daemon)) == (READ | PTRACE | SYSLOG) & capabilities()
        assert capabilities(daemon.pid) == 0


@needs_root
def test_the_units_own_capabilities_give_reasons_where_the_kernel_allows():
    prefix = as_nobody("bpf", "perfmon")
    if subprocess.run([*prefix, "head", "-c1", f"/proc/{os.getpid()}/smaps"],
                      capture_output=True).returncode:
        pytest.skip("CAP_PERFMON does not open smaps on this kernel")
    with tempfile.TemporaryDirectory() as directory, service("malloc=300") as started, \
            Daemon("--bench.interval=0", prefix=prefix, binary=public_copy(directory)) as daemon:
        daemon.wait_for_collector("services")
        [found] = [each for each in daemon.json("/api/v1/services")["services"]
                   if started.pid in each["pids"]]
        assert found["reasons"] and not capabilities(daemon.pid) & PERFMON


@needs_root
def test_a_collector_that_a_reload_turns_on_has_its_capabilities():
    def served():
        answer = daemon.request("/api/v1/services")
        return answer.status == 200 and [found for found in daemon.json("/api/v1/services")[
            "services"] if found["pids"] == [started.pid]]

    with tempfile.TemporaryDirectory() as directory, \
            service("name=reloaded", "private=128", "every=1") as started:
        binary, config = public_copy(directory), Path(directory, "conf")
        config.write_text("[collector]\nservices = false\nshmem_files = false\nblockers = false\n")
        with Daemon(*QUIET, "--services.largest=100", "--config", config, binary=binary,
                    prefix=as_nobody("sys_ptrace", "dac_read_search")) as daemon:
            reload(daemon, config, "")
            [found] = wait_for(served)
    assert found["reasons"] and "missing" not in found


def test_the_daemon_fails_when_its_launcher_dies():
    with Daemon(*QUIET) as daemon:
        os.kill(launcher_of(daemon), signal.SIGKILL)
        assert daemon.process.wait(60) == 1  # Restart=on-failure acts on it
        assert "the launcher of scans has died" in daemon.log


@pytest.mark.slow
def test_a_stopped_launcher_fails_the_scans_and_never_holds_the_loop(tmp_path):
    host = make_host(tmp_path, v2({"/db": 1}))
    with Daemon(*QUIET, "--cgroup.interval=0.1s", *live_flags(host)) as daemon:
        launcher, waits = launcher_of(daemon), set()
        wait_for(lambda: success(daemon, "cgroups") and success(daemon, "services"))
        os.kill(launcher, signal.SIGSTOP)
        wait_for(lambda: waits.add(Path(f"/proc/{daemon.pid}/wchan").read_text())
                 or "the launcher does not answer" in daemon.log)
        assert not [wait for wait in waits if "unix" in wait or "packet" in wait]
        assert (success(daemon, "cgroups"), success(daemon, "services")) == (0, 0)
        assert not daemon.metrics().find("thpmon_cgroup_info")
        os.kill(launcher, signal.SIGCONT)
        wait_for(lambda: success(daemon, "cgroups") and success(daemon, "services"))
        assert launcher_of(daemon) == launcher


def test_scans_outlast_a_shortage_of_descriptors(tmp_path):
    def scans_work():
        link.request("GET", "/metrics")
        return b'thpmon_collector_success{collector="cgroups"} 1' in link.getresponse().read()

    host = make_host(tmp_path, v2({"/db": 1}))
    with (Daemon(*QUIET, "--cgroup.interval=0.1s", *live_flags(host)) as daemon,
          contextlib.closing(http.client.HTTPConnection("127.0.0.1", daemon.port)) as link):
        wait_for(scans_work)
        limits = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        wait_for(lambda: not scans_work())
        resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, limits)
        wait_for(scans_work)


def test_a_request_larger_than_a_socket_holds_arrives_whole(tmp_path):
    patterns = [f"--cgroup.include={'x' * 800}{number}" for number in range(600)]
    make_host(tmp_path, v2({"/large": 100, "/small": 1}))
    with Daemon("--root", tmp_path, "--cgroup.largest=1", *patterns,
                "--cgroup.include=small") as daemon:
        assert daemon.wait_for_collector("cgroups").find("thpmon_cgroup_info", cgroup="/small")


def test_blockers_fail_when_their_file_cannot_be_read(tmp_path):
    with Daemon(*QUIET, "--findings.interval=0.1s", "--cgroup.interval=0.1s",
                *live_flags(make_host(tmp_path, troubled(0)))) as daemon:
        daemon.wait_for_collector("shmem_files")
        assert (success(daemon, "blockers"), success(daemon, "oom_log")) == (None, None)
        write(tmp_path, troubled(1))
        assert "blockers" not in daemon.wait_for_collector("blockers").working_collectors()
        assert "proc/kpageflags: No such file" in daemon.log

        write(tmp_path, {**troubled(2), "proc/kpageflags": "",
                         "proc/zoneinfo": "Node 0, zone Normal\n spanned 4096\n start_pfn: 0\n"})
        wait_for(lambda: "no block of pages could be read" in daemon.log)
        assert success(daemon, "blockers") == 0


@needs_root
@pytest.mark.parametrize("granted", [[], ["syslog"]])
def test_the_oom_log_succeeds_only_if_it_is_read(granted):
    if Path("/proc/sys/kernel/dmesg_restrict").read_text() == "0\n" and not granted:
        pytest.skip("everyone may read this kernel's log")
    with tempfile.TemporaryDirectory() as directory:
        host = make_host(Path(directory), troubled(0))
        with Daemon(*QUIET, "--findings.interval=0.1s", *live_flags(host),
                    binary=public_copy(directory), prefix=as_nobody(*granted)) as daemon:
            write(host, troubled(1))
            daemon.wait_for_collector("oom_log")
            assert success(daemon, "oom_log") == bool(granted)
