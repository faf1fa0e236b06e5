"""What the tests of tracing share, on the host and in guests."""
import itertools
import os
import shutil
import subprocess
from pathlib import Path

from support.harness import BUILD, THPMON, Metrics, status_of

CROWD = BUILD / "tests" / "guest" / "crowd"
BTF = Path("/sys/kernel/btf/vmlinux")
CAP_SYS_PTRACE, CAP_SYS_ADMIN, CAP_BPF = 1 << 19, 1 << 21, 1 << 39

# Names that a process can give itself, and how every output shows them.
ODD_NAMES = {
    b'say "hi"\\': 'say "hi"\\',
    b"two\nlines": r"two\x0alines",
    b"\x1b[2J\x1b]0;x\x07": r"\x1b[2J\x1b]0;x\x07",
    b"bad\xff\xc3": r"bad\xff\xc3",
    "größe".encode(): "größe",
    "éééééééé".encode(): r"ééééééé\xc3",  # the kernel keeps 15 bytes
}
strangers = itertools.count()


def crowd(action, count, name, *arguments, **options):
    subprocess.run([CROWD, action, str(count), name, *arguments], check=True, **options)


def capabilities(pid="self"):
    return int(status_of(pid)["CapPrm"], 16)


def as_nobody(*granted):
    """A prefix that runs a command as the unit does, with capabilities such as "bpf"."""
    names = ",".join(["-all", *(f"+{name}" for name in granted)])
    return ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", f"--inh-caps={names}",
            f"--ambient-caps={names}"]


def public_copy(directory):
    """A thpmon that any user can run, wherever the build is."""
    os.chmod(directory, 0o755)
    return shutil.copy(THPMON, directory)


def with_btf(path):
    """A prefix under which a command, and no other, finds this file as the kernel's BTF."""
    return ["unshare", "--mount", "sh", "-c", f'mount --bind "$0" {BTF} && exec "$@"', path]


def without_tracepoint(name, directory):
    """The same, for this kernel's BTF with one tracepoint renamed."""
    real, known = BTF.read_bytes(), f"\0btf_trace_{name}\0".encode()
    assert known in real
    (directory / "btf").write_bytes(real.replace(known, known.upper()))
    return with_btf(directory / "btf")


def reload(daemon, config, text):
    config.write_text(text)
    assert "reloaded" in daemon.reload()


def settled(daemon):
    """Metrics with true totals, as a stranger gets them. Others see a new series as 0, once."""
    return Metrics(daemon.get("/metrics", headers={"User-Agent": f"stranger {next(strangers)}"}))
