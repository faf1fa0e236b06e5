"""The daemon's verdict, on a made-up host whose files the tests change."""
import re
import signal

import pytest

from support.harness import Daemon, check_with_promtool, run, wait_for
from support.made_cgroups import MOUNT, v2
from support.made_host import FILES, make_host, write
from support.verdicts import report, verdict_of

QUICK = ["--findings.interval=100ms", "--findings.window=1s", "--findings.hold=100ms",
         "--findings.clear=200ms"]


def replace(root, name, content):
    write(root, {"new": content})
    (root / "new").rename(root / name)


def set_stalls(root, total):
    replace(root, "proc/vmstat",
            FILES["proc/vmstat"].replace("compact_stall 42", f"compact_stall {total}"))


def log_of_findings(daemon):
    return re.findall(r"finding (.*)", daemon.log)


@pytest.fixture
def as_live(tmp_path):
    """The flags that make the made-up host pass for the running one."""
    make_host(tmp_path)
    return [f"--path.procfs={tmp_path}/proc", f"--path.sysfs={tmp_path}/sys", "--no-trace",
            "--bench.interval=0"]


@pytest.mark.slow
def test_a_finding_starts_and_ends(tmp_path, as_live):
    set_stalls(tmp_path, 10**9)
    write(tmp_path, {"proc/uptime": "1000.00 0.00\n"})
    with Daemon(*as_live, *QUICK, "--findings.window=2s") as daemon:
        wait_for(lambda: verdict_of(daemon).is_clear_of("allocation_stalls"))
        assert not log_of_findings(daemon) and not daemon.metrics().find("thpmon_finding")

        total = iter(range(10**9 + 100, 2 * 10**9, 100))
        verdict = wait_for(lambda: set_stalls(tmp_path, next(total))
                           or (seen := verdict_of(daemon)).alarms and seen)
        assert verdict["verdict"] == "warning" and not verdict["window"]["since_boot"]
        finding = verdict.finding("allocation_stalls")
        assert 100 <= finding["evidence"]["compaction_stalls"] < next(total) - 10**9
        assert finding["since"] <= verdict["window"]["end"]
        metrics = wait_for(lambda: set_stalls(tmp_path, next(total))
                           or (seen := daemon.metrics()).find("thpmon_finding") and seen)
        assert metrics.find("thpmon_finding") == [
            ({"id": "allocation_stalls", "severity": "warning"}, 1)]
        check_with_promtool(metrics.text)

        wait_for(lambda: verdict_of(daemon).is_clear_of("allocation_stalls"))
        assert not daemon.metrics().find("thpmon_finding")
        assert re.fullmatch(r"allocation_stalls started \(warning\): Tasks stalled \d+ times .*",
                            log_of_findings(daemon)[0])
        assert log_of_findings(daemon)[-1] == "allocation_stalls ended"


def test_findings_are_logged_without_any_request(tmp_path, as_live):
    def set_page_tables(kb):
        replace(tmp_path, "proc/meminfo", FILES["proc/meminfo"] + f"PageTables: {kb} kB\n")

    with Daemon(*as_live, *QUICK) as daemon:
        for count, kb in enumerate([600000, 900000, 1000], 1):
            set_page_tables(kb)
            wait_for(lambda: len(log_of_findings(daemon)) == count)
        assert [line.split(":")[0] for line in log_of_findings(daemon)] == [
            "page_table_bloat started (info)", "page_table_bloat changed (warning)",
            "page_table_bloat ended"]


def bloated(path, usage=990 << 20):
    return {f"{MOUNT}{path}/{name}": text for name, text in {
        "memory.max": f"{1000 << 20}\n", "memory.current": f"{usage}\n",
        "memory.stat": f"anon {usage}\nanon_thp {400 << 20}\nactive_file 0\ninactive_file 0\n",
    }.items()}


