"""A scraper, and the process figures that the benchmarks of the daemon share."""
import contextlib
import ctypes
import re
import socket
import time
from pathlib import Path


def cpu_seconds(pid):
    """Of all its threads, to the nanosecond."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    return time.clock_gettime(clock.value)


def resident_mib(pid):
    return int(re.search(r"Rss:\s+(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1]) / 1024


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Scraper(contextlib.AbstractContextManager):
    """One kept connection, as Prometheus has, with little work of its own to hide the server's."""

    def __init__(self, port, encoding="gzip"):
        self.link = socket.create_connection(("127.0.0.1", port))
        self.request = ("GET /metrics HTTP/1.1\r\nHost: localhost\r\n"
                        f"Accept-Encoding: {encoding}\r\n\r\n").encode()
        self.compressed = encoding == "gzip"

    def receive(self):
        data = self.link.recv(1 << 20)
        assert data, "the server hung up"
        return data

    def scrape(self):
        """The size of the reply."""
        self.link.sendall(self.request)
        head, _, body = self.receive().partition(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 200") and (b"gzip" in head) == self.compressed, head
        length = re.search(rb"Content-Length: (\d+)", head)
        while len(body) < int(length[1]) if length else not body.endswith(b"\r\n0\r\n\r\n"):
            body += self.receive()
        return len(body)

    def __exit__(self, *_):
        self.link.close()
