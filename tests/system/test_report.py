"""`thpmon report`: its verdicts, its two outputs and its exit status."""
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from support.harness import SOURCE, THPMON, run, wait_for
from support.made_host import FILES, THP, make_host, write
from support.verdicts import report

IDS = re.findall(r"^RULE\((\w+)", (SOURCE / "daemon/findings/rules.def").read_text(), re.M)
HOSTS = {
    "x86-5.4-kubernetes": {},
    "x86-2node-thrash": dict.fromkeys(["allocation_stalls", "fragmentation", "background_churn",
                                       "numa_balancing_churn"], "warning"),
    "x86-2node-idle-pool": {"hugetlb_pool": "info"},
    "x86-4node-one-full": {},
    "arm64-4node": {},
    "ppc-sparse-16m": {},
    "ppc64le-gpu-nodes": {},
    "s390x-1m": {},
}


def meminfo(**changes):
    kept = [line for line in FILES["proc/meminfo"].splitlines(True)
            if line.split(":")[0] not in changes]
    return {"proc/meminfo": "".join(kept + [f"{key}: {kb} kB\n" for key, kb in changes.items()])}


def crowded_cgroup(name):
    """The files of a cgroup that is full of THPs."""
    return {"sys/fs/cgroup/cgroup.controllers": "memory\n",
            f"sys/fs/cgroup/{name}/memory.current": "1000000000\n",
            f"sys/fs/cgroup/{name}/memory.max": "1000000000\n",
            f"sys/fs/cgroup/{name}/memory.stat":
                "anon 990000000\nanon_thp 900000000\nactive_file 0\ninactive_file 0\n"}


TROUBLED = {
    **meminfo(MemAvailable=400000, AnonPages=5000000, AnonHugePages=100000, PageTables=900000,
              Shmem=100000),
    **crowded_cgroup("system.slice/db.service"),
    "proc/uptime": "1000.00 0.00\n",
    "proc/cmdline": "quiet transparent_hugepage=never\n",
    "proc/vmstat": FILES["proc/vmstat"].replace("compact_stall 42", "compact_stall 42000"),
    "sys/devices/system/node/node0/meminfo":
        "Node 0 MemTotal: 4000000 kB\nNode 0 MemFree: 1000 kB\nNode 0 FilePages: 0 kB\n",
    "sys/devices/system/node/node2/meminfo":
        "Node 2 MemTotal: 4000000 kB\nNode 2 MemFree: 2000000 kB\nNode 2 FilePages: 0 kB\n",
    "sys/fs/cgroup/system.slice/memory.current": "5000000000\n",
    "sys/fs/cgroup/system.slice/big.service/memory.current": "4000000000\n",
    "sys/fs/cgroup/system.slice/big.service/memory.stat": "anon 4000000000\n",
}


def assert_fits_a_terminal(text):
    assert max(map(len, text.replace(str(THPMON), "/usr/bin/thpmon").splitlines())) <= 80, text
    assert not re.search(r"[\0-\t\v-\x1f\x7f-\x9f]|\bnan\b|\binf\b", text), text


@pytest.mark.parametrize("name", HOSTS)
def test_real_host_gets_its_verdict(hosts, name):
    verdict = report("--root", hosts / name)
    warns = "warning" in HOSTS[name].values()
    assert verdict.severities == HOSTS[name]
    assert verdict["verdict"] == ("warning" if warns else "healthy")
    assert verdict["window"]["since_boot"]
    assert all("since boot" in verdict.finding(alarm)["summary"] for alarm in verdict.alarms)
    assert "thp_slower" in verdict.unknown
    text = run("report", "--check", "--root", hosts / name, status=int(warns)).stdout
    assert "since boot" in text.splitlines()[0]
    assert_fits_a_terminal(text)


def test_no_real_host_is_left_out(hosts):
    assert {path.name for path in hosts.iterdir() if path.is_dir()} == set(HOSTS)


def test_this_machine_is_healthy():
    verdict = report("--window=1s")
    assert verdict["verdict"] == "healthy", verdict
    assert verdict.is_clear_of("allocation_stalls")
    assert verdict.unknown["background_churn"] == "needs 5 min of watching"
    assert not verdict["window"]["since_boot"] and verdict["window"]["seconds"] >= 1


def test_this_machine_since_boot():
    text = run("report", "--window=0").stdout
    assert "since boot" in text.splitlines()[0]
    assert re.findall(r"^\w[\w ]+$", text, re.M)[:2] == ["Policy", "Huge page use"]
    assert_fits_a_terminal(text)


@pytest.mark.parametrize("changes, verdict, status", [
    ({}, "healthy", 0),
    (meminfo(PageTables=600000), "healthy", 0),  # a note
    (meminfo(PageTables=900000), "warning", 1),
    (meminfo(PageTables=900000, MemAvailable=1000), "critical", 2),
    ({**dict.fromkeys(FILES), "proc/vmstat": "pgfault 1\n"}, "unknown", 3),
    ({**dict.fromkeys(FILES, "garbage"), "proc/meminfo": "MemTotal: 0 kB\nPageTables: 9 kB\n"},
     "unknown", 3),
])
def test_check_exits_with_the_verdict(tmp_path, changes, verdict, status):
    make_host(tmp_path, changes)
    assert report("--root", tmp_path)["verdict"] == verdict
    text = run("report", "--check", "--root", tmp_path, status=status).stdout
    assert text.startswith(f"Verdict: {verdict}")


def test_a_wrong_mount_of_proc_is_not_healthy(tmp_path):
    run("report", "--check", "--window=0", "--no-trace", "--path.procfs", tmp_path, status=3)