def test_two_services_are_two_findings_in_every_output(tmp_path, as_live):
    paths = ["/<b>db", "/web"]
    write(tmp_path, {**v2(dict.fromkeys(paths, 1)), **bloated(paths[0]), **bloated(paths[1])})
    with Daemon(*as_live, *QUICK, "--cgroup.interval=1s") as daemon:
        wait_for(lambda: verdict_of(daemon).subjects("thp_bloat") == paths)
        metrics = daemon.metrics()
        assert metrics.find("thpmon_finding") == [({"id": "thp_bloat", "severity": "info"}, 1)]
        assert [labels["cgroup"] for labels, _ in
                metrics.find("thpmon_finding_subject", id="thp_bloat", kind="cgroup")] == paths
        check_with_promtool(metrics.text)
        text, page = daemon.get("/?since=1h"), daemon.get("/", headers={"Accept": "text/html"})
        for path in paths:
            assert f"\n  Cgroup: {path}\n" in text
            assert f"info thp_bloat started for cgroup {path}\n" in text
            assert f"finding thp_bloat started (info) for cgroup {path}: Possible" in daemon.log
        assert "thp_bloat for cgroup /&#60;b&#62;db" in page and "<b>db" not in page
        assert page.count("<article") == 2 and page.count("id='thp_bloat'") == 1

        replace(tmp_path, f"{MOUNT}/web/memory.current", f"{500 << 20}\n")
        wait_for(lambda: verdict_of(daemon).subjects("thp_bloat") == paths[:1])
        assert log_of_findings(daemon)[2:] == ["thp_bloat ended for cgroup /web"]
        assert daemon.metrics().get("thpmon_finding", id="thp_bloat", severity="info") == 1


def test_the_debug_log_says_why(tmp_path, as_live):
    def set_page_tables(kb):
        replace(tmp_path, "proc/meminfo", FILES["proc/meminfo"] + f"PageTables: {kb} kB\n")

    set_page_tables(1000)
    with Daemon(*as_live, *QUICK, "--log.level=debug") as daemon:
        wait_for(lambda: verdict_of(daemon)["verdict"] == "healthy")
        for kb, last_line in (600000, "raised to info"), (1000, "ended after info"):
            set_page_tables(kb)
            wait_for(lambda: f"rule page_table_bloat: {last_line}" in daemon.log)
        for words in ("bytes of page tables: 1.024e+06, below the threshold of 5.",
                      "nothing found on the host", "pending at info", "held at info"):
            assert f"rule page_table_bloat: {words}" in daemon.log
        assert "rule thp_slower: not judged: no benchmark results" in daemon.log
    assert "rule thp_slower: not judged" in run("report", "--root", tmp_path,
                                                "--log.level=debug").stderr
    assert not run("report", "--root", tmp_path).stderr


def test_thresholds_are_reloaded(tmp_path, as_live):
    write(tmp_path, {"proc/meminfo": FILES["proc/meminfo"] + "PageTables: 600000 kB\n",
                     "conf": "[findings]\npage-table-share = 20%\nhold = 0\nclear = 0\n"})
    with Daemon(*as_live, "--config", tmp_path / "conf", "--findings.interval=1m") as daemon:
        assert verdict_of(daemon).is_clear_of("page_table_bloat")
        for share, severities in ("5%", {"page_table_bloat": "info"}), ("20%", {}):
            replace(tmp_path, "conf", f"[findings]\npage-table-share={share}\nhold=0\nclear=0\n")
            daemon.process.send_signal(signal.SIGHUP)
            wait_for(lambda: verdict_of(daemon).severities == severities, 50)


def test_a_served_capture_has_the_verdict_of_report(tmp_path):
    make_host(tmp_path, {"proc/uptime": "1000.00 0.00\n"})
    set_stalls(tmp_path, 42000)
    expected = report("--root", tmp_path)
    assert expected.alarms == {"allocation_stalls"}
    with Daemon("--root", tmp_path) as daemon:
        assert verdict_of(daemon) == expected


def test_this_machine_is_healthy():
    with Daemon(*QUICK, "--bench.interval=0") as daemon:
        wait_for(lambda: verdict_of(daemon).is_clear_of("allocation_stalls"))
        assert verdict_of(daemon)["verdict"] == "healthy", verdict_of(daemon)
