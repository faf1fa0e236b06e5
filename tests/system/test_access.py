"""TLS, client certificates and the bearer token, as Prometheus and other clients meet them."""
import http.client
import shutil
import ssl
import subprocess

import pytest

from support.certificates import TLS, make_certificates
from support.harness import Daemon, run, wait_for
from support.prometheus import Prometheus, job

TOKEN = "c2VjcmV0-of.the_fleet="
ROUTES = ["/", "/metrics", "/metrics.json", "/api/v1/benchmarks", "/api/v1/stalls",
          "/api/v1/report", "/api/v1/history", "/nothing", "/-/healthy/../../metrics"]
CLIENT_CA = "--web.tls-client-ca-file=ca.crt"
BEARER = "--web.bearer-token-file=token"


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    directory = make_certificates(tmp_path_factory.mktemp("secrets"))
    (directory / "token").write_text(TOKEN + "\n")
    return directory


def serve(directory, *flags):
    return Daemon("--bench.interval=0", "--no-trace", *flags, cwd=directory)


def status_over_tls(daemon, secrets, path, client=None, method="GET"):
    context = ssl.create_default_context(cafile=secrets / "ca.crt")
    if client:
        context.load_cert_chain(secrets / f"{client}.crt", secrets / f"{client}.key")
    link = http.client.HTTPSConnection("127.0.0.1", daemon.port, timeout=60, context=context)
    link.request(method, path)
    with link.getresponse() as response:
        link.close()
        return response.status


@pytest.mark.slow
def test_prometheus_gets_in_with_the_right_credentials_only(secrets):
    def https(client=None, ca="ca"):
        files = {"ca_file": f"{ca}.crt"}
        if client:
            files |= {"cert_file": f"{client}.crt", "key_file": f"{client}.key"}
        return {"scheme": "https",
                "tls_config": {key: str(secrets / name) for key, name in files.items()}}

    token = {"authorization": {"credentials_file": str(secrets / "token")}}
    with (serve(secrets, *TLS) as tls, serve(secrets, *TLS, CLIENT_CA) as mutual,
          serve(secrets, BEARER) as bearer, serve(secrets, *TLS, CLIENT_CA, BEARER) as both):
        cases = {  # the daemon, the job's settings, and a part of the error that Prometheus shows
            "tls": (tls, https(), None),
            "plain to tls": (tls, {}, "Get "),
            "other authority": (tls, https(ca="other-ca"), "unknown authority"),
            "certificate": (mutual, https("client"), None),
            "no certificate": (mutual, https(), "403"),
            "foreign certificate": (mutual, https("foreign"), "403"),
            "token": (bearer, token, None),
            "no token": (bearer, {}, "401"),
            "wrong token": (bearer, {"authorization": {"credentials": TOKEN[:-1]}}, "401"),
            "both": (both, https("client") | token, None),
            "certificate alone": (both, https("client"), "401"),
            "token alone": (both, https() | token, "403"),
        }
        with Prometheus(*(job(name, daemon.port, **settings)
                          for name, (daemon, settings, _) in cases.items())) as prometheus:
            def outcomes():
                errors = {target["scrapePool"]: target["lastError"]
                          for target in prometheus.api("targets")["activeTargets"]}
                return {name for name, (_, _, error) in cases.items()
                        if error and error in errors.get(name, "")} | scraped()

            def scraped():
                return {labels["job"] for labels, _ in prometheus.query("thpmon_build_info")}

            wait_for(lambda: outcomes() == set(cases))
            assert scraped() == {name for name, (_, _, error) in cases.items() if not error}


def test_the_token_covers_every_route_but_health(secrets):
    with serve(secrets, BEARER, "--web.enable-bench-post") as daemon:
        for path in ROUTES:
            for method in ("GET", "HEAD", "POST"):
                response = daemon.request(path, method)
                assert response.status == 401, (method, path)
                assert response.getheader("WWW-Authenticate").startswith("Bearer")
        assert daemon.request("/-/healthy").status == 200
        for header, status in {
                f"Bearer {TOKEN}": 200, f"bearer  {TOKEN}": 200, f"Bearer {TOKEN}x": 401,
                f"Bearer {TOKEN.lower()}": 401, "Bearer ": 401, TOKEN: 401, f"Basic {TOKEN}": 401,
        }.items():
            assert daemon.request("/metrics", headers={"Authorization": header}).status == status
        assert TOKEN not in daemon.log


