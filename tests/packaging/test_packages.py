"""make deb and make rpm. The packages are unpacked, never installed on this host."""
import shutil

from support.harness import run
from support.packaging_steps import check_installation, step


def version():
    return run("--version").stdout.split()[1]


def test_deb(clone, tmp_path):
    step("make", "deb", cwd=clone / "build")
    packages = clone / "build/packages"
    step("lintian", "--fail-on=error,warning", *packages.glob("*.changes"))
    package, = packages.glob(f"thpmon_{version()}_*.deb")
    step("dpkg-deb", "--raw-extract", package, tmp_path / "root")
    control = tmp_path / "root/DEBIAN"
    assert not (control / "conffiles").exists()
    shutil.copy(tmp_path / "root/usr/share/thpmon/thpmon.conf", tmp_path / "root/etc/thpmon")
    starts = [line for line in (control / "postinst").read_text().splitlines()
              if "deb-systemd-invoke" in line]
    assert starts and all("thpmon.service" in line and "socket" not in line for line in starts)
    assert all(unit in (control / "prerm").read_text()
               for unit in ("thpmon.service", "thpmon.socket"))
    check_installation(tmp_path / "root", clone)


def test_rpm(clone, tmp_path):
    # Debian's rpm knows of no installed package. The deb has run the unit tests, optimised.
    step("make", "rpm", "RPMFLAGS=--nodeps --nocheck --define 'optflags -O0'", cwd=clone / "build")
    package, = (clone / "build/packages").rglob(f"thpmon-{version()}-*.rpm")
    assert step("rpm", "-qp", "--configfiles", package).split() == ["/etc/thpmon/thpmon.conf"]
    step("sh", "-c", 'rpm2cpio "$0" | cpio -id', package, cwd=tmp_path)
    check_installation(tmp_path, clone)
