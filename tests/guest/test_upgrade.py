"""The Debian package under systemd: over the last release, afresh, and purged."""
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from guest import units
from guest.remedies import paste
from guest.rig import Guest
from support.harness import BUILD, SOURCE, Metrics, run, wait_for
from support.packaging_steps import step

pytestmark = pytest.mark.guests(Guest("6.12", systemd=True, modules="containers", extra=True))
LAST_RELEASE = "cb40e26"
PACKAGES = BUILD / "upgrade"
HISTORY = Path("/var/lib/private/thpmon")


def build_package(name, archive_command):
    tree = PACKAGES / name / "source"
    shutil.rmtree(tree.parent, ignore_errors=True)
    tree.mkdir(parents=True)
    step("sh", "-c", f"{archive_command} | tar -xC {tree}", cwd=SOURCE)
    shutil.copytree(tree / "contrib/debian", tree / "debian")
    step("dpkg-buildpackage", "-b", "--no-sign", cwd=tree,
         DEB_BUILD_OPTIONS="nocheck noopt noautodbgsym parallel=2")
    shutil.rmtree(tree)


def prepare_on_host():
    is_known = subprocess.run(["git", "cat-file", "-e", LAST_RELEASE], cwd=SOURCE).returncode == 0
    if is_known and not list(PACKAGES.glob("old/*.deb")):
        build_package("old", f"git archive {LAST_RELEASE}")
    build_package("new", "git ls-files -zco --exclude-standard | tar -c --null -T -")


@pytest.fixture(scope="module", autouse=True)
def writable_system():
    paste("""set -e
        mkdir -p /run/usr /run/work /var/lib/dpkg
        mount -t overlay overlay -o lowerdir=/usr,upperdir=/run/usr,workdir=/run/work /usr
        rm -f /usr/sbin/policy-rc.d""")


def dpkg(arguments):
    """Unattended, so a question is a failure. The libraries are there without their packages."""
    paste(f"dpkg --force-depends {arguments} </dev/null")


def running_version():
    found = Metrics(units.fetch("/metrics") or "").find("thpmon_build_info")
    return found and found[0][0]["version"]


def assert_purged():
    dpkg("--purge thpmon")
    assert not units.fetch("/metrics")
    assert not any(map(Path.exists, (HISTORY, Path("/var/lib/thpmon"), Path("/etc/thpmon"))))


def test_an_edited_configuration_does_not_stop_the_upgrade():
    if not list(PACKAGES.glob("old/*.deb")):
        pytest.skip("needs the repository's history")
    dpkg(f"-i {PACKAGES}/old/*.deb")
    assert wait_for(running_version) == "0.1.0"
    edited = "trace = false\n[bench]\ninterval = 0\n"
    Path("/etc/thpmon/thpmon.conf").write_text(edited)
    old = wait_for(lambda: b"".join(map(Path.read_bytes, HISTORY.glob("*.jsonl"))))
    dpkg(f"-i {PACKAGES}/new/*.deb")
    wait_for(lambda: running_version() == run("--version").stdout.split()[1])
    assert Path("/etc/thpmon/thpmon.conf").read_text() == edited
    assert any(path.read_bytes().startswith(old) for path in HISTORY.glob("*.jsonl"))
    # A minute with both starts gives the details of the later one alone.
    wait_for(lambda: re.search(r"0\.1\.0|started\s+2\s+times", run("history").stdout))
    assert_purged()


def test_a_fresh_installation_reads_conf_d():
    dpkg(f"-i {PACKAGES}/new/*.deb")
    wait_for(running_version)
    local = Path("/etc/thpmon/conf.d/local.conf")
    local.write_text("[bench]\ninterval = 0\n")
    units.systemctl("reload", "thpmon")
    wait_for(lambda: "rounds are off" in units.fetch("/api/v1/benchmarks")
             or "thpmon_bench_next_round" not in units.fetch("/metrics"))
    local.unlink()
    assert_purged()
