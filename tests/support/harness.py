"""Runs the built thpmon as a user would. Standard library only, so that guests can use it too."""
import contextlib
import http.client
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("THPMON_BUILD", SOURCE / "build")).resolve()
THPMON = BUILD / "thpmon"
LAUNCHER, WRITER = "thpmon-launch", "thpmon-storage"  # the daemon's lasting children
MIB = 1 << 20

SAMPLE = re.compile(r"([a-zA-Z_:][\w:]*)(?:\{(.*)\})? (\S+)")
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)",?')
SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|runtime error:")


def built_with_bpf():
    return "#define WITH_BPF 1" in (BUILD / "config.h").read_text()


def run(*arguments, status=0, timeout=300, **options):
    """Runs thpmon to its end and checks the exit status, unless that is None."""
    done = subprocess.run([THPMON, *map(str, arguments)], capture_output=True, text=True,
                          timeout=timeout, **options)
    assert not SANITIZER_REPORT.search(done.stderr), done.stderr
    assert status in (None, done.returncode), (done.returncode, done.stdout, done.stderr)
    return done


def run_json(command, *arguments, **options):
    return json.loads(run(command, "--json", *arguments, **options).stdout)


def wait_for(condition, timeout=120):
    """Returns the condition's first true value."""
    end = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < end, f"gave up waiting for {condition}"
        time.sleep(0.05)
    return value


class Metrics:
    """Prometheus text, parsed. A series that is there twice is an error."""

    def __init__(self, text):
        self.text = text
        self.series = {}
        for line in text.split("\n"):
            if line and not line.startswith("#"):
                name, labels, value = SAMPLE.fullmatch(line).groups()
                key = name, frozenset(
                    (k, re.sub(r"\\(.)", lambda m: m[1].replace("n", "\n"), v))
                    for k, v in LABEL.findall(labels or ""))
                assert key not in self.series, line
                self.series[key] = int(value) if value.isdigit() else float(value)

    def find(self, name, /, **labels):
        """The (labels, value) of each series that has these labels."""
        wanted = {(key, str(value)) for key, value in labels.items()}
        return [(dict(has), value) for (other, has), value in self.series.items()
                if other == name and wanted <= has]

    def get(self, name, /, **labels):
        """The value of the one such series, or None."""
        found = self.find(name, **labels)
        assert len(found) <= 1, found
        return found[0][1] if found else None

    def total(self, name, /, **labels):
        return sum(value for _, value in self.find(name, **labels))

    def working_collectors(self):
        return {labels["collector"] for labels, value in self.find("thpmon_collector_success")
                if value}


def run_metrics(*arguments):
    return Metrics(run("metrics", *arguments).stdout)


def command_names():
    found = re.findall(r"^  (\w+)  +[A-Z]", run("--help").stdout, re.M)
    assert {"serve", "metrics", "bench", "top"} < set(found)
    return found


def status_of(pid="self"):
    """The fields of /proc/PID/status, as text."""
    return dict(re.findall(r"^(\w+):\s*(.*)", Path(f"/proc/{pid}/status").read_text(), re.M))


def check_with_promtool(text):
    done = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True,
                          text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


class Daemon(contextlib.AbstractContextManager):
    """`thpmon serve` on a free loopback port. Leaving the block requires a clean exit."""

    def __init__(self, *arguments, prefix=(), listen=("127.0.0.1:0",), binary=THPMON, **options):
        self.log_file = tempfile.TemporaryFile("a+b")
        flags = [f"--web.listen-address={address}" for address in listen]
        self.process = subprocess.Popen([*prefix, binary, "serve", *flags, *map(str, arguments)],
                                        stderr=self.log_file, **options)
        self.pid = self.process.pid
        wait_for(lambda: "ready" in self.log or self.process.poll() is not None)
        self.ports = [int(port) for port in re.findall(r"listening on \S+:(\d+)", self.log)]
        assert self.ports and self.process.poll() is None, self.log
        self.port = self.ports[0]

    @property
    def log(self):
        return os.pread(self.log_file.fileno(), 16 * MIB, 0).decode()

    def request(self, path, method="GET", headers=None):
        """The response, with its bytes in `body`."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 60)) as link:
            link.request(method, path, headers=headers or {})
            response = link.getresponse()
            response.body = response.read()
            return response

    def get(self, path, **options):
        response = self.request(path, **options)
        assert response.status == 200, response.body
        return response.body.decode()

    def json(self, path):
        return json.loads(self.get(path))

    def metrics(self):
        return Metrics(self.get("/metrics"))

    def wait_for_collector(self, name):
        """The metrics, once that collector has had its first reading."""
        return wait_for(lambda: (now := self.metrics()).find("thpmon_collector_success",
                                                             collector=name) and now)

    def reload(self):
        """Returns what it logged about that."""
        seen = len(self.log)
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "reload" in self.log[seen:])
        return self.log[seen:]

    def is_asleep(self):
        return status_of(self.pid)["State"].startswith("S")

    def children(self):
        """Maps the pid of each child to its name."""
        found = {}
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                head, _, tail = stat.read_text(errors="replace").rpartition(") ")
                if tail.split()[1] == str(self.pid):
                    found[int(stat.parent.name)] = head.partition("(")[2]
        return found

    def __exit__(self, error, *_):
        ended_by_test = self.process.returncode is not None
        self.process.send_signal(signal.SIGTERM)
        try:
            status = self.process.wait(60)
        finally:
            self.process.kill()
            log = self.log
            self.log_file.close()
            print(log, file=sys.stderr)
        assert not SANITIZER_REPORT.search(log)
        assert error or ended_by_test or status == 0, status
