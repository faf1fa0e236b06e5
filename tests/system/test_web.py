"""The web server's encodings, addresses and limits, and clients that misbehave."""
import contextlib
import gzip
import http.client
import json
import os
import select
import socket
import ssl
import time

import pytest

from support.certificates import TLS, make_certificates
from support.harness import Daemon, Metrics, run, wait_for
from support.load import run_clients
from support.made_host import make_host
from support.prometheus import Prometheus, job

QUIET = ["--bench.interval=0", "--no-trace"]
LIMIT, REQUEST_SECONDS = 64, 10
REQUEST = b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n"
POST = b"POST /api/v1/benchmarks HTTP/1.1\r\nHost: x\r\n"


@pytest.fixture(scope="module")
def daemon():
    with Daemon(*QUIET) as running:
        yield running


@pytest.fixture
def connect():
    with contextlib.ExitStack() as stack:
        def connect(daemon, data=b""):
            link = stack.enter_context(socket.create_connection(("127.0.0.1", daemon.port), 60))
            with contextlib.suppress(ConnectionError):
                link.sendall(data)
            return link
        yield connect


def hung_up(link):
    poll = select.poll()
    poll.register(link, select.POLLRDHUP)
    return bool(poll.poll(0))


def socket_names(daemon):
    """Of TCP alone, since each scan has a socket of another kind while it runs."""
    names = set()
    for entry in os.scandir(f"/proc/{daemon.pid}/fd"):
        with contextlib.suppress(OSError):
            if os.getxattr(entry, "system.sockprotoname").startswith(b"TCP"):
                names.add(os.readlink(entry))
    assert names, "not even the listener was found"
    return names


def sockets_of(daemon):
    return len(socket_names(daemon))


def scrape(link):
    link.sendall(REQUEST)
    response = http.client.HTTPResponse(link)
    response.begin()
    assert b"thpmon_build_info" in response.read()
    return link


@pytest.mark.parametrize("accepted, compressed", [
    ("gzip", True), ("br, GZIP;q=0.5", True), ("gzip, br;q=0", True), ("gzip;q=0", False),
    ("gzip; q=0.0, br", False), ("identity", False), ("", False)])
def test_gzip_on_request(daemon, accepted, compressed):
    response = daemon.request("/metrics", headers={"Accept-Encoding": accepted})
    assert response.getheader("Content-Encoding") == ("gzip" if compressed else None)
    text = gzip.decompress(response.body) if compressed else response.body
    assert Metrics(text.decode()).get("thpmon_build_info") == 1
    assert (len(response.body) < len(text) / 3) == compressed


def test_several_addresses():
    with Daemon(*QUIET, listen=["127.0.0.1:0", "127.0.0.1:0", "127.0.0.2:0"]) as daemon:
        for address in zip(["127.0.0.1", "127.0.0.1", "127.0.0.2"], daemon.ports, strict=True):
            with socket.create_connection(address) as link:
                link.sendall(REQUEST)
                assert link.recv(12) == b"HTTP/1.1 200"
    assert "16 addresses" in run("serve", *["--web.listen-address=127.0.0.1:0"] * 17,
                                 status=1).stderr


def test_an_address_given_twice_is_one():
    with socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        with Daemon(*QUIET, listen=[f"127.0.0.1:{port}"] * 2) as daemon:
            assert daemon.ports == [port]


def test_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("no IPv6 loopback")
    with Daemon(*QUIET, listen=["[::1]:0"]) as daemon:
        with socket.create_connection(("::1", daemon.port)) as link:
            link.sendall(REQUEST)
            assert link.recv(12) == b"HTTP/1.1 200"


def test_a_passed_socket_replaces_the_addresses():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        pass_on = ["sh", "-c", 'LISTEN_FDS=1 LISTEN_PID=$$ exec "$@" 3<&0 </dev/null', "sh"]
        with socket.create_connection(listener.getsockname(), 60) as early:
            early.sendall(REQUEST)
            with Daemon(*QUIET, prefix=pass_on, stdin=listener) as daemon:
                assert daemon.ports == [listener.getsockname()[1]]
                assert early.recv(12) == b"HTTP/1.1 200"
                assert "replaces web.listen-address" in daemon.log


