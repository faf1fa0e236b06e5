"""Running `thpmon trial` beside a test, and what the kernel says of the service meanwhile."""
import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

from support.harness import THPMON, wait_for


def rollup_mib(pid, key):
    text = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return int(re.search(rf"^{key}: +(\d+)", text, re.M)[1]) / 1024


def huge_mib(pid):
    return rollup_mib(pid, "AnonHugePages")


def large_mappings(pid):
    """The resident, huge and lazily freed KiB of each mapping that holds over 1 MiB. The last is
    rounded, since a CPU marks such pages in batches."""
    found = re.findall(r"^Anonymous: +(\d+).*?^LazyFree: +(\d+).*?^AnonHugePages: +(\d+)",
                       Path(f"/proc/{pid}/smaps").read_text(), re.M | re.S)
    return sorted((int(resident), int(huge), round(int(lazy) / 1024) * 1024)
                  for resident, lazy, huge in found if int(resident) > 1024)


class Trial(contextlib.AbstractContextManager):
    def __init__(self, target, *flags, budget="60s", prefix=(), **options):
        self.errors = tempfile.TemporaryFile("a+")
        self.process = subprocess.Popen(
            [*prefix, THPMON, "trial", str(target), "--yes", "--json", f"--budget={budget}",
             "--max-pause=1m", *flags], stdout=subprocess.PIPE, stderr=self.errors, **options)

    @property
    def log(self):
        self.errors.seek(0)
        return self.errors.read()

    @property
    def worker(self):
        pid = self.process.pid
        return int(wait_for(Path(f"/proc/{pid}/task/{pid}/children").read_text))

    def wait_until(self, condition):
        wait_for(lambda: condition() or self.process.poll() is not None)
        assert self.process.returncode is None, self.log

    @contextlib.contextmanager
    def held_while(self, condition):
        """Holds the trial still at a moment at which the condition is true."""
        def hold():
            if not condition():
                return False
            os.kill(worker, signal.SIGSTOP)
            wait_for(lambda: ") T " in Path(f"/proc/{worker}/stat").read_text())
            return condition() or os.kill(worker, signal.SIGCONT)

        self.wait_until(condition)
        worker = self.worker
        self.wait_until(hold)
        try:
            yield
        finally:
            os.kill(worker, signal.SIGCONT)

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)

    def result(self):
        """Waits for the end."""
        document = json.loads(self.process.stdout.read() or "null")
        assert document, self.log
        self.status = self.process.wait()
        return document["trial"]

    def __exit__(self, *_):
        with self.errors, self.process:
            self.process.terminate()
