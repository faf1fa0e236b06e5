"""The files of shared memory: each counts once, and no foreign filesystem is touched.

The host is made up, and claims huge shared pages. Its processes and files are real, and get their
slack from fallocate."""
import contextlib
import ctypes
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.fuse import LIBC, Fuse
from support.harness import MIB, run_json
from support.made_host import FILES, THP, live_flags, make_host
from support.services import SERVICE, Started

KEEP_SIZE = 1


def add_slack(fd):
    os.write(fd, b"x")
    assert LIBC.fallocate(fd, KEEP_SIZE, ctypes.c_long(0), ctypes.c_long(2 * MIB)) == 0
    return fd


def made_host(root, mode, pids):
    make_host(root, {"proc/meminfo": FILES["proc/meminfo"] + "ShmemHugePages: 40960 kB\n",
                     f"{THP}/shmem_enabled": f"never [{mode}]\n"})
    (root / "proc/self").symlink_to("/proc/self")
    for pid in pids:
        link_process(root / f"proc/{pid}")
    return live_flags(root)


def link_process(directory):
    directory.mkdir()
    for name in os.listdir(f"/proc/{directory.name}"):
        (directory / name).symlink_to(f"/proc/{directory.name}/{name}")


def wasted(report):
    return [found["summary"] for found in report["findings"] if found["id"] == "shmem_bloat"]


@contextlib.contextmanager
def holding(descriptors):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=descriptors) as holder:
        yield holder.pid


@pytest.mark.parametrize("files, opened, found",
                         [(1, 150, None), (12, 10, "12 memfd files take 24")])
def test_a_memfd_counts_once_however_often_and_wherever_it_is_open(tmp_path, files, opened, found):
    memfds = [add_slack(os.memfd_create("buffer")) for _ in range(files)]
    memfds += [os.dup(fd) for fd in memfds for _ in range(opened - 1)]
    with holding(memfds) as first, holding(memfds) as second:
        for fd in memfds:
            os.close(fd)
        report = run_json("report", "--window=0", *made_host(tmp_path, "always", [first, second]))
    assert [summary[:len(found)] for summary in wasted(report)] == [found] * bool(found)


def scan_beside_fuse(base):
    """A tmpfs with FUSE mounted in it, and another tmpfs beneath that. A service runs from the
    FUSE, and holds a file of it."""
    def mount_tmpfs(path):
        assert LIBC.mount(b"tmpfs", bytes(path), b"tmpfs", 0, None) == 0

    tmpfs, remote = base / "tmpfs", base / "tmpfs/remote"
    tmpfs.mkdir()
    mount_tmpfs(tmpfs)
    remote.mkdir()
    (tmpfs / "below").mkdir()
    for number in range(12):
        os.close(add_slack(os.open(tmpfs / f"below/{number}", os.O_CREAT | os.O_WRONLY)))
    os.link(tmpfs / "below/0", tmpfs / "second-name")
    with Fuse(remote, Path(SERVICE).read_bytes()) as fuse, open(remote / "held") as held:
        # The kernel asks once whether FUSE wants a flush. In a vfork, no thread could answer.
        os.close(os.dup(held.fileno()))
        mount_tmpfs(remote / "directory")
        with Started([remote / "program", "private=64"], pass_fds=[held.fileno()]) as started:
            flags = made_host(base / "host", "force", [started.pid])
            asked = len(fuse.askers)
            assert asked
            report = run_json("report", "--window=0", *flags)
            described = run_json("services", started.pid)
            assert not set(fuse.askers[asked:]) - {started.pid}
    assert [found for found in wasted(report) if f"12 files in the tmpfs {tmpfs} take 24" in found]
    assert described["services"][0]["reasons"]


@pytest.mark.skipif(not os.access("/dev/fuse", os.W_OK) or os.getuid(),
                    reason="needs root and FUSE")
def test_no_scan_touches_a_foreign_filesystem(tmp_path):
    subprocess.run(["unshare", "--mount", sys.executable, "-B", __file__, tmp_path], check=True,
                   env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}, timeout=300)


if __name__ == "__main__":
    scan_beside_fuse(Path(sys.argv[1]))
