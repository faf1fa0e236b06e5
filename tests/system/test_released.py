"""What a release offers must keep working. Each file in fixtures/released lists one part of that,
a fact a line, as the function of the same name saw it in release 0.1.0. Lines are only ever added.
"""
import json
import re
import socket
import subprocess
from pathlib import Path

import pytest

from support.harness import (SOURCE, Daemon, built_with_bpf, command_names, run, run_json,
                             run_metrics, wait_for)
from support.made_cgroups import process, v2
from support.made_host import FILES, POOL, THP, live_flags, make_host, write
from support.tracing import BTF, CAP_SYS_ADMIN, CROWD, capabilities, crowd

FIXTURES = SOURCE / "tests" / "fixtures"
RELEASED, CAPTURE, SAVED = FIXTURES / "released", FIXTURES / "capture-1", FIXTURES / "saved"
NO_ROUNDS = "--bench.interval=0", "--findings.interval=100ms", "--findings.hold=0"
BUSY_HOST = {
    "proc/uptime": "1000.00 0.00\n", "proc/sys/kernel/osrelease": "6.1.0\n",
    "proc/cmdline": "transparent_hugepage=never\n", "proc/cpuinfo": "model name\t: Model A\n",
    **process(8, "db", 4, 2, "/db.service"),
    **v2({"/db.service": 128}), "sys/fs/cgroup/db.service/memory.max": "1073741824\n"}
PARTS = []


def part(function):
    PARTS.append(function)
    return function


