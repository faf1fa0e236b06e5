"""The status page in a real Chromium, as an operator uses it."""
import os
import re
import time
import urllib.parse

import pytest

from programs.marks import under_madvise
from support.browser import Browser
from support.harness import Daemon, wait_for
from support.made_host import FILES, THP, make_host, write
from support.services import service
from support.stored import DAY, minute, write_days

pytestmark = pytest.mark.slow

HTML = {"Accept": "text/html"}
HOSTILE = "<img src=x onerror=alert(1)>'\"&"
OVERRIDDEN = {"proc/uptime": "86400.00 1.00\n", "proc/cmdline": "transparent_hugepage=never\n"}
QUICK = "--findings.interval=100ms", "--findings.hold=0", "--findings.clear=0"


@pytest.fixture(scope="module")
def browser():
    with Browser() as opened:
        yield opened


def url(daemon, path="/"):
    return f"http://127.0.0.1:{daemon.port}{path}"


def text(browser, selector="body"):
    return browser.evaluate(f"document.querySelector({selector!r})?.innerText ?? ''")


def follow(browser, selector):
    browser.open(browser.evaluate(f"document.querySelector({selector!r}).href"))


def test_it_is_self_contained_and_fits_any_screen(tmp_path, browser):
    make_host(tmp_path, {**OVERRIDDEN, "proc/cpuinfo": f"model name : {HOSTILE}\n",
                         "proc/sys/kernel/hostname": f"{HOSTILE}\n"})
    with Daemon("--root", tmp_path, *QUICK) as daemon:
        policy = daemon.request("/", headers=HTML).headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy
        wait_for(lambda: daemon.json("/api/v1/report")["findings"])
        for width, scheme, paper in (1280, "light", "255, 255, 255"), (320, "dark", "18, 22, 28"):
            browser.open(url(daemon), width, scheme)
            assert paper in browser.evaluate("getComputedStyle(document.body).backgroundColor")
            assert browser.evaluate("document.documentElement.scrollWidth") <= width
            assert browser.evaluate("document.title").startswith(f"Replay of {HOSTILE}: warning")
            assert "has no past" in text(browser, "#timeline")
            assert browser.evaluate("document.querySelectorAll('img, [href$=stalls]').length") == 0
            assert re.fullmatch("echo [^#]*", text(browser, ".undo code"))
            assert browser.evaluate("Math.min(...[...document.querySelectorAll('svg text')].map("
                                    "t => parseFloat(getComputedStyle(t).fontSize) "
                                    "* t.getScreenCTM().a))") >= 11
            assert browser.evaluate("policy.getBoundingClientRect().top") < 600
            assert browser.seen("Log.entryAdded") == []
            assert {sent["request"]["url"] for sent in browser.seen("Network.requestWillBeSent")
                    } <= {url(daemon), "data:,"}
        assert "as root" in text(browser, "article")
        follow(browser, "article a")
        assert text(browser, ":target") == "policy_override"
        assert not re.search(r"\]\(|`|\*\*", text(browser))


def test_it_follows_the_host_and_says_when_it_cannot(tmp_path, browser):
    make_host(tmp_path, {"proc/sys/kernel/hostname": "db7\n"})
    with Daemon(f"--path.procfs={tmp_path}/proc", f"--path.sysfs={tmp_path}/sys", "--no-trace",
                "--bench.interval=0", *QUICK) as daemon:
        wait_for(lambda: daemon.json("/api/v1/report")["verdict"] == "healthy")
        browser.open(url(daemon))
        assert browser.evaluate("document.title").startswith("db7: healthy")
        selected = browser.evaluate("getSelection().selectAllChildren(policy), scrollTo(0, 40), "
                                    "getSelection().toString()")
        write(tmp_path, {"new": FILES["proc/meminfo"] + "PageTables: 900000 kB\n",
                         f"{THP}/defrag": "[always] defer defer+madvise madvise never\n"})
        (tmp_path / "new").rename(tmp_path / "proc/meminfo")
        wait_for(lambda: "page_table_bloat" in text(browser, "article"))
        assert browser.evaluate("document.title").startswith("db7: warning")
        assert browser.evaluate("getSelection().toString()") == selected
        assert browser.evaluate("scrollY") >= 40
        browser.evaluate("getSelection().removeAllRanges(), 0")
        wait_for(lambda: "defrag always" in text(browser, "#policy"))
    wait_for(lambda: "Lost contact" in text(browser, "header"))
    assert browser.evaluate("document.title").startswith("no contact")


