"""configure, make, make install and make uninstall, from the release tarball."""
import os
import re
import shutil

import pytest

from support.harness import SOURCE
from support.packaging_steps import JOBS, check_installation, step


@pytest.fixture(scope="module")
def built(tarball, tmp_path_factory):
    """Where the autotools can only fail."""
    work = tmp_path_factory.mktemp("tarball")
    step("tar", "-xf", tarball, cwd=work)
    source, = work.iterdir()
    for tool in ("aclocal", "aclocal-1.16", "autoconf", "autoheader", "automake", "automake-1.16"):
        (work / tool).symlink_to(shutil.which("false"))
    step("sh", "-c", f"./configure --quiet --sysconfdir=/etc CFLAGS=-O0 && make {JOBS}",
         cwd=source, PATH=f"{work}:{os.environ['PATH']}")
    return source


def files(root):
    return [path for path in root.rglob("*") if not path.is_dir()]


def test_it_runs_without_its_sources_and_leaves_nothing(built, clone, tmp_path):
    step("make", "install", f"DESTDIR={tmp_path}", cwd=built)
    check_installation(tmp_path, built, clone)
    step("make", "uninstall", f"DESTDIR={tmp_path}", cwd=built)
    assert files(tmp_path) == []


def test_an_edited_configuration_is_kept(built, tmp_path):
    conf = tmp_path / "etc/thpmon/thpmon.conf"
    conf.parent.mkdir(parents=True)
    conf.write_text("trace = false\n")
    step("make", "install", f"DESTDIR={tmp_path}", cwd=built)
    step("make", "uninstall", f"DESTDIR={tmp_path}", cwd=built)
    assert files(tmp_path) == [conf] and conf.read_text() == "trace = false\n"


def test_the_container_image_installs_every_library(built):
    named = (SOURCE / "contrib/Containerfile").read_text().split()
    libraries = re.findall(r"NEEDED +(\S+)", step("objdump", "-p", built / "thpmon"))
    assert len(libraries) > 5
    for library in libraries:
        owners = step("dpkg", "--search", f"*/{os.uname().machine}-linux-gnu/{library}")
        assert owners.partition(":")[0] in ["libc6", *named]


@pytest.mark.parametrize("version, bare_names", [(248, 0), (251, 4)])
def test_only_a_systemd_that_takes_them_gets_credentials_without_a_path(built, tmp_path, version,
                                                                        bare_names):
    (tmp_path / "libsystemd.pc").write_text(f"Name: x\nDescription: x\nVersion: {version}\n")
    step("make", "etc/thpmon.service", f"PKG_CONFIG=env PKG_CONFIG_PATH={tmp_path} pkg-config",
         cwd=built)
    unit = (built / "etc/thpmon.service").read_text()
    assert len(re.findall(r"^LoadCredential=[^:\n]*$", unit, re.M)) == bare_names
