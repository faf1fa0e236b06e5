"""`thpmon services` under a real systemd: its drop-ins, and the two levels of the shipped unit."""
import json
import re
import shutil
import subprocess
import urllib.request
from pathlib import Path

import pytest

from guest.inside import THP
from guest.remedies import paste
from guest.rig import Guest
from support import services
from support.harness import BUILD, MIB, SOURCE, THPMON, status_of, wait_for
from support.services import SERVICE, Described, describe

pytestmark = pytest.mark.guests(Guest("6.1", memory=1536, systemd=True))
UNITS = Path("/etc/systemd/system")
READY = Path("/tmp/ready")
CAP_DAC_READ_SEARCH, CAP_SYS_PTRACE = 1 << 2, 1 << 19


def prepare_on_host():
    services.build_service()


def start(unit):
    READY.unlink(missing_ok=True)
    paste(f"systemctl restart '{unit}'")
    wait_for(lambda: READY.exists() and READY.read_text())


def install(name, steps):
    """Its input stays open, and its command takes two lines and gives it another name."""
    (UNITS / name).write_text(f"""[Unit]
DefaultDependencies=no
[Service]
ExecStart=-@{SERVICE} service \\
    {steps}
StandardInput=file:/tmp/never
StandardOutput=file:{READY}
""")
    paste("systemctl daemon-reload")


@pytest.fixture(autouse=True)
def madvise(settings):
    settings.write(THP / "enabled", "madvise")
    paste("test -p /tmp/never || mkfifo /tmp/never")
    with open("/tmp/never", "r+b", buffering=0):
        yield


def test_a_drop_in_changes_one_instance_of_a_template():
    one, other = r"db@main\x2d1.service", "db@other.service"
    install("db@.service", "malloc=64")
    start(one)
    step = describe(one)["steps"][0]
    paste(step["command"])
    start(one)
    start(other)
    assert describe(one).huge_share > 0.8 and describe("db@other").huge_share == 0
    paste(step["undo"])
    start(one)
    assert describe(one).huge_share == 0


def test_a_drop_in_takes_thps_from_a_unit():
    install("sparse.service", "private=128 advise=huge every=512")
    start("sparse.service")
    wasteful = describe("sparse")
    assert wasteful["waste_bytes"] > 120 * MIB  # this kernel has no PAGEMAP_SCAN
    [step] = wasteful["steps"]
    for _ in range(2):
        paste(step["command"])
    start("sparse.service")
    assert describe("sparse")["anon_bytes"] < 4 * MIB
    paste(step["undo"])
    start("sparse.service")
    assert describe("sparse")["huge_bytes"] == 128 * MIB


def test_the_two_levels_of_the_shipped_unit():
    def served():
        try:
            with urllib.request.urlopen("http://127.0.0.1:10513/api/v1/services") as answer:
                return next(Described(found) for found in json.load(answer)["services"]
                            if found["name"] == "half.service")
        except urllib.error.HTTPError:
            return None

    def held(pid):
        return int(status_of(pid)["CapPrm"], 16) & (CAP_DAC_READ_SEARCH | CAP_SYS_PTRACE)

    install("half.service", "private=64 advise=huge every=2")
    start("half.service")
    Path("/opt").mkdir(exist_ok=True)
    shutil.copy(THPMON, "/opt")
    (UNITS / "thpmon.service").write_text(re.sub(
        r"=/\S+/thpmon serve --config \S+", "=/opt/thpmon serve --bench.interval=0 --no-trace",
        (BUILD / "etc/thpmon.service").read_text()))
    paste("systemctl daemon-reload && systemctl start thpmon")
    plain = wait_for(served)
    assert plain["huge_bytes"] == 64 * MIB and "zero_bytes" not in plain
    assert "services.conf" in plain["missing"]

    drop_in = SOURCE / "etc/services.conf"
    for line in re.findall(r"^#   (.*)", drop_in.read_text(), re.M):
        paste(line.replace("/usr/share/thpmon/services.conf", str(drop_in)))
    full = wait_for(served)
    assert full["zero_bytes"] == pytest.approx(32 * MIB, rel=0.1) and "missing" not in full
    daemon = subprocess.check_output(["systemctl", "show", "-PMainPID", "thpmon"],
                                     text=True).strip()
    children = Path(f"/proc/{daemon}/task/{daemon}/children").read_text().split()
    assert not held(daemon) and held(children[0]) == CAP_DAC_READ_SEARCH | CAP_SYS_PTRACE
