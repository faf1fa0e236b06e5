"""A build against the glibc, the kernel headers and the libnuma of RHEL 9."""
import re

import pytest

from support.conda import conda
from support.debs import unpacked
from support.packaging_steps import JOBS, step


def test_it_builds_against_old_libraries(clone, tmp_path):
    sysroot = conda("sysroot_linux-64=2.34") / "x86_64-conda-linux-gnu/sysroot"
    numa = unpacked("old-numa", "libnuma-dev", suite="bullseye") / "usr/include"
    if not numa.exists():
        pytest.skip("needs Debian 11's libnuma-dev")
    step(clone / "configure", "--quiet", "--without-bpf", "--enable-werror", "CFLAGS=-O0",
         f"CC=gcc --sysroot={sysroot} -B{sysroot}/usr/lib64",
         f"CPPFLAGS=-isystem {numa} -idirafter /usr/include "
         "-idirafter /usr/include/x86_64-linux-gnu",
         f"LDFLAGS=-L{sysroot}/usr/lib64 -L{sysroot}/lib64 -L/usr/lib/x86_64-linux-gnu "
         "-Wl,--allow-shlib-undefined", cwd=tmp_path)
    step("make", JOBS, cwd=tmp_path)
    needed = re.findall(r"GLIBC_2\.(\d+)", step("objdump", "-T", tmp_path / "thpmon"))
    assert max(map(int, needed)) <= 34
    assert "thpmon_vmstat" in step(tmp_path / "thpmon", "metrics")


def test_an_old_libbpf_is_refused_with_the_way_out(clone, tmp_path):
    (tmp_path / "libbpf.pc").write_text("Name: libbpf\nDescription: old\nVersion: 0.4.0\n")
    assert "--without-bpf" in step("sh", "-c", f"! {clone}/configure --quiet", cwd=tmp_path,
                                   PKG_CONFIG_PATH=str(tmp_path))