def leaves(value, path=""):
    """Yields the (path, value) of everything in a JSON document that is not a container."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, f"{path}[]")
    else:
        yield path, value


def json_keys(source, document):
    types = {str: "string", bool: "boolean", int: "number", float: "number"}
    if "metrics" in document:
        families = [{**family, "samples": [{**sample, "labels": [*sample["labels"].values()]}
                                           for sample in family["samples"]]}
                    for family in document["metrics"].values()]
        document = {**document, "metrics": families}
    return {f"{source}: {path} {types[type(value)]}" for path, value in leaves(document)}


def metric_families(metrics):
    types = dict(re.findall(r"^# TYPE (\S+) (\S+)", metrics.text, re.M))
    return {" ".join([name, types.get(name) or types[name.rpartition("_")[0]],
                      *sorted(dict(labels))]) for name, labels in metrics.series}


def label_values(metrics, name, label):
    return {f"{name} {label}={labels[label]}" for labels, _ in metrics.find(name)}


def needs_thp():
    enabled = Path("/", THP, "enabled")
    if not enabled.exists() or "[never]" in enabled.read_text():
        pytest.skip("needs THP")


@part
def flags(_):
    for command in command_names():
        for flag, values in re.findall(r"^  (--[\w.-]+)((?: [A-Z]\S+| N)*)(?:  |$)",
                                       run(command, "--help").stdout, re.M):
            yield f"{command} {flag}" + " VALUE" * len(values.split())


@part
def experiments(_):
    listed = run_json("bench", "--list")
    yield from json_keys("bench --list", listed)
    for experiment in listed["experiments"]:
        yield from (f"{experiment['name']} {case}" for case in experiment["cases"])


@part
def settings(_):
    """The file sets every key to something other than its default."""
    return run("serve", "--config", RELEASED / "thpmon.conf", "--config.check",
               "--no-config.check-secrets").stdout.splitlines()[1:]


@part
def exit_statuses(tmp_path):
    write(tmp_path, {"bad.conf": "no-such-key = 1\n", "bad.json": "{", "full/file": ""})
    make_host(tmp_path / "healthy")
    make_host(tmp_path / "critical", {
        "proc/uptime": "1000.00 0.00\n",
        "proc/meminfo": FILES["proc/meminfo"].replace("6000000", "1000"),
        **{f"sys/kernel/mm/{POOL}/{name}_hugepages": "3500\n" for name in ("nr", "free")}})
    (tmp_path / "warning").symlink_to(CAPTURE)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for line in (
                "--help", "--version", "no-such-command", "metrics --no-such-flag",
                "metrics --root healthy", "metrics --root missing", "bench no-such-experiment",
                "serve --config bad.conf", "serve --config.check",
                "serve --web.bearer-token-file missing --config.check",
                "serve --no-trace --bench.interval=0 --web.listen-address 127.0.0.1:TAKEN",
                "report --root warning", "report --check --root healthy",
                "report --check --root warning", "report --check --root critical",
                "report --check --root missing", "report --check --no-such-flag", "capture full",
                "compare", "compare -- false", "diff bad.json", "diff bad.json bad.json"):
            words = line.replace("TAKEN", str(taken.getsockname()[1])).split()
            yield f"{line}: {run(*words, status=None, cwd=tmp_path).returncode}"


@part
def routes(_):
    with Daemon(*NO_ROUNDS, "--no-trace") as daemon:
        for path in ("/ /?since=30m /metrics /metrics.json /api/v1/report /api/v1/benchmarks "
                     "/api/v1/stalls /api/v1/history /api/v1/history?since=30m /-/healthy "
                     "/missing /api/v1/missing").split():
            for method in "GET", "HEAD", "POST":
                response = daemon.request(path, method)
                yield f"{method} {path}: {response.status} {response.getheader('Content-Type')}"
        page = daemon.request("/", headers={"Accept": "text/html"})
        yield f"GET / for a browser: {page.status} {page.getheader('Content-Type')}"


@part
def metric_reference(_):
    """Covers the metrics that only special hosts give."""
    for name, kind, labels in re.findall(r"^\| `(\S+)` \| (\w+) \|([^|]*)\|",
                                         run("manual", "metrics.md").stdout, re.M):
        yield " ".join([name, kind, *sorted(labels.replace("`", "").split())])


@part
def capture(_):
    """The values that are read from a capture of format 1, and what is found in them."""
    for (name, labels), value in run_metrics("--root", CAPTURE).series.items():
        if not re.search("duration|timestamp|build_info", name):
            yield " ".join([name, *(f"{k}={v}" for k, v in sorted(labels)), f"{value:.12g}"])
    yield from json_keys("metrics", run_json("metrics", "--root", CAPTURE))
    report = run_json("report", "--root", CAPTURE, "--findings.idle-pool-grace=0")
    yield from json_keys("report", report)
    for finding in report["findings"]:
        yield f"{finding['id']} is {finding['severity']}"
        yield from json_keys(finding["id"], finding["evidence"])


@part
def saved_results(_):
    for name in "bench-1.json", "compare-1.json":
        document = run_json("diff", name, name, cwd=SAVED)
        yield from json_keys("diff", document)
        for result in document["results"]:
            for path, value in leaves(result):
                if path in (".speedup.lower", ".speedup.upper"):  # worked out, and not stored
                    continue
                shown = value if isinstance(value, str) else f"{value:.9g}"
                yield f"{name} {result['backing']}: {path} = {shown}"


@part
def daemon(tmp_path):
    make_host(tmp_path, BUSY_HOST)
    with Daemon(*NO_ROUNDS, "--root", tmp_path) as served:
        wait_for(lambda: served.metrics().find("thpmon_cgroup_info"))
        wait_for(lambda: served.json("/api/v1/history")["minutes"])
        write(tmp_path, {"changed": "[always] madvise never\n"})
        (tmp_path / "changed").rename(tmp_path / THP / "enabled")
        wait_for(lambda: any(minute["policy_changes"] and minute["findings"]
                             for minute in served.json("/api/v1/history")["minutes"]))
        metrics = served.metrics()
        yield from metric_families(metrics)
        yield from label_values(metrics, "thpmon_collector_success", "collector")
        for path in "/metrics.json", "/api/v1/report", "/api/v1/history", "/api/v1/benchmarks":
            yield from json_keys(path, served.json(path))
        yield from json_keys("an error", json.loads(served.request("/api/v1/missing").body))


@part
def findings(tmp_path):
    """A host that shows nothing leaves every rule unknown."""
    write(tmp_path, {"proc/vmstat": "pgfault 1\n", "sys/empty": ""})
    return [rule["id"] for rule in run_json("report", "--root", tmp_path)["unknown"]]


@part
def holders(tmp_path):
    make_host(tmp_path, BUSY_HOST)
    host = live_flags(tmp_path)
    yield from json_keys("top", run_json("top", *host, "--no-trace", "--interval=100ms"))
    families = metric_families(run_metrics(*host, "--process.largest=1"))
    yield from (family for family in families if "holder" in family)


@part
def measurements(_):
    needs_thp()
    yield from json_keys("bench", run_json("bench", "chase", "--size=4M", "--repeat=2"))
    yield from json_keys("compare", run_json("compare", "--runs=6", "--backing=base,base", "--",
                                             "sleep", "0.3"))


@part
def tracing(_):
    if not (built_with_bpf() and BTF.exists() and capabilities() & CAP_SYS_ADMIN):
        pytest.skip("needs root, BTF and a build with BPF")
    if subprocess.run([CROWD, "collapse", "1", "probe"]).returncode:
        pytest.skip("MADV_COLLAPSE gives no huge page here")
    with Daemon("--bench.interval=0", "--no-collector.cgroups") as served:
        crowd("collapse", 1, "released")
        wait_for(lambda: served.metrics().find("thpmon_task_collapses_total"))
        metrics = served.metrics()
        yield from metric_families(metrics)
        yield from label_values(metrics, "thpmon_trace_attached", "feature")
        yield from label_values(metrics, "thpmon_trace_lost_events_total", "reason")
        yield from label_values(metrics, "thpmon_compaction_duration_seconds_count", "origin")
        yield from label_values(metrics, "thpmon_reclaim_duration_seconds_count", "kind")
        yield from (f"/api/v1/stalls: .{key}" for key in served.json("/api/v1/stalls"))


def is_offered(fact, offered):
    """An info metric may gain labels."""
    if re.match(r"thpmon_\w+_info ", fact):
        return any(set(fact.split()) <= set(other.split()) for other in offered)
    return fact in offered


@pytest.mark.parametrize("observe", PARTS)
def test_nothing_released_is_lost(observe, tmp_path):
    released = (RELEASED / f"{observe.__name__}.txt").read_text().splitlines()
    offered = set(observe(tmp_path))
    assert released
    assert [fact for fact in released if not is_offered(fact, offered)] == []


def test_every_collector_can_be_turned_off():
    names = re.findall(r"^collector\.(\w+) =", (RELEASED / "settings.txt").read_text(), re.M)
    assert len(names) >= 14
    for name in names:
        scrape = run("metrics", "--root", CAPTURE, f"--no-collector.{name}").stdout
        assert f'collector="{name}"' not in scrape
