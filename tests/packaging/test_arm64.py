"""A cross-build for arm64, run under qemu-user."""
import json
import os
import tempfile
from pathlib import Path

import pytest

from guest.kernels import CACHE
from support.packaging_steps import JOBS, step

LIBRARIES = ("libbpf-dev libc6-dev libcap-dev libcjson-dev libcmocka-dev libgnutls28-dev "
             "libinih-dev libmicrohttpd-dev libnuma-dev libsystemd-dev libdeflate-dev").split()
SYSROOT = CACHE / "arm64"
EMULATOR = ["qemu-aarch64", "-L", str(SYSROOT)]


def unpack_libraries(work):
    """Downloads Debian's arm64 libraries with an apt state of its own, and installs nothing."""
    for directory in ("lists/partial", "archives/partial"):
        (work / directory).mkdir(parents=True)
    apt = ["apt-get", "-qy", "-oAPT::Architecture=arm64", "-oAPT::Architectures=arm64",
           f"-oDir::State={work}", "-oDir::State::status=/dev/null", f"-oDir::Cache={work}",
           "-oDebug::NoLocking=true"]
    step(*apt, "update")
    step(*apt, "install", "--download-only", "--no-install-recommends", *LIBRARIES)
    for package in work.glob("archives/*.deb"):
        step("dpkg", "-x", package, work / "root")
    for link in (work / "root").rglob("*"):
        if link.is_symlink() and (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(f"{work}/root{target}", link.parent))
    return work / "root"


@pytest.fixture(scope="module")
def built(clone, tmp_path_factory):
    if not SYSROOT.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as work:
            unpack_libraries(Path(work)).rename(SYSROOT)
    directory = tmp_path_factory.mktemp("arm64")
    step(clone / "configure", "--quiet", "--enable-werror", "--host=aarch64-linux-gnu",
         f"--build={os.uname().machine}-linux-gnu", "CFLAGS=-O2",
         f"CC=aarch64-linux-gnu-gcc --sysroot={SYSROOT}", "PKG_CONFIG=pkg-config",
         cwd=directory, PKG_CONFIG_SYSROOT_DIR=str(SYSROOT),
         PKG_CONFIG_LIBDIR=f"{SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig")
    step("make", "-s", JOBS, cwd=directory)
    return directory


def test_the_unit_tests_pass(built):
    said = step("make", "-s", JOBS, "check", "VERBOSE=1", f"LOG_COMPILER={' '.join(EMULATOR)}",
                cwd=built)
    assert "PASS: tests/unit/test_vector" in said


def test_a_benchmark_runs_on_neon(built):
    step("sh", "-c", '"$@" >results.json', "sh", *EMULATOR, "./thpmon", "bench", "stream",
         "--case=triad", "--size=4M", "--backing=base,base", "--json", cwd=built)
    saved = json.loads((built / "results.json").read_text())
    assert {result["status"] for result in saved["results"]} == {"ok"}
    assert "neon" in json.dumps(saved)
