"""The daemon on this kernel, as curl and Prometheus meet it."""
import json
import os
import re
import shutil
import socket
import tempfile
from pathlib import Path

import pytest

from guest.inside import vmstat
from support.harness import (THPMON, Daemon, Metrics, check_with_promtool, run, run_json,
                             run_metrics, wait_for)
from support.made_host import make_host
from support.prometheus import Prometheus, job


@pytest.fixture(scope="module")
def daemon():
    with Daemon("--bench.interval=0") as running:
        yield running


def as_series(document):
    assert document["schema"] == 1
    return {(name, frozenset(sample["labels"].items())): sample["value"]
            for name, family in document["metrics"].items() for sample in family["samples"]}


def test_promtool_finds_nothing(daemon):
    check_with_promtool(daemon.get("/metrics"))


def test_the_command_suits_the_textfile_directory():
    text = run("metrics").stdout
    check_with_promtool(text)
    assert all(name.startswith("thpmon_") for name, _ in Metrics(text).series)


def test_each_scrape_reads_vmstat_afresh(daemon):
    for _ in range(3):
        before, metrics, after = vmstat(), daemon.metrics(), vmstat()
        exported = {match[1]: value for (name, _), value in metrics.series.items()
                    if (match := re.fullmatch("thpmon_vmstat_(.*)_total", name))}
        assert {key for key in before if key.startswith(("thp_", "compact_"))} < set(exported)
        for key, value in exported.items():
            assert before[key] <= value <= after[key], key
        assert b"x" * (1 << 24)  # moves pgfault on


def test_the_policy_is_this_kernels(daemon):
    enabled = Path("/sys/kernel/mm/transparent_hugepage/enabled").read_text()
    metrics = daemon.metrics()
    assert metrics.get("thpmon_thp_mode_info", enabled=re.search(r"\[(.*)\]", enabled)[1]) == 1
    assert metrics.get("thpmon_host_info", kernel=os.uname().release) == 1


def test_text_and_json_agree_on_a_replay(tmp_path):
    def steady(series):
        return {key: value for key, value in series.items() if "duration" not in key[0]}

    make_host(tmp_path, {"proc/vmstat": f"thp_fault_alloc {2**64 - 1}\n"})
    assert steady(as_series(run_json("metrics", "--root", tmp_path))) == steady(
        run_metrics("--root", tmp_path).series)


def test_text_and_json_agree_live(daemon):
    def both():
        text, document = daemon.metrics(), daemon.json("/metrics.json")
        return set(text.series) == set(as_series(document)) and (text, document)

    text, document = wait_for(both, 10)
    for name, family in document["metrics"].items():
        if family["type"] == "histogram":
            name = name.rpartition("_")[0]
        assert f"# HELP {name} {family['help']}\n# TYPE {name} {family['type']}\n" in text.text


def test_process_series_describe_the_daemon(daemon):
    metrics = daemon.metrics()
    assert abs(metrics.get("process_open_fds") - len(os.listdir(f"/proc/{daemon.pid}/fd"))) <= 2
    resident = int(Path(f"/proc/{daemon.pid}/statm").read_text().split()[1]) * 4096
    assert metrics.get("process_resident_memory_bytes") == pytest.approx(resident, rel=0.2)


@pytest.mark.parametrize("path, kind", [
    ("/metrics", "text/plain; version=0.0.4"), ("/metrics.json", "application/json"),
    ("/api/v1/benchmarks", "application/json"), ("/-/healthy", "text/plain")])
def test_get_and_head(daemon, path, kind):
    response = daemon.request(path)
    assert response.status == 200 and response.body
    assert response.getheader("Content-Type").startswith(kind)
    with socket.create_connection(("127.0.0.1", daemon.port)) as link:
        link.sendall(f"HEAD {path} HTTP/1.0\r\n\r\n".encode())
        head, _, body = link.makefile("rb").read().partition(b"\r\n\r\n")
    assert b" 200 " in head and re.search(rb"Content-Length: [1-9]", head) and not body


@pytest.mark.parametrize("method, path, status, allowed", [
    ("GET", "/metric", 404, None), ("GET", "/metrics/", 404, None),
    ("GET", "/metrics%00", 404, None), ("POST", "/nothing", 404, None),
    ("GET", "/api/v1/nothing", 404, None), ("POST", "/metrics", 405, "GET, HEAD"),
    ("DELETE", "/api/v1/benchmarks", 405, "GET, HEAD, POST")])
def test_refusals(daemon, method, path, status, allowed):
    response = daemon.request(path, method)
    assert (response.status, response.getheader("Allow")) == (status, allowed)
    if path.startswith("/api"):
        assert list(json.loads(response.body)) == ["error"]


def test_a_port_in_use_is_one_line(daemon):
    done = run("serve", f"--web.listen-address=127.0.0.1:{daemon.port}", status=1)
    assert re.fullmatch(f"thpmon: .*{daemon.port}.*in use.*\n", done.stderr)


def test_it_runs_as_an_ordinary_user():
    as_user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        with Daemon("--bench.interval=0", binary=shutil.copy(THPMON, directory), cwd="/",
                    **as_user) as daemon:
            metrics = daemon.metrics()
    assert metrics.get("thpmon_vmstat_pgfault_total") > 0
    assert not metrics.find("thpmon_compaction_duration_seconds_count")


@pytest.mark.slow
def test_prometheus_scrapes_a_daemon():
    """Rounds repeat, since one whose faults are very slow shrinks until it has no speedup."""
    def has_the_gain():
        return [gain for _, gain in prometheus.query(
            'thpmon_bench_speedup_ratio{benchmark="chase"}')] == [
                daemon.metrics().get("thpmon_bench_speedup_ratio", benchmark="chase")]

    with Daemon("--bench.interval=15s", "--bench.deadline=15s") as daemon, \
            Prometheus(job("thpmon", daemon.port)) as prometheus:
        wait_for(has_the_gain, 300)
        assert wait_for(lambda: prometheus.query("rate(thpmon_vmstat_pgfault_total[1m]) > 0"))
        assert prometheus.query("min_over_time(up[1h])")[0][1] == 1
        metrics = daemon.metrics()
    check_with_promtool(metrics.text)
    if len(metrics.find("thpmon_node_memory_total_bytes")) == 1:
        assert len(metrics.series) <= 600