@pytest.mark.parametrize("argument, cause", [
    ("--root=/nonexistent", "No such file"),
    (f"--root={SOURCE}/docs", "expected proc/vmstat"),
    ("--window=soon", "window"),
    ("--findings.bloat-share=2", "bloat-share"),
    ("--config=/nonexistent", "No such file"),
])
def test_an_error_is_never_a_verdict(argument, cause):
    for flags, status in ([], 2), (["--check"], 3):
        done = run("report", argument, *flags, status=status)
        assert cause in done.stderr and not done.stdout


def test_check_is_unknown_if_it_cannot_print(tmp_path):
    with open("/dev/full", "w") as full:
        assert subprocess.run([THPMON, "report", "--check", "--root", make_host(tmp_path)],
                              stdout=full).returncode == 3


def test_an_interrupt_ends_the_window_early():
    def catches_it():
        caught = re.search(r"SigCgt:\s+(\w+)", Path(f"/proc/{process.pid}/status").read_text())
        return int(caught[1], 16) >> (signal.SIGINT - 1) & 1

    with subprocess.Popen([THPMON, "report", "--check", "--no-trace", "--window=100s"],
                          stdout=subprocess.PIPE, text=True) as process:
        wait_for(catches_it)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=90)[0].startswith("Verdict: ")
    assert process.returncode == 3


def test_every_rule_is_named_when_nothing_can_be_judged(tmp_path):
    verdict = report("--root", write(tmp_path, {"proc/vmstat": "pgfault 1\n"}))
    assert list(verdict.unknown) == IDS and all(verdict.unknown.values())


def test_the_runbook_has_each_finding_and_threshold():
    runbook = (SOURCE / "docs/findings.md").read_text()
    assert [name for name in re.findall(r"^#+ (\w+)$", runbook, re.M) if name in IDS] == IDS
    options = set(re.findall(r"--findings\.([\w-]+)", run("serve", "--help").stdout))
    assert len(options) > 20
    assert not [name for name in options if not re.search(f"`(--findings.)?{name}[` ]", runbook)]


def test_text_and_json_say_the_same(tmp_path):
    make_host(tmp_path, TROUBLED)
    verdict, text = report("--root", tmp_path), run("report", "--root", tmp_path).stdout
    assert list(verdict.severities.items()) == [
        ("page_table_bloat", "critical"), ("allocation_stalls", "warning"),
        ("policy_override", "warning"), ("thp_bloat", "info"), ("node_imbalance", "info")]
    assert verdict.step("node_imbalance", "/etc/systemd/system/big.service.d/")
    assert_fits_a_terminal(text)
    joined = " ".join(re.sub(r"\\\n +#?", "", text).split())
    for finding in verdict["findings"]:
        subject = finding["subject"]
        named = f"{subject['kind'].title()}: {subject['name']} " if "name" in subject else ""
        assert (f"{finding['severity'].upper()} {finding['id']} {named}{finding['summary']}."
                in joined)
        assert finding["evidence"]
        for step in finding["steps"]:
            command = " ".join([step["action"], step.get("command", "")]).strip()
            assert command + (f" # undo: {step['undo']}" if "undo" in step else "") in joined
            assert step.get("command", "") in finding["remedy"]
            subprocess.run(["sh", "-nc", step.get("command", "")], check=True)
    assert all(reason in joined for reason in verdict.unknown.values())


@pytest.mark.parametrize("enabled", ["always", "madvise", "never"])
@pytest.mark.parametrize("defrag", ["always", "defer", "defer+madvise", "madvise", "never"])
def test_no_remedy_sets_what_is_set(tmp_path, enabled, defrag):
    def choices(words, chosen):
        return " ".join(f"[{word}]" if word == chosen else word for word in words.split()) + "\n"

    make_host(tmp_path, {
        **TROUBLED, f"{THP}/enabled": choices("always madvise never", enabled),
        f"{THP}/defrag": choices("always defer defer+madvise madvise never", defrag)})
    writes = [step for finding in report("--root", tmp_path)["findings"]
              for step in finding["steps"] if step.get("command", "").startswith("echo ")]
    assert writes
    for step in writes:
        _, wanted, _, path = step["command"].split()
        present = re.sub(r".*\[|\].*", "", (tmp_path / path[1:]).read_text().strip())
        assert wanted != present and step["undo"] == f"echo {present} > {path}"


@pytest.mark.parametrize("name", ["a\x1b[2Jb\n'$(id)\udcff", "x" * 250, "é" * 120])
def test_names_of_cgroups_stay_text(tmp_path, name):
    make_host(tmp_path, crowded_cgroup(name))
    finding = report("--root", tmp_path).finding("thp_bloat")
    assert finding["evidence"]["cgroup"].startswith("/" + name[0])
    for step in finding["steps"]:
        if finding["evidence"]["cgroup"][:20] in step.get("command", ""):
            assert shlex.split(step["command"])[1:] == ["services", finding["evidence"]["cgroup"]]
    assert_fits_a_terminal(run("report", "--root", tmp_path).stdout)


def test_thresholds_are_settings(tmp_path):
    root = make_host(tmp_path / "host", meminfo(PageTables=600000))
    config = write(tmp_path, {"conf": "[findings]\npage-table-share = 8%\nhold = 1m\n"}) / "conf"
    assert "page_table_bloat" in report("--root", root).severities
    assert report("--root", root, "--findings.page-table-size=1G").is_clear_of("page_table_bloat")
    assert report("--root", root, "--config", config).is_clear_of("page_table_bloat")
