"""What a verdict says of lost evidence, of muted findings and of remedies that were applied."""
import re
import signal

import pytest

from support import synthetic
from support.harness import Daemon, run, wait_for
from support.made_host import FILES, THP, live_flags, make_host, write
from support.verdicts import report, verdict_of

QUICK = ["--findings.interval=100ms", "--findings.window=1s", "--findings.hold=0",
         "--findings.clear=200ms", "--no-trace", "--bench.interval=0"]
LARGE_TABLES = {"proc/meminfo": FILES["proc/meminfo"] + "PageTables: 900000 kB\n"}
IN_A_SERVICE = {
    "sys/fs/cgroup/cgroup.controllers": "memory\n",
    "sys/fs/cgroup/system.slice/memory.current": "1000000000\n",
    "sys/fs/cgroup/system.slice/db@1.service/memory.current": "1000000000\n",
    "sys/fs/cgroup/system.slice/db@1.service/memory.stat": "anon 9000000\npagetables 900000000\n"}


def words(text):
    return " ".join(text.split())


@pytest.mark.parametrize("changes, cause", [
    ({name: None for name in FILES if name.startswith("proc/")}, "No such file"),
    ({"proc/vmstat": None, "thpmon-capture": "format 1\n"}, "proc/vmstat: No such file"),
    ({"proc/vmstat": FILES["proc/vmstat"][:-2]}, "proc/vmstat: is cut off"),
    ({"proc/vmstat": FILES["proc/vmstat"] + "what now\n"}, "proc/vmstat: expected a name"),
    ({"proc/meminfo": ""}, "proc/meminfo: is empty"),
    ({"proc/buddyinfo": "Node x\n"}, "proc/buddyinfo: expected a node"),
    ({f"sys/devices/system/node/node{n}/x": "" for n in range(1100)}, "1100 nodes, and the limit"),
], ids="empty_proc no_vmstat cut bad_line meminfo buddyinfo nodes".split())
def test_lost_evidence_is_unknown_with_its_cause(tmp_path, changes, cause):
    verdict = report("--root", make_host(tmp_path, changes))
    assert verdict["verdict"] == "unknown" and cause in verdict["summary"]
    assert any(cause in reason for reason in verdict.unknown.values())
    assert any(cause in lost["reason"] for lost in verdict["coverage"]["lost"])
    assert cause in words(run("report", "--check", "--root", tmp_path, status=3).stdout)


def test_a_warning_outranks_a_loss_and_names_it(tmp_path):
    verdict = report("--root", make_host(tmp_path, {**LARGE_TABLES, "proc/vmstat": ""}))
    assert verdict["verdict"] == "warning" and "could not read vmstat" in verdict["summary"]


def test_healthy_says_how_much_was_judged(tmp_path):
    files = synthetic.host(cgroups=3) | synthetic.meminfo(MemAvailable=1 << 40)
    files["sys/fs/cgroup/app1.service/memory.current"] = "garbage"
    verdict = report("--root", synthetic.write(tmp_path, files))
    coverage = verdict["coverage"]
    assert verdict["verdict"] == "healthy"
    assert coverage["rules"] - coverage["rules_judged"] == len(verdict.unknown) > 0
    assert verdict["summary"].endswith(
        f"; {coverage['rules_judged']} of {coverage['rules']} rules judged; 1 cgroup skipped; "
        "impossible: MemAvailable exceeds MemTotal")


@pytest.mark.parametrize("spoilt, cause", [
    (None, "No such file"), (LARGE_TABLES["proc/meminfo"] + "?\n", "expected a name"),
    (FILES["proc/meminfo"], "figures have vanished")], ids=["gone", "bad_line", "shorter"])
def test_a_warning_does_not_end_by_losing_its_evidence(tmp_path, spoilt, cause):
    make_host(tmp_path, LARGE_TABLES)
    with Daemon(*live_flags(tmp_path), *QUICK, "--findings.clear=0") as daemon:
        assert verdict_of(daemon)["verdict"] == "warning"
        write(tmp_path, {"proc/meminfo": spoilt})
        verdict = wait_for(lambda: (seen := verdict_of(daemon))["verdict"] != "warning" and seen)
        finding = verdict.finding("page_table_bloat")
        assert verdict["verdict"] == finding["state"] == "unknown"
        assert cause in verdict["summary"] and cause in finding["summary"]
        assert not [step for step in finding["steps"] if "command" in step]
        assert daemon.metrics().find("thpmon_finding") and "ended" not in daemon.log
        write(tmp_path, {"proc/meminfo": FILES["proc/meminfo"] + "PageTables: 9 kB\n"})
        wait_for(lambda: verdict_of(daemon)["verdict"] == "healthy")


