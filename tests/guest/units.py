"""Units for a guest's systemd, and the shipped unit of thpmon."""
import json
import re
import shlex
import shutil
import subprocess
import urllib.request
from pathlib import Path

from guest.remedies import paste
from support.harness import BUILD, SOURCE, THPMON, wait_for
from support.services import Described

UNITS = Path("/etc/systemd/system")


def systemctl(*arguments):
    return subprocess.check_output(["systemctl", *arguments], text=True).strip()


def holding_unit(name, command, *lines):
    """For a program that prints "ready", and ends with its input."""
    (UNITS / name).write_text("\n".join([
        "[Unit]", "DefaultDependencies=no", "[Service]", f"ExecStart = {command}",
        "StandardInput=file:/run/never", "StandardOutput=truncate:/run/%n.out", *lines, ""]))
    systemctl("daemon-reload")


def wait_until_ready(name):
    output = Path(f"/run/{name}.out")
    wait_for(lambda: output.exists() and "ready" in output.read_text(), 300)


def open_endless_input():
    """Keep what this returns for as long as the holding units are to run."""
    paste("test -p /run/never || mkfifo /run/never")
    return open("/run/never", "r+b", buffering=0)


def start_shipped_unit(*flags, drop_in=False):
    Path("/opt").mkdir(exist_ok=True)
    if not Path("/opt/thpmon").exists():
        shutil.copy(THPMON, "/opt")
    command = shlex.join(["/opt/thpmon", "serve", "--bench.interval=0", "--no-trace", *flags])
    (UNITS / "thpmon.service").write_text(re.sub(
        r"=/\S+/thpmon serve --config \S+", f"={command}",
        (BUILD / "etc/thpmon.service").read_text()))
    if drop_in:
        paste(f"install -Dm644 -t {UNITS}/thpmon.service.d {SOURCE}/etc/services.conf")
    paste("systemctl daemon-reload && systemctl restart thpmon")


def fetch(path, address="127.0.0.1", data=None):
    """None while the daemon has no answer yet."""
    try:
        with urllib.request.urlopen(f"http://{address}:10513{path}", data, 60) as answer:
            return answer.read().decode()
    except OSError:
        return None


def served_service(name):
    services = json.loads(fetch("/api/v1/services") or "{}").get("services", [])
    return next((Described(found) for found in services if found["name"] == name), None)