def test_post_is_refused_by_default(daemon):
    assert daemon.request("/api/v1/benchmarks", "POST").status == 403
    metrics = daemon.metrics()
    assert metrics.get("thpmon_bench_rounds_total") == metrics.get("thpmon_bench_running") == 0


def test_post_starts_one_round_a_minute():
    with Daemon(*QUIET, "--web.enable-bench-post", "--bench.budget=100ms") as daemon:
        response = daemon.request("/api/v1/benchmarks", "POST")
        answer = json.loads(response.body)
        assert (response.status, answer["running"], answer.get("reason")) == (202, True, None)
        assert daemon.request("/api/v1/benchmarks", "POST").status in (409, 429)
        wait_for(lambda: daemon.metrics().get("thpmon_bench_rounds_total") == 1)
        response = daemon.request("/api/v1/benchmarks", "POST")
        assert (response.status, response.getheader("Retry-After")) == (429, "60")


def test_post_to_a_replay(tmp_path):
    with Daemon("--root", make_host(tmp_path), "--web.enable-bench-post") as daemon:
        response = daemon.request("/api/v1/benchmarks", "POST")
    assert response.status == 409 and b"capture" in response.body


def head_of(size):
    start, end = REQUEST[:-2] + b"X: ", b"\r\n\r\n"
    return start + b"x" * (size - len(start) - len(end)) + end


@pytest.mark.parametrize("data, status", [
    (head_of(8192), 200), (head_of(8193), 431), (head_of(1 << 16)[:-4], 431),
    (b"GET /" + b"x" * (1 << 16), 414), (REQUEST[:-2] + b"a: b\r\n" * 5000, 431),
    (POST + b"Content-Length: 1000000000\r\n\r\n", 413),
    (POST + b"Content-Length: -1\r\n\r\n", 400),
], ids=lambda value: str(len(value)) if isinstance(value, bytes) else None)
def test_oversized_requests_are_refused_before_their_end(daemon, connect, data, status):
    assert connect(daemon, data).recv(12) == b"HTTP/1.1 %d" % status


def test_an_endless_body_is_cut_off(daemon, connect):
    link = connect(daemon, POST + b"Transfer-Encoding: chunked\r\n\r\n")
    with pytest.raises(ConnectionError):
        for _ in range(20000):
            link.sendall(b"1000\r\n" + b"x" * 4096 + b"\r\n")


def test_pipelined_requests_are_all_answered(daemon, connect):
    link = connect(daemon, REQUEST * 20 + b"GET /-/healthy HTTP/1.0\r\n\r\n")
    assert link.makefile("rb").read().count(b"HTTP/1.1 200 OK") == 21


def test_a_client_that_half_closes_after_its_request_is_answered(daemon, connect):
    link = connect(daemon, REQUEST)
    link.shutdown(socket.SHUT_WR)
    assert b"thpmon_build_info" in link.makefile("rb").read()


def half_closed(connect, daemon):
    link = connect(daemon, REQUEST[:10])
    link.shutdown(socket.SHUT_WR)
    return link


HOGS = {
    "idle": lambda connect, daemon: connect(daemon),
    "slow head": lambda connect, daemon: connect(daemon, REQUEST[:-2]),
    "slow body": lambda connect, daemon: connect(daemon, POST + b"Content-Length: 100\r\n\r\nx"),
    "kept alive": lambda connect, daemon: connect(daemon, REQUEST),
    "half closed": half_closed,
}


@pytest.mark.parametrize("hog", HOGS)
def test_the_oldest_hog_makes_room(connect, hog):
    with Daemon(*QUIET) as daemon:
        own = sockets_of(daemon)
        links = [HOGS[hog](connect, daemon) for _ in range(3 * LIMIT)]
        assert daemon.metrics().get("thpmon_build_info") == 1
        assert sockets_of(daemon) <= own + LIMIT
        assert hung_up(links[0])
        assert hog == "half closed" or not hung_up(links[-1]), "the scrape waited for a timeout"


