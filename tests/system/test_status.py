"""`GET /` for curl and for a browser, and /api/v1/history."""
import json
import re

import pytest

from support.browser import Browser
from support.harness import Daemon, wait_for
from support.made_host import FILES, THP, make_host, write

HTML = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}
HOSTILE = "<img src=x onerror=alert(1)>'\"&"


def replay(root, changes=None):
    return Daemon("--root", make_host(root, changes), "--findings.interval=100ms")


def minutes(daemon):
    return daemon.json("/api/v1/history")["minutes"]


def test_curl_gets_one_screen():
    with Daemon("--bench.interval=0") as daemon:
        response = daemon.request("/", headers={"Accept": "*/*"})
    lines = response.body.decode().splitlines()
    assert response.headers["Content-Type"] == "text/plain; charset=utf-8"
    assert lines[0].startswith("Verdict: ")
    assert {"Policy", "Huge page use", "Not observed"} <= set(lines)
    assert max(map(len, lines)) <= 80


def test_since_tells_of_stalls_and_policy_changes(tmp_path):
    with replay(tmp_path) as daemon:
        wait_for(lambda: minutes(daemon))
        (tmp_path / "new").write_text(FILES["proc/vmstat"].replace("stall 42", "stall 542"))
        (tmp_path / "new").replace(tmp_path / "proc/vmstat")
        write(tmp_path, {f"{THP}/enabled": "[always] madvise never\n",
                         f"{THP}/hugepages-64kB/enabled": "always inherit [madvise] never\n",
                         "proc/sys/vm/compaction_proactiveness": "0\n"})

        def changes():
            return sorted(tuple(change.values()) for minute in minutes(daemon)
                          for change in minute["policy_changes"])

        wait_for(lambda: len(changes()) == 3)
        assert changes() == [("enabled", "madvise", "always"),
                             ("hugepages-64kB/enabled", "never", "madvise"),
                             ("sysctl_compaction_proactiveness", "20", "0")]
        text = daemon.get("/?since=30m")
    assert max(map(len, text.splitlines())) <= 80
    words = " ".join(text.split())
    assert "Stalls: 500 in compaction, 0 in reclaim. Stall times are not traced." in words
    assert "policy: enabled changed from madvise to always" in words
    assert "None of thpmon's own rounds ran" in words


@pytest.mark.parametrize("since", ["30", "soon", "-5m", "0", "25h", "", "%1b[2J"])
def test_a_bad_since_is_refused(tmp_path, since):
    with replay(tmp_path) as daemon:
        page, api = (daemon.request(f"{path}?since={since}") for path in ("/", "/api/v1/history"))
    assert page.status == api.status == 400
    assert b"up to 24h" in page.body and b"\x1b" not in page.body
    assert "up to 24h" in json.loads(api.body)["error"]


def test_every_real_host_gets_a_page(hosts):
    roots = [path.parent for path in hosts.glob("*/proc")]
    assert roots
    for root in roots:
        with Daemon("--root", root) as daemon:
            page = daemon.get("/?since=1h", headers=HTML)
            assert f"<b>{daemon.json('/api/v1/report')['verdict']}</b>" in page
            assert not re.search(r"(?<![a-z])(nan|inf)(?![a-z])", page), root


@pytest.mark.slow
def test_the_page_in_chromium(tmp_path):
    changes = {"proc/cpuinfo": f"model name : {HOSTILE}\n", "proc/uptime": "86400.00 1.00\n",
               "proc/cmdline": "transparent_hugepage=never\n"}
    with replay(tmp_path, changes) as daemon, Browser() as browser:
        policy = daemon.request("/", headers=HTML).headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy
        url = f"http://127.0.0.1:{daemon.port}/?since=30m"
        wait_for(lambda: daemon.json("/api/v1/report")["findings"])
        for width, scheme, paper in (1280, "light", "255, 255, 255"), (360, "dark", "18, 22, 28"):
            browser.open(url, width, scheme)
            assert paper in browser.evaluate("getComputedStyle(document.body).backgroundColor")
            assert browser.evaluate("document.documentElement.scrollWidth") <= width
            assert HOSTILE in browser.evaluate("document.body.innerText")
            assert browser.evaluate("document.querySelectorAll('img, script').length") == 0
            assert "echo " in browser.evaluate("document.querySelector('article pre').innerText")
            plots = browser.evaluate("[...document.querySelectorAll('svg')].map(s => s.ariaLabel)")
            assert {f"Node {node}: free memory by block size" for node in (0, 2)} <= set(plots)
            assert browser.seen("Log.entryAdded") == []
            assert {sent["request"]["url"] for sent in browser.seen("Network.requestWillBeSent")
                    } <= {url, "data:,"}
