"""After a reload the port is no more open than the settings say, also to open connections."""
import contextlib
import http.client
import os
import re
import shutil
import socket
import ssl

import pytest

from support.certificates import make_certificates
from support.harness import Daemon, Metrics, run

TLS = "tls-cert-file = server.crt\ntls-key-file = server.key\n"
TOKEN = "bearer-token-file = token\n"
SUCCESSFUL = "thpmon_config_last_reload_successful"


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return [make_certificates(tmp_path_factory.mktemp("certificates")) for _ in range(2)]


@pytest.fixture(autouse=True)
def directory(tmp_path, certificates, monkeypatch):
    shutil.copytree(certificates[0], tmp_path, dirs_exist_ok=True)
    (tmp_path / "token").write_text("old\n")
    monkeypatch.chdir(tmp_path)


def write(name, text):
    with open(name, "w") as file:
        file.write(text)


def configure(web="", address="127.0.0.1:0"):
    write("conf", f"trace = no\n[bench]\ninterval = 0\n[web]\nlisten-address = {address}\n{web}")


def serve(*settings, **options):
    configure(*settings)
    return Daemon("--config=conf", listen=(), **options)


def reload(daemon, status=0):
    """As the unit does it. Returns what the daemon logged, and follows it to a new port."""
    seen = len(daemon.log)
    run("reload", daemon.pid, status=status)
    daemon.port = int(re.findall(r"listening on \S+:(\d+)", daemon.log)[-1])
    return daemon.log[seen:]


def connect(daemon, authority=None, client=None, host="127.0.0.1"):
    if not authority:
        return contextlib.closing(http.client.HTTPConnection(host, daemon.port, 60))
    context = ssl.create_default_context(cafile=authority)
    if client:
        context.load_cert_chain(f"{client}.crt", f"{client}.key")
    return contextlib.closing(http.client.HTTPSConnection(host, daemon.port, timeout=60,
                                                          context=context))


def ask(link, token=None):
    """The status, or None if there was no reply."""
    try:
        link.request("GET", "/api/v1/report",
                     headers={"Authorization": f"Bearer {token}"} if token else {})
        with link.getresponse() as response:
            response.read()
            return response.status
    except (OSError, http.client.HTTPException):
        return None


def status(daemon, token=None, **how):
    with connect(daemon, **how) as link:
        return ask(link, token)


def test_a_token_is_added_replaced_and_removed():
    with serve() as daemon, connect(daemon) as before, connect(daemon) as with_old:
        assert ask(before) == 200
        configure(TOKEN)
        assert "changed: web.bearer-token-file\n" in reload(daemon)
        assert (ask(before), status(daemon), ask(with_old, "old")) == (None, 401, 200)
        write("token", "new\n")
        assert "changed: web.bearer-token-file\n" in reload(daemon)
        assert ask(with_old, "old") is None
        assert (status(daemon, "old"), status(daemon, "new")) == (401, 200)
        configure()
        reload(daemon)
        assert status(daemon) == 200
        assert "self-check" not in daemon.log


def test_tls_is_added_renewed_and_removed(certificates):
    renewed = certificates[1] / "ca.crt"
    with serve() as daemon, connect(daemon) as plain:
        assert ask(plain) == 200
        configure(TLS)
        assert "listening on https://" in reload(daemon)
        assert (ask(plain), status(daemon), status(daemon, authority="ca.crt")) == (None, None, 200)
        for name in ("server.crt", "server.key"):
            shutil.copy(certificates[1] / name, name)
        assert "changed: web.tls-cert-file web.tls-key-file\n" in reload(daemon)
        assert [status(daemon, authority=each) for each in ("ca.crt", renewed)] == [None, 200]
        configure()
        reload(daemon)
        assert status(daemon) == 200


def test_a_replaced_authority_shuts_out_its_clients():
    shutil.copy("ca.crt", "clients.crt")
    with (serve(TLS + "tls-client-ca-file = clients.crt\n") as daemon,
          connect(daemon, "ca.crt", "client") as link):
        assert ask(link) == 200
        shutil.copy("other-ca.crt", "clients.crt")
        assert "changed: web.tls-client-ca-file\n" in reload(daemon)
        assert ask(link) is None
        assert [status(daemon, authority="ca.crt", client=name)
                for name in ("client", "foreign")] == [403, 200]