@pytest.fixture
def tls(tmp_path):
    with Daemon(*QUIET, *TLS, cwd=make_certificates(tmp_path)) as running:
        yield running


@pytest.fixture
def secure(tls, tmp_path):
    context = ssl.create_default_context(cafile=tmp_path / "ca.crt")
    return lambda link: context.wrap_socket(link, server_hostname="127.0.0.1")


def test_unfinished_handshakes_make_room_and_cost_nothing(connect, tls, secure):
    links = [connect(tls, b"\x16\x03\x01\x02\x00\x01") for _ in range(3 * LIMIT)]
    with secure(connect(tls)) as link:
        link.sendall(REQUEST)
        assert link.recv(12) == b"HTTP/1.1 200"
    wait_for(tls.is_asleep)
    assert hung_up(links[0]) and not hung_up(links[-1])


def test_requests_that_share_a_tls_record_are_all_answered(connect, tls, secure):
    with secure(connect(tls)) as link:
        link.sendall(head_of(4000) * 10 + b"GET /-/healthy HTTP/1.0\r\n\r\n")
        assert link.makefile("rb").read().count(b"HTTP/1.1 200 OK") == 11


@pytest.mark.slow
def test_hogs_time_out_even_if_they_trickle_or_never_read_but_a_scraper_stays(connect):
    with Daemon(*QUIET) as daemon:
        own, scraper = sockets_of(daemon), scrape(connect(daemon))
        start = time.monotonic()
        links = [hog(connect, daemon) for name, hog in HOGS.items() if name != "kept alive"]
        tricklers = [connect(daemon), scrape(connect(daemon))]
        for link in tricklers:
            link.sendall(REQUEST[:-2] + b"X: ")
        connect(daemon, REQUEST * 1000)

        def trickle():
            for link in tricklers:
                with contextlib.suppress(ConnectionError):
                    link.send(b"x")
            return all(map(hung_up, tricklers))

        assert daemon.metrics().get("thpmon_build_info") == 1
        wait_for(trickle, 6 * REQUEST_SECONDS)
        assert time.monotonic() - start >= REQUEST_SECONDS
        wait_for(lambda: sockets_of(daemon) == own + 1 and all(map(hung_up, links)),
                 6 * REQUEST_SECONDS)
        scrape(scraper)


def test_an_idle_connection_is_closed_in_the_end(connect):
    with Daemon(*QUIET, "--web.idle-timeout=1s") as daemon:
        start, link = time.monotonic(), scrape(connect(daemon))
        wait_for(lambda: hung_up(link))
        assert time.monotonic() - start >= 1


def test_clients_leave_no_descriptor():
    with Daemon(*QUIET) as daemon:
        own = sockets_of(daemon)
        assert run_clients(daemon.port, 4, lambda requests: requests == 20) == {"good": 80}
        wait_for(lambda: sockets_of(daemon) == own)


@pytest.mark.slow
def test_prometheus_keeps_its_connection():
    def sockets():
        """Those of the daemon, once Prometheus has stored one more scrape."""
        scrapes = prometheus.query("count_over_time(up[1h])")
        wait_for(lambda: prometheus.query("count_over_time(up[1h])") != scrapes)
        return socket_names(daemon)

    with Daemon(*QUIET, "--no-collector.cgroups") as daemon:  # a scan has a socket too
        own = socket_names(daemon)
        with Prometheus(job("thpmon", daemon.port, scrape_interval="15s")) as prometheus:
            assert sockets() == sockets() > own
            assert prometheus.query("min_over_time(up[1h])")[0][1] == 1
            assert prometheus.query("thpmon_vmstat_pgfault_total")[0][1] > 0


@pytest.mark.slow
def test_as_many_clients_as_the_limit():
    with Daemon("--bench.interval=1s", "--bench.budget=100ms") as daemon:
        outcomes = run_clients(daemon.port, LIMIT, lambda requests: requests == 20)
    assert outcomes == {"good": 20 * LIMIT}