@pytest.mark.parametrize("mute, muted", [
    ("page_table_bloat", True), ("thp_bloat", False), ("page_table_bloat:*", True),
    ("page_table_bloat:/system.slice/db@1.service", True), ("page_table_bloat:db@*.service", True),
    ("page_table_bloat:/system.slice/", True), ("page_table_bloat:/sys*/db*", True),
    ("page_table_bloat:db@1", True), ("page_table_bloat:db", False),
    ("page_table_bloat:/system", False), ("page_table_bloat:/db@1.service", False)])
def test_a_muted_finding_is_listed_and_leaves_the_verdict_alone(tmp_path, mute, muted):
    flags = ["--root", make_host(tmp_path, LARGE_TABLES | IN_A_SERVICE),
             "--findings.mute=thp_slower", "--findings.mute", mute]
    verdict = report(*flags)
    assert verdict.finding("page_table_bloat")["muted"] == muted
    assert ("1 muted" in verdict["summary"]) == muted
    text = run("report", "--check", *flags, status=int(not muted)).stdout
    assert ("WARNING page_table_bloat, muted\n" in text) == muted


@pytest.mark.parametrize("target, muted", [
    ("5a5b" * 16, True), ("5a5b" * 3, True), ("5a5c" * 3, False), ("5a5", False)])
def test_a_container_is_muted_by_its_id(tmp_path, target, muted):
    files = {path.replace("db@1.service", f"docker-{'5a5b' * 16}.scope"): text
             for path, text in IN_A_SERVICE.items()}
    verdict = report("--root", make_host(tmp_path, LARGE_TABLES | files),
                     f"--findings.mute=page_table_bloat:{target}")
    assert verdict.finding("page_table_bloat")["muted"] == muted


@pytest.mark.parametrize("mute, cause", [
    ("thp_bloa", "expected one of allocation_stalls, "), ("", "no such finding"),
    ("thp_bloat:", "expected a cgroup")])
def test_a_mute_that_cannot_match_is_refused(mute, cause):
    for command in ["report"], ["serve", "--config.check"]:
        assert cause in run(*command, f"--findings.mute={mute}", status=2).stderr


def test_a_mute_is_reloaded_and_raises_no_alert(tmp_path):
    make_host(tmp_path, {**LARGE_TABLES, "conf": "[findings]\nmute = page_table_bloat\n"})
    with Daemon(*live_flags(tmp_path), *QUICK, "--config", tmp_path / "conf") as daemon:
        metrics = daemon.metrics()
        assert not metrics.find("thpmon_finding") + metrics.find("thpmon_finding_subject")
        assert metrics.get("thpmon_findings_muted", id="page_table_bloat") == 1
        write(tmp_path, {"conf": "[findings]\nmute = nothing\n"})
        daemon.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "no such finding" in daemon.log)
        wait_for(lambda: verdict_of(daemon)["verdict"] == "healthy")
        write(tmp_path, {"conf": "\n"})
        daemon.process.send_signal(signal.SIGHUP)
        wait_for(lambda: verdict_of(daemon)["verdict"] == "warning")


def test_an_undo_is_shown_at_once_and_outlasts_its_finding(tmp_path):
    undo = f"echo madvise > /{THP}/enabled"
    make_host(tmp_path, {"proc/cmdline": "transparent_hugepage=never\n"})
    with Daemon(*live_flags(tmp_path), *QUICK, "--findings.interval=1m",
                "--findings.clear=0") as daemon:
        assert verdict_of(daemon).step("policy_override", "echo never")["undo"] == undo
        write(tmp_path, {f"{THP}/enabled": "always madvise [never]\n"})
        assert "echo never" not in daemon.get("/") and undo in daemon.get("/")
        daemon.process.send_signal(signal.SIGHUP)
        verdict = wait_for(lambda: not (seen := verdict_of(daemon))["findings"] and seen)
        assert [(entry["first"], entry["now"], entry["undo"]) for entry in verdict["applied"]] == [
            ("madvise", "never", undo)]
        assert re.search(f"Applied for policy_override .* # undo: {undo}", words(daemon.get("/")))


def test_a_daemon_is_not_healthy_before_its_first_window(tmp_path):
    with Daemon(*live_flags(make_host(tmp_path)), *QUICK, "--findings.interval=1m",
                "--findings.window=10m") as daemon:
        assert verdict_of(daemon)["verdict"] == "unknown"