def test_a_reload_that_changes_no_secret_keeps_connections():
    with serve(TLS + TOKEN) as daemon, connect(daemon, "ca.crt") as link:
        assert ask(link, "old") == 200
        assert "changed: nothing" in reload(daemon)
        assert ask(link, "old") == 200


def test_an_address_that_is_taken_away_stops_answering():
    with serve() as daemon:
        configure("", f"127.0.0.1:{daemon.port}\nlisten-address = 127.0.0.2:{daemon.port}")
        assert "changed: web.listen-address\n" in reload(daemon)
        with connect(daemon, host="127.0.0.2") as link:
            assert ask(link) == 200
            configure("", f"127.0.0.1:{daemon.port}")
            reload(daemon)
            assert (ask(link), status(daemon, host="127.0.0.2")) == (None, None)
        assert status(daemon) == 200


@pytest.mark.parametrize("web, port_in_use, words", [
    ("bearer-token-file = missing\n", False, "missing: No such file"),
    (TLS.replace("server.key", "client.key"), False, "do not match"),
    ("", True, "Address already in use")])
def test_what_cannot_be_applied_locks_the_port(web, port_in_use, words):
    with (serve() as daemon, connect(daemon) as link,
          socket.create_server(("127.0.0.1", 0)) as taken):
        assert ask(link) == 200
        configure(web, f"127.0.0.1:{taken.getsockname()[1] if port_in_use else 0}")
        assert words in reload(daemon, status=1)
        assert ask(link) != 200
        for path in ("/", "/metrics.json", "/api/v1/history", "/api/v1/services"):
            assert daemon.request(path).status == 503
        assert {name: value for (name, _), value in daemon.metrics().series.items()} == {
            SUCCESSFUL: 0, "thpmon_config_restart_needed": 0}
        assert daemon.request("/-/healthy").status == 200
        write("conf", "nonsense\n")
        reload(daemon, status=1)
        assert status(daemon) == 503
        configure()
        reload(daemon)
        assert (status(daemon), daemon.metrics().get(SUCCESSFUL)) == (200, 1)


def test_a_token_whose_file_is_gone_opens_nothing():
    with serve(TOKEN) as daemon:
        os.unlink("token")
        reload(daemon, status=1)
        assert (status(daemon), status(daemon, "old")) == (401, 503)
        text = daemon.get("/metrics", headers={"Authorization": "Bearer old"})
        assert Metrics(text).get(SUCCESSFUL) == 0


@pytest.mark.parametrize("name", ["token", "{}/token"])
def test_a_credential_makes_it_end_for_a_restart(tmp_path, name):
    with serve(env={"CREDENTIALS_DIRECTORY": str(tmp_path)}) as daemon:
        assert "changed: nothing" in reload(daemon)
        configure(f"bearer-token-file = {name.format(tmp_path)}\n")
        assert "by a restart" in reload(daemon)
        assert status(daemon) is None
        assert daemon.process.wait(60) == 75


@pytest.mark.parametrize("flag, content, exit_status", [
    ("--web.bearer-token-file", "old\n", 0), ("--config", "[web]\n" + TOKEN, 1)])
def test_a_pipe_that_was_read_at_start_keeps_the_port_shut(flag, content, exit_status):
    reading, writing = os.pipe()
    os.write(writing, content.encode())
    os.close(writing)
    with Daemon("--bench.interval=0", "--no-trace", f"{flag}=/dev/fd/{reading}",
                pass_fds=[reading]) as daemon:
        os.close(reading)
        reload(daemon, status=exit_status)
        assert (status(daemon), status(daemon, "old")) == (401, 200)


@pytest.mark.parametrize("operands", [[], ["0"], ["x"], ["--", "-1"]])
def test_the_units_helper_needs_one_pid(operands):
    assert "PID" in run("reload", *operands, status=2).stderr
