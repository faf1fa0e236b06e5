"""A scraper, the peer, and the process figures that the benchmarks of the daemon share."""
import contextlib
import ctypes
import re
import socket
import subprocess
import time
import urllib.request
from types import SimpleNamespace

from support.harness import Metrics, wait_for

REQUEST = b"GET /metrics HTTP/1.1\r\nHost: localhost\r\nAccept-Encoding: gzip\r\n\r\n"
NODE_EXPORTER = [
    "prometheus-node-exporter", "--collector.disable-defaults", "--web.disable-exporter-metrics",
    *(f"--collector.{name}" for name in "vmstat meminfo meminfo_numa buddyinfo pressure".split()),
    "--collector.vmstat.fields=^(thp_|compact_|pgmigrate_|numa_|allocstall).*"]


def series(server):
    with contextlib.suppress(OSError):
        with urllib.request.urlopen(f"http://127.0.0.1:{server.port}/metrics") as reply:
            return len(Metrics(reply.read().decode()).series)


@contextlib.contextmanager
def node_exporter(prefix=()):
    port = free_port()
    with subprocess.Popen([*prefix, *NODE_EXPORTER, f"--web.listen-address=127.0.0.1:{port}"],
                          stderr=subprocess.DEVNULL) as process:
        try:
            server = SimpleNamespace(pid=process.pid, port=port)
            wait_for(lambda: series(server), 10)
            yield server
        finally:
            process.terminate()


def cpu_seconds(pid):
    """Of all its threads, to the nanosecond."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    return time.clock_gettime(clock.value)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Scraper(contextlib.AbstractContextManager):
    """One kept connection, as Prometheus has, with little work of its own to hide the server's."""

    def __init__(self, port):
        self.link = socket.create_connection(("127.0.0.1", port))

    def receive(self):
        data = self.link.recv(1 << 20)
        assert data, "the server hung up"
        return data

    def scrape(self):
        """The size of the reply."""
        self.link.sendall(REQUEST)
        head, _, body = self.receive().partition(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 200") and b"gzip" in head, head
        length = re.search(rb"Content-Length: (\d+)", head)
        while len(body) < int(length[1]) if length else not body.endswith(b"\r\n0\r\n\r\n"):
            body += self.receive()
        return len(body)

    def __exit__(self, *_):
        self.link.close()
