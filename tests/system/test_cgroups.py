"""Huge pages by cgroup, on made-up trees and on this host's."""
import contextlib
import os
import signal

import pytest

from support.harness import (MIB, Daemon, check_with_promtool, run_json, run_metrics, status_of,
                             wait_for)
from support.made_cgroups import MOUNT, daemon_of, many, process, v2
from support.made_host import make_host, write
from support.tracing import reload

MACHINE = r"/machine.slice/machine-qemu\x2d3\x2dweb.scope"
POD, CONTAINER = "1b4e28ba-2fa1-11d2-883f-0016d3cca427", "ab" * 32


def read(root, *flags):
    return run_metrics("--root", root, *flags)


def exported(metrics):
    return {labels["cgroup"] for labels, _ in metrics.find("thpmon_cgroup_info")}


def values(metrics, cgroup):
    return {name.removeprefix("thpmon_cgroup_"): value
            for (name, labels), value in metrics.series.items()
            if labels - {("kind", "some")} == {("cgroup", cgroup)}}


def test_v2_gives_every_value(tmp_path):
    metrics = read(make_host(tmp_path, {**v2({MACHINE: 1}), **{
        f"{MOUNT}{MACHINE}/{name}": text for name, text in {
            "memory.stat": "anon 900\nfile 7\nsec_pagetables 3\npagetables 40\nanon_thp 600\n"
                           "file_thp 20\nshmem_thp 30\npgfault 18446744073709551615\n"
                           "thp_fault_alloc 5\nthp_collapse_alloc 6\n",
            "memory.current": "1000\n", "memory.max": "max\n", "memory.high": "4000\n",
            "memory.pressure": "some avg10=0.00 avg60=0.00 avg300=0.00 total=1500000\n",
            "hugetlb.2MB.current": "4194304\n"}.items()}}))
    assert values(metrics, MACHINE) == {
        "anon_bytes": 900, "thp_anon_bytes": 600, "thp_file_bytes": 20, "thp_shmem_bytes": 30,
        "page_tables_bytes": 40, "page_faults_total": 2 ** 64 - 1, "thp_faults_total": 5,
        "thp_collapses_total": 6, "memory_usage_bytes": 1000, "memory_limit_bytes": 4000,
        "memory_pressure_seconds_total": 1.5, "hugetlb_bytes": 4 * MIB}
    assert metrics.get("thpmon_cgroup_info", cgroup=MACHINE, machine="web") == 1
    check_with_promtool(metrics.text)


def test_v1_gives_what_it_tells_and_no_zeros(tmp_path):
    metrics = read(make_host(tmp_path, {
        f"{MOUNT}/memory/memory.usage_in_bytes": "1100\n",
        f"{MOUNT}/memory/db/memory.usage_in_bytes": "1000\n",
        f"{MOUNT}/memory/db/memory.limit_in_bytes": "9223372036854771712\n",
        f"{MOUNT}/memory/db/memory.stat": "rss 1\nrss_huge 1\ntotal_rss 900\ntotal_rss_huge 600\n"
                                          "total_pgfault 8\n",
        f"{MOUNT}/hugetlb/db/hugetlb.2MB.usage_in_bytes": "2097152\n"}))
    assert exported(metrics) == {"/db"}
    assert values(metrics, "/db") == {
        "anon_bytes": 900, "thp_anon_bytes": 600, "page_faults_total": 8,
        "memory_usage_bytes": 1000, "hugetlb_bytes": 2 * MIB}


def test_the_largest_are_chosen_by_what_huge_pages_could_back(tmp_path):
    make_host(tmp_path, {
        **v2({"/a/large": 100, "/a/cache": 1, "/a/pool": 1, "/middle": 50, "/tight": 4}),
        f"{MOUNT}/a/cache/memory.current": f"{900 * MIB}\n",
        f"{MOUNT}/a/pool/hugetlb.2MB.current": f"{60 * MIB}\n",
        f"{MOUNT}/tight/memory.max": f"{4 * MIB}\n"})
    assert exported(read(tmp_path, "--cgroup.largest=2")) == {"/a/large", "/a/pool", "/tight"}


