"""Tracing on this kernel. The events are collapses of the tests' own memory, which change nothing
else on the host; stalls are made in tests/guest."""
import json
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.harness import Daemon, built_with_bpf, check_with_promtool, run_json, wait_for
from support.made_host import make_host
from support.prometheus import Prometheus, job
from support.tracing import (BTF, CAP_BPF, CAP_SYS_ADMIN, CROWD, ODD_NAMES, as_nobody, capabilities,
                             crowd, public_copy, settled, with_btf, without_tracepoint)

QUIET = "--bench.interval=0", "--no-collector.cgroups", "--trace.max-series=500"
COLLAPSES = "thpmon_task_collapses_total"

traced = pytest.mark.skipif(
    not (built_with_bpf() and BTF.exists() and capabilities() & CAP_SYS_ADMIN),
    reason="needs root, BTF and a build with BPF")


@pytest.fixture(scope="module")
def collapsing():
    if subprocess.run([CROWD, "collapse", "1", "probe"]).returncode:
        pytest.skip("MADV_COLLAPSE gives no huge page here")


@pytest.fixture(scope="module")
def binary():
    with tempfile.TemporaryDirectory() as directory:
        yield public_copy(directory)


def assert_runs_untraced(daemon, advice):
    metrics, response = settled(daemon), daemon.request("/api/v1/stalls")
    assert metrics.get("thpmon_collector_success", collector="trace") == 0
    assert metrics.get("thpmon_collector_success", collector="vmstat") == 1
    assert not re.search("^thpmon_(task|trace|compaction_duration)_", metrics.text, re.M)
    assert response.status == 503 and advice in json.loads(response.body)["error"]
    assert daemon.log.count("not tracing") == daemon.log.count(advice) == 1
    assert capabilities(daemon.pid) == 0


@traced
def test_everything_attaches_with_two_capabilities(binary):
    with Daemon(*QUIET, "--trace.fallbacks", binary=binary,
                prefix=as_nobody("bpf", "perfmon")) as daemon:
        metrics, stalls = daemon.metrics(), daemon.json("/api/v1/stalls")
        assert capabilities(daemon.pid) == CAP_BPF
    missing = {labels["feature"] for labels, value in metrics.find("thpmon_trace_attached")
               if not value}
    assert metrics.get("thpmon_collector_success", collector="trace") == 1
    assert missing <= {"file_scans", "file_collapses"}  # which older kernels lack
    for origin in "direct", "kcompactd", "proactive", "manual", "self":
        buckets = metrics.find("thpmon_compaction_duration_seconds_bucket", origin=origin)
        assert len(buckets) == 10
    assert list(stalls) == ["schema", "tasks", "events"]


@traced
@pytest.mark.parametrize("flags", [(), ("--trace.fallbacks",)])
def test_only_slow_paths_are_traced_and_the_zone_lock_on_request(flags):
    with Daemon(*QUIET, *flags) as daemon:
        held = "".join(path.read_text() for path in Path(f"/proc/{daemon.pid}/fdinfo").iterdir())
    tracepoints = re.findall(r"^tp_name:\s*(\w+)", held, re.M)
    assert len(tracepoints) == held.count("link_type:") > 10
    assert [name for name in tracepoints
            if not re.match("mm_(compaction|vmscan|khugepaged|collapse|migrate)_", name)] == \
        ["mm_page_alloc_extfrag"] * len(flags)


@traced
@pytest.mark.parametrize("granted", [(), ("bpf",), ("perfmon",)])
def test_without_privilege_it_says_once_what_to_grant(binary, granted):
    with Daemon(*QUIET, binary=binary, prefix=as_nobody(*granted)) as daemon:
        assert_runs_untraced(daemon, "CAP_BPF and CAP_PERFMON")


@traced
def test_without_btf_it_says_once_what_is_missing(tmp_path):
    (tmp_path / "btf").write_text("")
    with Daemon(*QUIET, prefix=with_btf(tmp_path / "btf")) as daemon:
        assert_runs_untraced(daemon, "CONFIG_DEBUG_INFO_BTF")


@pytest.mark.skipif(built_with_bpf(), reason="needs a build --without-bpf")
def test_a_build_without_bpf_says_so():
    with Daemon(*QUIET) as daemon:
        assert_runs_untraced(daemon, "--without-bpf")
    assert "--without-bpf" in run_json("top")["not_traced"]


