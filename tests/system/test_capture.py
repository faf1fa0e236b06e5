"""`thpmon capture`, and --root on what it saves."""
import resource

import pytest

from support.harness import MIB, SOURCE, run, run_metrics
from support.made_cgroups import process, v2
from support.made_host import live_flags, make_host, write
from support.verdicts import report

FORMAT_1 = SOURCE / "tests/fixtures/capture-1"
KHUGEPAGED = "43 (khugepaged) S 2 0 0 0 -1 2097216 0 0 0 0 12 345 0 0 20 0 1 0 9\n"


def contents(directory):
    return {str(path.relative_to(directory)): path.read_text()
            for path in directory.rglob("*") if path.is_file()}


def series(*arguments):
    found = run_metrics("--mthp.all-sizes", *arguments).series
    return {key: value for key, value in found.items() if "duration" not in key[0]}


def test_this_machine_replays(tmp_path):
    flag = "--no-collector.cgroups"  # they come and go
    assert "thpmon report --root" in run("capture", flag, tmp_path / "new").stderr
    assert series(flag, "--root", tmp_path / "new").keys() == series(flag).keys()
    live = report("--window=0").unknown  # a capture holds no services
    assert report("--root", tmp_path / "new").unknown.keys() - live.keys() == {"guest_small_pages"}
    manifest = (tmp_path / "new/thpmon-capture").read_text().splitlines()
    assert manifest[:2] == ["format 1", f"page_size {resource.getpagesize()}"]


def test_counters_and_findings_are_the_same(tmp_path):
    host = make_host(tmp_path / "host", {
        "proc/cmdline": "transparent_hugepage=never\n", "proc/uptime": "1000.00 0.00\n",
        "proc/2/task/2/children": "43 ", "proc/43/stat": KHUGEPAGED,
        "sys/fs/cgroup/cgroup.controllers": "memory\n",
        "sys/fs/cgroup/db/memory.current": "4096\n", "sys/fs/cgroup/db/memory.stat": "anon 4096\n"})
    run("capture", *live_flags(host), tmp_path / "saved")
    live = series(*live_flags(host))
    assert {"thpmon_cgroup_info", "thpmon_uptime_seconds"} <= {name for name, _ in live}
    assert series("--root", tmp_path / "saved") == live
    findings = report("--window=0", *live_flags(host))["findings"]
    assert findings and report("--root", tmp_path / "saved")["findings"] == findings
    assert contents(tmp_path / "saved")["proc/2/task/2/children"] == "43 "


def test_nothing_secret_is_saved(tmp_path):
    host = make_host(tmp_path / "host", {
        "proc/cmdline": 'root=UUID=secret transparent_hugepage=never key="secret hugepages=1" '
                        'hugepages=4 numa="on secret" -- hugepages=secret\n',
        "proc/version": "Linux version 6.1.0 (secret@host) (gcc) #1 SMP\n",
        "proc/cpuinfo": "Serial\t: secret\nmodel name\t: Fast\nSerial\t: secret\n",
        "proc/2/task/2/children": "43 50 ", "proc/43/stat": KHUGEPAGED,
        "proc/50/stat": "50 (secret) S 2 0 0 0 -1 0 0 0 0 0 1 1 0 0 20 0 1 0 9\n",
        **v2({"/db": 64}), "sys/fs/cgroup/db/cgroup.procs": "secret\n",
        "proc/1/cgroup": "0::/../secret\n", **process(60, "secret", 4),
        **process(61, "thpmon-round", 4, cgroup="/secret"),
        "proc/62/comm": KHUGEPAGED.replace("\n", " secret\n"),
        "proc/50/environ": "secret\n", "proc/sys/kernel/hostname": "secret\n"})
    run("capture", *live_flags(host), tmp_path / "saved")
    saved = contents(tmp_path / "saved")
    assert "secret" not in str(saved) and "thpmon-round" not in str(saved)
    assert saved["proc/cmdline"] == "transparent_hugepage=never hugepages=4\n"
    assert run_metrics("--root", tmp_path / "saved").get(
        "thpmon_host_info", kernel="6.1.0", cpu_model="Fast")


@pytest.mark.parametrize("target, cause", [
    ("used", "never overwrites"), ("used/.notes", "Not a directory"), ("no/such", "No such file")])
def test_it_never_overwrites(tmp_path, target, cause):
    write(tmp_path, {"used/.notes": "mine\n"})
    assert cause in run("capture", tmp_path / target, status=1).stderr
    assert contents(tmp_path) == {"used/.notes": "mine\n"}


def test_a_failed_capture_leaves_nothing(tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    done = run("capture", tmp_path / "new", status=1, preexec_fn=limit_file_size)
    assert "File too large; nothing was saved" in done.stderr
    assert not list(tmp_path.iterdir())


def test_wrong_usage(tmp_path):
    assert "one directory" in run("capture", status=2).stderr
    assert "one directory" in run("capture", tmp_path / "a", tmp_path / "b", status=2).stderr
    assert "is it a procfs" in run("capture", "--path.procfs", tmp_path, tmp_path / "a",
                                   status=1).stderr
    assert not list(tmp_path.iterdir())


def test_format_1_still_opens():
    """Saved in a test guest. Every later release must read it as it is."""
    metrics = run_metrics("--root", FORMAT_1)
    for collector in ("thp khugepaged vmstat meminfo buddyinfo numa hugetlb pressure sysctl boot "
                      "uptime kthreads cgroups").split():
        assert metrics.get("thpmon_collector_success", collector=collector) == 1, collector
    assert metrics.get("thpmon_host_info", page_size=4096, huge_page_size=2 * MIB)
    assert metrics.get("thpmon_hugetlb_pages", page_size=2 * MIB) == 100
    assert metrics.get("thpmon_cgroup_thp_anon_bytes", cgroup="/cache") == 190 * MIB
    assert report("--root", FORMAT_1, "--findings.idle-pool-grace=0").severities == {
        "thp_bloat": "info", "policy_override": "warning", "hugetlb_pool": "info"}


def test_page_size_comes_from_the_capture(tmp_path):
    make_host(tmp_path, {"thpmon-capture": "format 1\r\npage_size 65536\r\nlater_key 1\r\n"})
    assert run_metrics("--root", tmp_path).get("thpmon_host_info", page_size=65536)


@pytest.mark.parametrize("manifest, cause", [
    ("format 2\n", "needs a newer thpmon"), ("", "is damaged"), ("format one\n", "is damaged")])
def test_other_formats_are_refused(tmp_path, manifest, cause):
    root = make_host(tmp_path, {"thpmon-capture": manifest})
    assert cause in run("report", "--root", root, status=2).stderr