@pytest.mark.parametrize("pattern, found", [
    ("db.service", "/system.slice/db.service"),
    ("d?.serv*", "/system.slice/db.service"),
    ("/system.slice", "/system.slice"),
    ("system.slice/db.service/", "/system.slice/db.service"),
    ("/sys/fs/cgroup/system.slice/db.service", "/system.slice/db.service"),
    ("web", MACHINE),
    (MACHINE, MACHINE),
    (POD, f"/kubepods/pod{POD}"),
    ("abababababab*", f"/kubepods/pod{POD}/{CONTAINER}"),
])
def test_a_cgroup_is_included_by_any_of_its_names(tmp_path, pattern, found):
    make_host(tmp_path, v2({"/large": 100, "/system.slice/db.service": 0, f"{MACHINE}/libvirt": 1,
                            f"/kubepods/pod{POD}/{CONTAINER}": 1}))
    metrics = read(tmp_path, "--cgroup.largest=1", "--cgroup.include", pattern)
    assert exported(metrics) == {"/large", found}


def test_included_cgroups_are_bounded_too(tmp_path):
    metrics = read(make_host(tmp_path, many(300)), "--cgroup.include=*.service")
    assert len(exported(metrics)) == 200
    assert metrics.get("thpmon_cgroups_skipped", reason="limit") == 297 - 200


@pytest.mark.parametrize("file, text", [
    ("memory.stat", "anon 1048576\nanon_thp 20"), ("memory.stat", "anon 5\nanon_thp many\n"),
    ("memory.stat", ""), ("memory.current", "-1\n")])
def test_a_garbled_cgroup_is_left_out_alone(tmp_path, file, text):
    metrics = read(make_host(tmp_path, {**v2({"/good": 1, "/bad": 2}),
                                        f"{MOUNT}/bad/{file}": text}))
    assert exported(metrics) == {"/good"} and not values(metrics, "/bad")
    assert metrics.get("thpmon_cgroups_skipped", reason="unreadable") == 1


def test_odd_names_break_no_output(tmp_path):
    names = [os.fsdecode(name) for name in (b'/"q"\n\x1b[1m', b"/x\xff", rb"/x\xff")]
    make_host(tmp_path, v2(dict(zip(names, (1, 2, 3)))))
    shown = {r'/"q"\x0a\x1b[1m', r"/x\xff"}
    with Daemon("--root", tmp_path) as daemon:
        metrics = wait_for(lambda: exported(now := daemon.metrics()) and now)
    assert exported(metrics) == shown
    check_with_promtool(metrics.text)
    samples = run_json("metrics", "--root", tmp_path)["metrics"]["thpmon_cgroup_info"]["samples"]
    assert {sample["labels"]["cgroup"] for sample in samples} == shown


