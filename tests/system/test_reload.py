"""SIGHUP: what applies at once, what waits for a restart, and what a bad file does."""
import contextlib
import os
import re
import signal
from pathlib import Path

import pytest

from support.harness import Daemon, run, wait_for
from support.made_host import make_host

ROUNDS_OFF = "[bench]\ninterval = 0\nbudget = 100ms\n"


@pytest.fixture
def conf(tmp_path):
    (tmp_path / "thpmon.conf").write_text(ROUNDS_OFF)
    return tmp_path / "thpmon.conf"


def test_a_threshold_applies_at_once(conf, tmp_path):
    def found():
        return daemon.metrics().find("thpmon_finding", id="page_table_bloat")

    root = make_host(tmp_path / "host")
    with open(root / "proc/meminfo", "a") as meminfo:
        meminfo.write("PageTables: 200000 kB\n")
    with Daemon("--config", conf, "--root", root, "--findings.hold=0") as daemon:
        assert not found()
        conf.write_text(ROUNDS_OFF + "[findings]\npage-table-size = 100M\n")
        assert "changed: findings.page-table-size\n" in daemon.reload()
        assert wait_for(found)


def test_the_schedule_applies_at_once(conf):
    with Daemon("--config", conf, "--no-trace") as daemon:
        assert daemon.metrics().get("thpmon_bench_next_round_timestamp_seconds") is None
        conf.write_text(ROUNDS_OFF.replace("= 0", "= 1h"))
        assert "changed: bench.interval\n" in daemon.reload()
        wait_for(lambda: daemon.metrics().get("thpmon_bench_rounds_total"))
        conf.write_text(ROUNDS_OFF)
        daemon.reload()
        assert daemon.metrics().get("thpmon_bench_next_round_timestamp_seconds") is None


def test_a_round_that_a_new_plan_ends_has_not_died(conf):
    def hold_a_round():
        for pid in daemon.children():
            with contextlib.suppress(OSError):
                if b"round" in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0"):
                    os.kill(pid, signal.SIGSTOP)
                    return True
        return False

    conf.write_text(ROUNDS_OFF.replace("= 0", "= 1s"))
    with Daemon("--config", conf, "--no-trace") as daemon:
        wait_for(hold_a_round)
        conf.write_text(ROUNDS_OFF + "experiments = chase\n")
        daemon.reload()
        wait_for(lambda: daemon.metrics().get("thpmon_bench_running") == 0)
        for reason in ("killed", "failed"):
            assert daemon.metrics().get("thpmon_bench_skips_total", reason=reason) == 0


def test_what_needs_a_restart_is_named_each_time(conf):
    with Daemon("--config", conf, "--no-trace") as daemon:
        conf.write_text(ROUNDS_OFF + "[storage]\nretention = 1d\n[web]\nenable-bench-post = yes")
        for changed in ("web.enable-bench-post", "nothing"):
            said = daemon.reload()
            assert "a restart is needed to change: storage.retention\n" in said
            assert f"changed: {changed}\n" in said
        assert daemon.request("/api/v1/benchmarks", "POST").status == 202
        assert daemon.metrics().get("thpmon_config_restart_needed") == 1
        conf.write_text(ROUNDS_OFF)
        daemon.reload()
        assert daemon.metrics().get("thpmon_config_restart_needed") == 0


def test_the_log_level_applies_at_once_and_to_children(conf):
    def levels_of_children():
        for pid in daemon.children():
            with contextlib.suppress(OSError, ValueError):
                words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
                yield words[words.index("--log.level") + 1]

    conf.write_text(ROUNDS_OFF.replace("= 0", "= 1s"))
    with Daemon("--config", conf, "--no-trace", "--cgroup.interval=100ms") as daemon:
        wait_for(lambda: "info" in levels_of_children())
        assert "debug" not in daemon.log
        conf.write_text(conf.read_text() + "[log]\nlevel = debug\n")
        assert "changed: log.level\n" in daemon.reload()
        wait_for(lambda: re.search("debug: child .* has ended", daemon.log))
        wait_for(lambda: "debug" in levels_of_children())


def test_a_level_hides_what_is_less_urgent(tmp_path):
    root = make_host(tmp_path)
    (root / "proc/vmstat").write_text("garbage")
    assert "vmstat" in run("metrics", "--root", root).stderr
    assert run("metrics", "--root", root, "--log.level=error").stderr == ""
    assert "nowhere" in run("metrics", "--root=/nowhere", "--log.level=error", status=2).stderr
    assert "debug, info, warning or error" in run("metrics", "--log.level=all", status=2).stderr


def test_flags_still_win(conf):
    with Daemon("--config", conf, "--no-trace", "--no-web.enable-bench-post") as daemon:
        conf.write_text(ROUNDS_OFF + "[web]\nenable-bench-post = true\n")
        assert "changed: nothing" in daemon.reload()
        assert daemon.request("/api/v1/benchmarks", "POST").status == 403


@pytest.mark.parametrize("content, words", [
    ("[collector]\nvmstat = true\n[bench]\ninterval = soon\n", "thpmon.conf:4"),
    ("[web]\ntls-cert-file = thpmon.crt\n", "TLS needs both"),
    (None, "No such file")])
def test_a_bad_file_changes_nothing(conf, content, words):
    conf.write_text(ROUNDS_OFF + "[collector]\nvmstat = false\n")
    with Daemon("--config", conf, "--no-trace") as daemon:
        conf.unlink()
        if content:
            conf.write_text(content)
        said = daemon.reload()
        assert "old settings stay" in said and words in said
        assert daemon.metrics().get("thpmon_vmstat_pgfault_total") is None
        assert daemon.metrics().get("thpmon_config_last_reload_successful") == 0
        conf.write_text(ROUNDS_OFF)
        assert "changed: collector.vmstat\n" in daemon.reload()
        assert daemon.metrics().get("thpmon_config_last_reload_successful") == 1
        assert daemon.metrics().get("thpmon_vmstat_pgfault_total") > 0
