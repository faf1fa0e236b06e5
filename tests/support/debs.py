"""Debian's packages, unpacked into a cache and never installed: a test's host runs no runtime."""
import fcntl
import shutil
import subprocess
import tempfile
from pathlib import Path

from guest.kernels import open_suite
from support.conda import PREFIXES


def unpacked(name, *packages, suite=None):
    """The directory with their files, which is missing if they cannot be had."""
    directory = PREFIXES / f"debian-{name}"
    if directory.exists() or Path("/etc/thpmon-guest").exists():
        return directory
    PREFIXES.mkdir(parents=True, exist_ok=True)
    with open(PREFIXES / "lock", "w") as lock, tempfile.TemporaryDirectory(dir=PREFIXES) as work:
        fcntl.flock(lock, fcntl.LOCK_EX)
        work = Path(work)
        options = open_suite(suite, work) if suite else []
        if directory.exists() or subprocess.run(["apt-get", *options, "-qq", "download", *packages],
                                                cwd=work).returncode:
            return directory
        for package in work.glob("*.deb"):
            subprocess.run(["dpkg", "-x", package, work / "files"], check=True)
        if (work / "files/lib").exists():
            shutil.copytree(work / "files/lib", work / "files/usr/lib", symlinks=True,
                            dirs_exist_ok=True)
        (work / "files").rename(directory)
    return directory