def test_a_round_is_no_part_of_a_service(tmp_path):
    """The round holds 48 MiB: 16 in THPs, and 4 more from a pool."""
    unit = "/system.slice/thpmon.service"
    make_host(tmp_path, {**v2({unit: 49, f"{unit}2": 40}), **process(7, "db", 2),
                         **process(8, "thpmon-round", 16, 4, unit), **daemon_of(8),
                         f"{MOUNT}/system.slice/hugetlb.2MB.current": f"{6 * MIB}\n"})
    flags = "--cgroup.largest=1", "--cgroup.include=/system.slice", "--process.largest=5"
    with Daemon("--root", tmp_path, *flags) as daemon:
        wait_for(lambda: daemon.metrics().find("thpmon_holder_huge_bytes"))
        served = daemon.metrics()
    for metrics in (read(tmp_path, *flags), served):
        assert exported(metrics) == {f"{unit}2", "/system.slice"}
        assert values(metrics, f"{unit}2")["anon_bytes"] == 40 * MIB
        assert values(metrics, "/system.slice") == {
            "anon_bytes": 41 * MIB, "memory_usage_bytes": 41 * MIB,
            "thp_anon_bytes": 89 * MIB // 2 - 16 * MIB, "hugetlb_bytes": 2 * MIB}
        assert {labels["pid"] for labels, _ in metrics.find("thpmon_holder_huge_bytes")} == {"7"}


def test_a_scrape_never_scans_and_a_reload_does(tmp_path):
    root, config = make_host(tmp_path / "host", v2({"/a": 100, "/b": 90, "/c": 1})), tmp_path / "c"
    config.write_text("[cgroup]\nlargest = 1\n")
    with Daemon("--root", root, "--config", config) as daemon:
        assert values(daemon.wait_for_collector("cgroups"), "/a") == values(read(root), "/a")
        write(root, v2({"/b": 110}))
        assert exported(daemon.metrics()) == {"/a"}
        reload(daemon, config, "[cgroup]\nlargest = 1\ninclude = c\ninterval = 100ms\n")
        wait_for(lambda: exported(daemon.metrics()) == {"/a", "/c"})  # not clearly outgrown
        write(root, v2({"/b": 130}))
        wait_for(lambda: exported(daemon.metrics()) == {"/b", "/c"})


def test_a_missing_controller_is_said_once_and_found_later(tmp_path):
    with Daemon("--root", make_host(tmp_path), "--cgroup.interval=100ms") as daemon:
        assert "cgroups" not in daemon.wait_for_collector("cgroups").working_collectors()
        durations = set()
        wait_for(lambda: durations.add(daemon.metrics().get(
            "thpmon_collector_duration_seconds", collector="cgroups")) or len(durations) > 2)
        assert daemon.log.count("the memory controller is not there") == 1
        write(tmp_path, v2({"/late": 1}))
        wait_for(lambda: exported(daemon.metrics()) == {"/late"})


def test_the_cgroups_can_be_turned_off(tmp_path):
    make_host(tmp_path, v2({"/a": 1}))
    assert "cgroup" not in read(tmp_path, "--no-collector.cgroups").text


@pytest.mark.slow
def test_ten_thousand_cgroups_are_read_and_more_are_counted(tmp_path):
    make_host(tmp_path, many(10000))
    with Daemon("--root", tmp_path, "--cgroup.interval=100ms") as daemon:
        metrics = daemon.wait_for_collector("cgroups")
        assert metrics.get("thpmon_cgroups_seen") == 10000
        assert metrics.total("thpmon_cgroups_skipped") == 0
        assert exported(metrics) == {f"/s99.slice/u{n}.service" for n in range(9995, 10000)}

        write(tmp_path, v2({f"/z{n}": 1 for n in range(7)}))
        wait_for(lambda: daemon.metrics().get("thpmon_cgroups_skipped", reason="limit") == 7)
        assert daemon.metrics().get("thpmon_cgroups_seen") == 10000

        # Scrapes go on while a scan hangs. One that dies is followed by the next.
        def stop_a_scan():
            for pid in (pid for pid, name in daemon.children().items() if name == "thpmon-scan"):
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGSTOP)
                    return status_of(pid)["State"].startswith("T") and pid
        pid = wait_for(stop_a_scan)
        assert exported(daemon.metrics()) == exported(metrics)
        os.kill(pid, signal.SIGKILL)
        wait_for(lambda: "the scan of cgroups failed: it got signal 9" in daemon.log)
        wait_for(lambda: exported(daemon.metrics()) == exported(metrics))


def test_a_large_host_reads_less_and_still_finds_what_changes(tmp_path):
    tight, grown, steady = (f"/s0.slice/u{n}.service" for n in (20, 21, 90))
    make_host(tmp_path, {**many(300), f"{MOUNT}{tight}/memory.max": f"{40 * MIB}\n"})
    with Daemon("--root", tmp_path, "--cgroup.interval=100ms") as daemon:
        assert tight not in exported(daemon.wait_for_collector("cgroups"))
        write(tmp_path, v2({tight: 36, grown: 900, "/s0.slice/new.service": 800}))
        wait_for(lambda: {tight, grown, "/s0.slice/new.service"} <= exported(daemon.metrics()))
        write(tmp_path, {f"{MOUNT}{steady}/memory.max": f"{91 * MIB}\n"})
        wait_for(lambda: steady in exported(daemon.metrics()))
        assert daemon.metrics().get("thpmon_cgroups_seen") == 301
