"""The live view of thpmon top, as a person sees it."""
import contextlib
import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios

from support.harness import THPMON

ENTER, LEAVE = b"\x1b[?1049h", b"\x1b[?1049l"


class Terminal(contextlib.AbstractContextManager):
    """thpmon top on a pseudo-terminal of its own."""

    def __init__(self, *flags):
        self.master, self.slave = pty.openpty()
        self.usual, self.output = termios.tcgetattr(self.slave), b""
        self.resize(24, 100)
        self.process = subprocess.Popen(
            [THPMON, "top", *flags], stdin=self.slave, stdout=self.slave, stderr=self.slave,
            env={**os.environ, "NO_COLOR": "1"}, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))

    def resize(self, rows, columns):
        self.rows = rows
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def read(self):
        while select.select([self.master], [], [], 0)[0]:
            self.output += os.read(self.master, 65536)
        return self.output

    def screen(self):
        """What was last written to each row."""
        rows = dict(re.findall(rb"\x1b\[(\d+)H\x1b\[K([^\x1b]*)", self.read()))
        return b"\n".join(rows.get(b"%d" % (n + 1), b"") for n in range(self.rows)).decode()

    def is_restored(self):
        return self.read().endswith(LEAVE) and termios.tcgetattr(self.slave) == self.usual

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.master)
        os.close(self.slave)
