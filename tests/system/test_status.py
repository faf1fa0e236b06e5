"""`GET /` for curl and for a browser, and /api/v1/history."""
import html
import json
import re

import pytest

from support.harness import Daemon, wait_for
from support.made_host import FILES, THP, make_host, write

HTML = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}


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
    assert b"since takes" in page.body and b"\x1b" not in page.body
    assert "since takes" in json.loads(api.body)["error"]


def test_every_real_host_gets_a_page(hosts):
    roots = [path.parent for path in hosts.glob("*/proc")]
    assert roots
    for root in roots:
        with Daemon("--root", root) as daemon:
            page = daemon.get("/?since=1h", headers=HTML)
            assert f"<b>{daemon.json('/api/v1/report')['verdict']}</b>" in page
            assert not re.search(r"(?<![a-z])(nan|inf)(?![a-z])", page), root


def test_the_page_says_why_there_is_no_gain():
    with Daemon("--no-trace", "--bench.backing=base,hugetlb-1g", "--bench.interval=1s",
                "--bench.experiments=chase", "--bench.deadline=15s") as daemon:
        [reason] = wait_for(lambda: [
            result["reason"] for result in daemon.json("/api/v1/benchmarks")["results"]
            if result["status"] == "skipped"][:1])
        assert reason in html.unescape(daemon.get("/", headers=HTML))