def test_a_client_certificate_covers_every_route_but_health(secrets):
    with serve(secrets, *TLS, CLIENT_CA) as daemon:
        for path in ROUTES:
            assert status_over_tls(daemon, secrets, path) == 403, path
        assert status_over_tls(daemon, secrets, "/-/healthy") == 200
        statuses = {client: status_over_tls(daemon, secrets, "/metrics", client)
                    for client in ("client", "foreign", "expired", "server")}
    assert statuses == {"client": 200, "foreign": 403, "expired": 403, "server": 403}


@pytest.mark.parametrize("version, accepted", [("1_1", False), ("1_2", True), ("1_3", True)])
def test_tls_versions(secrets, version, accepted):
    with serve(secrets, *TLS) as daemon:
        done = subprocess.run(["openssl", "s_client", f"-tls{version}", "-cipher", "ALL@SECLEVEL=0",
                               "-connect", f"127.0.0.1:{daemon.port}"], input=b"",
                              capture_output=True)
    assert (b"BEGIN CERTIFICATE" in done.stdout) == accepted


@pytest.mark.parametrize("content", [TOKEN, f"\ufeff{TOKEN}\r\n", f"\n  {TOKEN}\t\n\n"])
def test_a_token_file_as_people_save_it(tmp_path, content):
    (tmp_path / "token").write_text(content)
    with serve(tmp_path, BEARER) as daemon:
        assert daemon.get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"})


def test_pem_files_as_people_save_them(secrets, tmp_path):
    for name in ("server.crt", "server.key", "ca.crt"):
        text = (secrets / name).read_text()
        (tmp_path / name).write_bytes(f"\ufeff{text}\n".replace("\n", "\r\n").encode())
    with serve(tmp_path, *TLS, CLIENT_CA) as daemon:
        assert status_over_tls(daemon, secrets, "/metrics", "client") == 200


@pytest.mark.parametrize("check", [[], ["--config.check"]])
@pytest.mark.parametrize("name, spoil, words", [
    ("token", None, "web.bearer-token-file: token: No such file"),
    ("token", lambda text: "", "no token"),
    ("token", lambda text: " \r\n", "no token"),
    ("token", lambda text: text * 2, "more than one line"),
    ("token", lambda text: "Bearer " + text, "without blanks"),
    ("token", lambda text: "x" * 5000, "limit"),
    ("server.crt", None, "No such file"),
    ("server.crt", lambda text: "", "not a PEM certificate"),
    ("server.crt", lambda text: text[:200], "not a PEM certificate"),
    ("server.key", lambda text: text[:100], "unencrypted key"),
    ("server.key", "client.key", "do not match"),
    ("ca.crt", None, "web.tls-client-ca-file: ca.crt: No such file"),
    ("ca.crt", lambda text: "", "no PEM certificate"),
    ("ca.crt", "client.key", "no PEM certificate"),
])
def test_a_bad_secret_stops_start_up(secrets, tmp_path, check, name, spoil, words,
                                     monkeypatch, tmp_path_factory):
    # GnuTLS 3.7 leaks a certificate that it fails to import.
    known = tmp_path_factory.mktemp("leaks") / "known"
    known.write_text("leak:gnutls_x509_crt_init\n")
    monkeypatch.setenv("LSAN_OPTIONS", f"suppressions={known}:print_suppressions=0")
    shutil.copytree(secrets, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).unlink()
    if callable(spoil):
        (tmp_path / name).write_text(spoil((secrets / name).read_text()))
    elif spoil:
        shutil.copy(secrets / spoil, tmp_path / name)
    line, = run("serve", "--web.listen-address=127.0.0.1:0", *TLS, CLIENT_CA, BEARER, *check,
                cwd=tmp_path, status=2, timeout=30).stderr.splitlines()
    assert name in line and words in line


@pytest.mark.parametrize("name, warns", [("server", False), ("expired", True)])
def test_an_expired_certificate_is_served_with_a_warning(secrets, name, warns):
    with serve(secrets, *(flag.replace("server", name) for flag in TLS)) as daemon:
        assert (f"{name}.crt has expired" in daemon.log) == warns


@pytest.mark.parametrize("check", [[], ["--config.check", "--no-config.check-secrets"]])
@pytest.mark.parametrize("flag, words", [
    (TLS[0], "needs both"), (TLS[1], "needs both"), (CLIENT_CA, "tls-client-ca-file is set"),
    ("--web.bearer-token-file=", "bearer-token-file"), ("--web.tls-cert-file=", "tls-cert-file")])
def test_half_a_setting_never_serves_openly(secrets, check, flag, words):
    assert words in run("serve", "--web.listen-address=127.0.0.1:0", flag, *check, cwd=secrets,
                        status=2, timeout=30).stderr