def test_the_plots_follow_the_span(tmp_path, browser):
    def points():
        return browser.evaluate("[...document.querySelectorAll('[aria-label=\"Stalls a second\"] "
                                ".spot')].map(spot => spot.textContent)")

    now = int(time.time()) // 60 * 60
    write_days(tmp_path / "days", [minute(at, 1234560 * (at == now - 2 * DAY))
                                   for at in range(now - 3 * DAY, now, 60)])
    with Daemon("--root", make_host(tmp_path / "host"), "--storage.path",
                tmp_path / "days") as daemon:
        browser.open(url(daemon, "/?since=30m"))
        assert text(browser, "[aria-current]") == "30 minutes" and 25 <= len(points()) <= 32
        follow(browser, "[href^='?since=7d']")
        assert text(browser, "[aria-current]") == "7 days"
        assert len([point for point in points() if "compaction: 20576" in point]) == 1
        assert "\\x0a" not in text(browser)
        assert "1,234,560 in compaction" in text(browser, "#timeline")
        assert re.search(r"\d\d-\d\d \d\d:\d\d", browser.evaluate(
            "[...document.querySelectorAll('#timeline text')].map(t => t.textContent).join()"))
        x, y = browser.evaluate("(box => [box.x + 1, box.y + 20])("
                                "document.querySelector('.spot').getBoundingClientRect())")
        browser.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
        wait_for(lambda: "compaction: 0" in text(browser, "#readout"), 10)


@pytest.mark.parametrize("path", ["/status", "/metrics/", "/?since=banana", "/a/b/c"])
def test_a_wrong_address_has_a_way_back(tmp_path, browser, path):
    with Daemon("--root", make_host(tmp_path)) as daemon:
        browser.open(url(daemon, path))
        assert "banana" in text(browser) or "no such path" in text(browser)
        follow(browser, "nav a")
        assert "Replay of" in text(browser, "h1")


@pytest.mark.parametrize("since, until", [
    ("12 hours", "now"), ("00:00", ""), (time.strftime("%m-%d 00:00", time.gmtime()), "now")])
def test_the_form_takes_times_as_people_write_them(tmp_path, since, until):
    with Daemon("--root", make_host(tmp_path)) as daemon:
        query = urllib.parse.urlencode({"since": since, "until": until})
        assert daemon.request(f"/?{query}", headers=HTML).status == 200
        assert b"<form" in daemon.request("/?since=banana", headers=HTML).body


@under_madvise
def test_each_service_has_a_page_with_its_steps(browser):
    name = f"w {os.getpid() + 100000}"
    with service(f"name={name}", "malloc=300") as first, \
            service(f"name={name}", "private=300", "advise=huge", "every=16") as second, \
            Daemon("--bench.interval=0", "--no-trace", "--services.largest=50") as daemon:
        daemon.wait_for_collector("services")
        browser.open(url(daemon), 320)
        assert f"{name}@{first.pid}" in text(browser) and f"{name}@{second.pid}" in text(browser)
        browser.open(browser.evaluate(
            f"document.querySelector('td a[href$=\"{first.pid}\"]').href"), 320)
        assert "glibc.malloc.hugetlb=1" in text(browser)
        assert browser.evaluate("document.documentElement.scrollWidth") <= 320
        assert "waste" in daemon.get("/services/" + urllib.parse.quote(f"{name}@{second.pid}"))
        assert daemon.request("/services/absent").status == 404
