"""What tests use inside a guest: settings, cgroups and workloads. Fixtures are in conftest.py."""
import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

from support.harness import BUILD, wait_for

IN_GUEST = Path("/etc/thpmon-guest").exists()
THP = Path("/sys/kernel/mm/transparent_hugepage")
VM = Path("/proc/sys/vm")
CGROUPS = Path("/sys/fs/cgroup")
WORKLOAD = BUILD / "tests" / "guest" / "workload"


def numbers(path):
    """A file of names and numbers, such as vmstat, meminfo or memory.stat. kB stay kB."""
    return {name: int(value) for name, value in
            re.findall(r"^(\S+?):?\s+(\d+)", Path(path).read_text(), re.M)}


def vmstat():
    return numbers("/proc/vmstat")


class Settings(contextlib.ExitStack):
    def write(self, path, value):
        assert IN_GUEST
        old = Path(path).read_text()
        chosen = re.search(r"\[(.+)\]", old)
        Path(path).write_text(str(value))
        self.callback(Path(path).write_text, chosen[1] if chosen else old)


class Cgroup(contextlib.AbstractContextManager):
    """`prefix` goes before a command to run it here, as in Daemon(prefix=group.prefix)."""

    def __init__(self, name, limits=None):
        assert IN_GUEST
        self.name = "/" + name.strip("/")
        self.path = CGROUPS / name.strip("/")
        self.path.mkdir(parents=True)
        for parent in reversed(self.path.relative_to(CGROUPS).parents):
            (CGROUPS / parent / "cgroup.subtree_control").write_text("+memory +cpuset")
        for file, value in (limits or {}).items():
            (self.path / file).write_text(str(value))
        self.prefix = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', self.path / "cgroup.procs"]

    def enter(self):
        """Moves the caller here, as in run(..., preexec_fn=group.enter)."""
        (self.path / "cgroup.procs").write_text("0")

    def pids(self):
        return [int(pid) for pid in (self.path / "cgroup.procs").read_text().split()]

    def _remove(self):
        with contextlib.suppress(OSError):
            for pid in self.pids():
                os.kill(pid, signal.SIGKILL)
            self.path.rmdir()
        return not self.path.exists()

    def __exit__(self, *_):
        wait_for(self._remove)


def under_a_daemon(prefix=""):
    """A launcher that gives a workload a parent with the daemon's name."""
    return f"""exec {prefix} sh -c 'printf thpmon >/proc/$$/comm; "$@"; exit' sh COMMAND"""


class Workload(contextlib.AbstractContextManager):
    """A recipe of workload.c, ready when this returns. `name` becomes its comm.
    `launcher` is a shell command that starts it, with the word COMMAND in its place."""

    def __init__(self, recipe, *arguments, cgroup=None, name=None, cpu=None, launcher=None):
        def prepare():
            if cgroup:
                cgroup.enter()
            if cpu is not None:
                os.sched_setaffinity(0, {cpu})

        shell = ["sh", "-c", launcher.replace("COMMAND", '"$@"'), "sh"] if launcher else []
        self.process = subprocess.Popen(
            [*shell, WORKLOAD, recipe, *map(str, arguments)],
            preexec_fn=prepare, start_new_session=True,
            env={**os.environ, "WORKLOAD_NAME": name or recipe},
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.pid = self.process.pid
        self._wait()

    def _wait(self):
        assert self.process.stdout.readline() == b"ready\n", self.process.wait()

    def again(self):
        """Repeats the recipe in the same process, and waits for it."""
        self.process.stdin.write(b"\n")
        self._wait()

    def keep_going(self):
        """Repeats the recipe in the background, for longer than any test."""
        self.process.stdin.write(b"\n" * 10000)

    def stop(self):
        if self.process.returncode is None:
            with self.process:
                os.killpg(self.pid, signal.SIGKILL)

    def __exit__(self, *_):
        self.stop()