@pytest.mark.parametrize("flag", ["--no-trace", "--root={}"])
def test_tracing_that_is_off_is_no_failure(tmp_path, flag):
    with Daemon(*QUIET, flag.format(make_host(tmp_path))) as daemon:
        assert not daemon.metrics().find("thpmon_collector_success", collector="trace")
        assert daemon.request("/api/v1/stalls").status == 503
        assert "tracing" not in daemon.log


@traced
@pytest.mark.parametrize("tracepoint, feature, metric", [
    ("mm_compaction_begin", "compaction", "thpmon_compaction_duration_seconds"),
    ("mm_vmscan_direct_reclaim_end", "reclaim", 'kind="reclaim"'),
    ("mm_compaction_kcompactd_wake", "kcompactd", "thpmon_kcompactd_wakeups_total"),
    ("mm_migrate_pages", "migration", "thpmon_migration_"),
])
def test_a_missing_tracepoint_costs_one_feature(collapsing, tmp_path, tracepoint, feature, metric):
    with Daemon(*QUIET, prefix=without_tracepoint(tracepoint, tmp_path)) as daemon:
        crowd("collapse", 1, "witness")
        metrics = settled(daemon)
        assert daemon.log.count(f"{feature} ({tracepoint}: not in this kernel)") == 1
    assert {labels["feature"] for labels, value in metrics.find("thpmon_trace_attached")
            if not value} - {"file_scans", "file_collapses"} == {feature}
    assert metric not in metrics.text
    assert metrics.get(COLLAPSES, comm="witness") == 1


@traced
def test_processes_that_are_gone_keep_their_names_however_odd(collapsing):
    with Daemon(*QUIET) as daemon:
        for name in ODD_NAMES:
            crowd("collapse", 1, name)
        metrics, document = settled(daemon), daemon.json("/metrics.json")
    check_with_promtool(metrics.text)
    paths = dict(line.split(":", 2)[1:] for line in
                 Path("/proc/self/cgroup").read_text().splitlines())
    for shown in ODD_NAMES.values():
        ((labels, value),) = metrics.find(COLLAPSES, comm=shown)
        assert {"labels": labels, "value": 1} in document["metrics"][COLLAPSES]["samples"]
        # In a cgroup namespace, /proc shows only the end of the path.
        assert labels["cgroup"].rstrip("/").endswith(paths.get("memory", paths.get("")).rstrip("/"))
    assert not metrics.find(COLLAPSES, comm="worker")


@traced
def test_an_idle_series_expires(collapsing):
    with Daemon(*QUIET, "--trace.expiry=1s") as daemon:
        crowd("collapse", 1, "brief")
        assert daemon.metrics().get(COLLAPSES, comm="brief") == 1
        wait_for(lambda: not daemon.metrics().find(COLLAPSES, comm="brief"))


@traced
def test_a_daemon_that_cannot_keep_up_loses_names_and_no_counts(collapsing):
    with Daemon("--bench.interval=0") as daemon:
        os.kill(daemon.pid, signal.SIGSTOP)
        crowd("collapse", 700, "p")
        os.kill(daemon.pid, signal.SIGCONT)
        metrics = settled(daemon)
    assert metrics.get("thpmon_trace_lost_events_total", reason="tasks_full") >= 700 - 512
    assert metrics.total(COLLAPSES) >= 700
    assert len(metrics.find(COLLAPSES)) <= 10 + 1


@traced
@pytest.mark.slow
def test_prometheus_sees_the_first_burst_of_a_new_series(collapsing):
    with Daemon(*QUIET) as daemon, Prometheus(job("thpmon", daemon.port)) as prometheus:
        wait_for(lambda: [value for _, value in prometheus.query("up") if value])
        # Stopped, so that no scrape falls inside the burst.
        os.kill(daemon.pid, signal.SIGSTOP)
        for _ in range(5):
            crowd("collapse", 1, "burst")
        os.kill(daemon.pid, signal.SIGCONT)
        series = COLLAPSES + '{comm="burst"}'
        ((_, increase),) = wait_for(lambda: prometheus.query(f"increase({series}[5m]) > 0"))
        assert increase >= 5  # it extrapolates
        assert prometheus.query(f"max_over_time({series}[5m])")[0][1] == 5
