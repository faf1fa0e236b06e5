"""What the daemon tells systemd: it is ready, and alive, only while it can answer a request."""
import contextlib
import http.client
import os
import select
import signal
import socket
import subprocess

import pytest

from support.certificates import TLS, make_certificates
from support.harness import SOURCE, THPMON, wait_for

SETUPS = {
    "plain": (socket.AF_INET, []),
    "tls": (socket.AF_INET, TLS),
    "secrets": (socket.AF_INET,
                [*TLS, "--web.tls-client-ca-file=ca.crt", "--web.bearer-token-file=token"]),
    "unix": (socket.AF_UNIX, []),
}
FAILS = "fails its self-check"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    directory = make_certificates(tmp_path_factory.mktemp("files"))
    (directory / "token").write_text("sesame\n")
    subprocess.run(["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", directory / "deafen.so",
                    SOURCE / "tests/programs/deafen.c"], check=True)
    return directory


class Manager(contextlib.ExitStack):
    """Plays systemd: holds the listening socket, and takes the daemon's notifications."""

    def __init__(self, directory, files, family, flags):
        super().__init__()
        self.directory, self.files, self.flags = directory, files, flags
        self.deaf = directory / "deaf"
        self.listener = self.enter_context(socket.create_server(
            str(directory / "web") if family == socket.AF_UNIX else ("127.0.0.1", 0),
            family=family))
        self.notify = self.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self.notify.bind(str(directory / "notify"))

    def start(self):
        self.process = subprocess.Popen(
            ["sh", "-c", 'LISTEN_FDS=1 LISTEN_PID=$$ exec "$@" 3<&0 </dev/null', "sh", THPMON,
             "serve", "--bench.interval=0", "--no-trace", *self.flags],
            cwd=self.files, stdin=self.listener,
            stderr=self.enter_context(open(self.directory / "log", "w")),
            env={**os.environ, "NOTIFY_SOCKET": str(self.directory / "notify"),
                 "WATCHDOG_USEC": "1000000", "DEAF_FILE": str(self.deaf),
                 "LD_PRELOAD": str(self.files / "deafen.so")})
        self.callback(self.process.wait)
        self.callback(self.process.kill)

    @property
    def log(self):
        return (self.directory / "log").read_text()

    def messages(self):
        """Those that came since the last call."""
        found = []
        with contextlib.suppress(BlockingIOError):
            while True:
                found.append(self.notify.recv(100, socket.MSG_DONTWAIT).decode())
        return found

    def expect(self, message):
        wait_for(lambda: message in self.messages())

    def messages_after(self, logged):
        """Those from when this is logged until the daemon has been stopped, a check later."""
        wait_for(lambda: (self.messages() or True) and logged in self.log)
        self.messages()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(1)  # the watchdog's time
        self.process.terminate()
        assert self.process.wait(60) == 0
        return self.messages()


@pytest.fixture(params=SETUPS)
def manager(request, tmp_path, files):
    with Manager(tmp_path, files, *SETUPS[request.param]) as manager:
        yield manager


def test_a_deaf_server_is_not_ready_until_it_answers(manager):
    manager.deaf.touch()
    manager.start()
    wait_for(lambda: FAILS in manager.log)
    manager.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "reloaded" in manager.log)
    assert manager.messages() == [] and "is ready" not in manager.log
    manager.deaf.unlink()
    manager.expect("READY=1")
    manager.expect("WATCHDOG=1")
    manager.expect("WATCHDOG=1")


def test_a_server_that_goes_deaf_starves_the_watchdog(manager):
    manager.start()
    manager.expect("WATCHDOG=1")
    manager.deaf.touch()
    assert manager.messages_after(f"{FAILS}: a request got no reply") == ["STOPPING=1"]


def test_a_broken_listening_socket_starves_the_watchdog(manager):
    manager.start()
    manager.expect("WATCHDOG=1")
    manager.listener.shutdown(socket.SHUT_RDWR)
    assert manager.messages_after(f"{FAILS}: a listening socket") == ["STOPPING=1"]


def test_replies_on_a_kept_connection_feed_the_watchdog_only_while_others_can_connect(tmp_path,
                                                                                      files):
    with Manager(tmp_path, files, socket.AF_INET, []) as manager:
        def after_a_reply():
            link.request("GET", "/-/healthy")
            assert link.getresponse().read()
            return manager.messages()

        manager.start()
        manager.expect("READY=1")
        link = manager.enter_context(contextlib.closing(
            http.client.HTTPConnection(*manager.listener.getsockname())))
        for _ in range(4):
            wait_for(lambda: "WATCHDOG=1" in after_a_reply())
        manager.listener.shutdown(socket.SHUT_RDWR)
        wait_for(lambda: (after_a_reply() or True) and FAILS in manager.log)
        manager.messages()
        assert not [message for _ in range(100) for message in after_a_reply()]


def test_the_checks_leak_no_descriptor(manager):
    def open_files():
        return len(os.listdir(f"/proc/{manager.process.pid}/fd"))

    manager.flags = [*manager.flags, "--no-collector.cgroups"]
    manager.start()
    manager.expect("WATCHDOG=1")
    manager.expect("WATCHDOG=1")
    before = open_files()
    for _ in range(4):
        manager.expect("WATCHDOG=1")
    wait_for(lambda: open_files() <= before, 10)


def test_stuck_clients_in_every_slot_do_not_starve_the_watchdog(manager):
    manager.start()
    manager.expect("READY=1")
    for _ in range(100):
        link = manager.enter_context(socket.socket(manager.listener.family))
        link.connect(manager.listener.getsockname())
    manager.messages()
    for _ in range(3):
        manager.expect("WATCHDOG=1")
    assert not select.select([link], [], [], 0)[0], "the checks waited for a timeout"
