"""Programs that Debian lacks, from conda-forge. They are fetched once, into a cache."""
import fcntl
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from guest.kernels import CACHE

PREFIXES = Path(os.environ.get("THPMON_CONDA") or CACHE / "conda")


def fetch(package, *more):
    """Does nothing without micromamba, or if the package cannot be had."""
    prefix = PREFIXES / package.replace("=", "-")
    if not prefix.exists() and shutil.which("micromamba") \
            and not Path("/etc/thpmon-guest").exists():
        PREFIXES.mkdir(parents=True, exist_ok=True)
        with open(PREFIXES / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not prefix.exists() and subprocess.run(
                    ["micromamba", "create", "-qy", "-p", prefix, "--override-channels", "-c",
                     "conda-forge", package, *more]).returncode:
                shutil.rmtree(prefix, ignore_errors=True)
    return prefix


def conda(package, *more):
    """The directory that it is installed in. Without it, the test is skipped."""
    prefix = fetch(package, *more)
    if not prefix.exists():
        pytest.skip(f"needs micromamba, and {package} from conda-forge")
    return prefix
