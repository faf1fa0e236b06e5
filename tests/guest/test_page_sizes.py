"""Memory by page size, waste against a restart without THPs, and what KVM maps for a guest."""
import json
import os
import re
import struct
from collections import Counter
from pathlib import Path

import pytest

from guest import units
from guest.inside import THP
from guest.remedies import look, paste
from guest.rig import Guest
from support import services
from support.busy import build_program
from support.harness import BUILD, MIB, THPMON, Daemon, Metrics, run, run_json, wait_for
from support.services import Started, describe, java, launcher_of, service

pytestmark = pytest.mark.guests(Guest("6.12", memory=1536, systemd=True, modules="kvm"))
SMALL = THP / "hugepages-64kB/enabled"
VM = BUILD / "test-vm"
WITHOUT_THPS = f"{THPMON} nothp -- COMMAND"
COMPOUND_HEAD, COMPOUND_TAIL = 1 << 15, 1 << 16


def prepare_on_host():
    services.build_service()
    services.build_java()
    services.build_go()
    build_program(services.PROGRAMS / "vm.c")


@pytest.fixture(autouse=True)
def defaults(settings):
    settings.write(THP / "enabled", "always")
    paste("mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug")
    settings.write(SMALL, "never")
    settings.write(THP / "khugepaged/scan_sleep_millisecs", 3600000)


def shares(found):
    return Counter({size["page_size_bytes"]: size["bytes"] / found.total
                    for size in found["sizes"]})


def walk(pid):
    """The share of each size of folio, from every frame of the process's anonymous mappings."""
    with open("/proc/kpageflags", "rb", buffering=0) as file:
        flags = memoryview(b"".join(iter(lambda: file.read(MIB), b""))).cast("Q")
    frames = []
    with open(f"/proc/{pid}/pagemap", "rb", buffering=0) as pagemap:
        for start, end in re.findall(r"^(\w+)-(\w+) rw.p \S+ 00:00 ",
                                     Path(f"/proc/{pid}/maps").read_text(), re.M):
            first, last = int(start, 16) // 4096, int(end, 16) // 4096
            entries = os.pread(pagemap.fileno(), 8 * (last - first), 8 * first)
            frames += [entry & (1 << 55) - 1 for entry, in struct.iter_unpack("Q", entries)
                       if entry >> 63]
    sizes = Counter()
    for frame in frames:
        if not flags[frame] & COMPOUND_TAIL:
            pages = 1
            while flags[frame] & COMPOUND_HEAD and flags[frame + pages] & COMPOUND_TAIL:
                pages += 1
            sizes[pages * 4096] += pages / len(frames)
    return sizes


def assert_close(found, truth):
    assert all(abs(found[size] - truth[size]) <= 0.03 for size in found + truth), (found, truth)


MIXED = ("private=48", "advise=huge", "every=1", "private=64", "every=1", "private=32",
         "advise=base", "every=1")


def test_three_sizes_agree_with_a_full_walk():
    (THP / "enabled").write_text("madvise")
    SMALL.write_text("always")
    with service(*MIXED) as started:
        found = describe(started.pid)
        assert_close(shares(found), walk(started.pid))
        assert re.search(r"64 KiB", run("top", "--once", "--no-trace", "--interval=.1s").stdout)
        assert "64 KiB" in run("report", "--window=.1s", "--no-trace").stdout
    assert len(found["sizes"]) == 3 and found["huge_bytes"] == 48 * MIB


def test_the_shipped_unit_gets_sizes_and_guests_with_its_drop_in():
    (THP / "enabled").write_text("madvise")
    SMALL.write_text("always")
    with units.open_endless_input():
        units.holding_unit("mixed.service", f"{services.SERVICE} {' '.join(MIXED)}")
        units.holding_unit("machine.service", f"{VM} 64 1")
        for name in ("mixed.service", "machine.service"):
            units.systemctl("start", name)
            units.wait_until_ready(name)
        units.start_shipped_unit(drop_in=True)
        found = wait_for(lambda: units.served_service("mixed.service"))
        assert_close(shares(found), walk(found["pids"][0]))
        metrics = Metrics(units.fetch("/metrics"))
        assert metrics.get("thpmon_service_page_size_bytes", service="mixed.service",
                           page_size=65536) == pytest.approx(64 * MIB, rel=0.08)
        assert metrics.get("thpmon_service_guest_bytes", service="machine.service",
                           page_size=4096) == 64 * MIB
        units.systemctl("stop", "thpmon", "mixed", "machine")


@pytest.mark.parametrize("arguments, size", [(["0"], 2 * MIB), (["1"], 4096), (["0", "log"], 4096)],
                         ids=["aligned", "misaligned", "logged"])
def test_a_guest_as_kvm_maps_it(arguments, size):
    with Started([VM, 64, *arguments]) as started:
        found, report = describe(started.pid), look()
    assert found.huge_share > 0.95
    assert {each["page_size_bytes"]: each["bytes"] for each in found["guest"]}[size] == 64 * MIB
    assert ("guest_small_pages" in report.severities) == (size == 4096)
    assert ("Nothing to change" in found["summary"]) == (size != 4096)


def test_qemu_on_a_memfd_is_misaligned_until_it_takes_the_step(settings):
    def qemu(backend):
        return Started(["qemu-system-x86_64", "-accel", "tcg,tb-size=8", "-S", "-nodefaults",
                        "-display", "none", "-m", "200", "-machine", "memory-backend=ram",
                        "-object", f"{backend},id=ram,size=200M,prealloc=on"], ready=lambda: True)

    def filled(pid):
        return (found := describe(pid))["shared_bytes"] >= 200 * MIB and found

    settings.write(THP / "shmem_enabled", "advise")
    with qemu("memory-backend-memfd,share=on") as started:
        before = wait_for(lambda: filled(started.pid))
    assert before.main_reason.startswith("misaligned")
    paste(before["steps"][0]["command"])
    with qemu(re.search(r"-object (\S+)", before.advice)[1]) as started:
        assert wait_for(lambda: filled(started.pid)).kind("tmpfs")["huge_bytes"] == 200 * MIB
    paste(before["steps"][0]["undo"])


def test_node_gets_a_smaller_size():
    script = ("a = Array.from({length: 6e5}, (_, n) => ({n, m: [n, n]})); console.log('ready');"
              "process.stdin.resume()")
    if not Path("/usr/bin/node").exists():
        pytest.skip("needs Node")
    (THP / "enabled").write_text("madvise")
    with Started(["node", "--jitless", "-e", script]) as started:
        before = describe(started.pid)
    assert before["runtime"] == "node" and "Nothing to change" not in before["summary"]
    paste(before["steps"][0]["command"])
    with Started(["node", "--jitless", "-e", script]) as started:
        assert shares(describe(started.pid))[4096] < 0.3
    paste(before["steps"][0]["undo"])


def made(*steps):
    return lambda launcher: service(*steps, launcher=launcher)


PROGRAMS = {
    "sparse": made("private=128", "every=16"),
    "dense": made("private=128", "every=1"),
    "locked": made("private=128", "lock"),
    "only read": made("private=32", "every=1", "private=256", "read=1"),
    "split later": made("private=128", "every=16", "split"),
    "jvm": lambda launcher: Started(java("-XX:+UseG1GC", mib=100), launcher),
    "jvm touched in advance": lambda launcher: Started(
        java("-XX:+UseG1GC", "-XX:+AlwaysPreTouch", "-Xms400m", "-Xmx400m", mib=40), launcher),
    "go": lambda launcher: Started([services.GO_HEAP], launcher),
    "redis": lambda launcher: services.redis(launcher, ["disable-thp no"], mib=48),
    "python": lambda launcher: Started(
        ["python3", "-c", "a = bytes(2**27); b = b'x' * 2**25; import mmap; "
         "c = mmap.mmap(-1, 2**27, mmap.MAP_PRIVATE); c[::2**16] = b'x' * 2**11; "
         "print('ready', flush=True); input()"], launcher),
}


def assert_waste_is_what_a_restart_saves(start):
    with start("COMMAND") as started:
        huge = describe(started.pid)
    with start(WITHOUT_THPS) as started:
        saved = huge.total - describe(started.pid).total
    print(f"waste {huge['waste_bytes'] / MIB:.0f} saved {saved / MIB:.0f}",
          f"of {huge.total / MIB:.0f}")
    # Whether a JVM has cleared a region of its heap, or never touched it, cannot be told.
    most = huge["waste_upper_bytes" if huge["runtime"] == "hotspot" else "waste_bytes"]
    assert huge["waste_bytes"] - huge.total / 10 <= saved <= most + huge.total / 10
    return huge


@pytest.mark.parametrize("name", PROGRAMS)
def test_waste_is_what_a_restart_without_thps_saves(name):
    found = assert_waste_is_what_a_restart_saves(PROGRAMS[name])
    if name == "jvm touched in advance":
        assert "thpmon compare" in json.dumps(found["waste_steps"]) and not found["steps"]


def test_every_output_gives_one_judgement(cgroup):
    (THP / "enabled").write_text("madvise")
    SMALL.write_text("always")
    group, start = cgroup("app"), made("name=sparse", "private=128", "every=16")
    assert_waste_is_what_a_restart_saves(start)
    with service("name=sparse", "private=128", "every=16", preexec_fn=group.enter), \
            Daemon("--bench.interval=0", "--no-trace") as daemon:
        found, finding = describe("sparse"), look().finding("thp_bloat")
        metrics = daemon.wait_for_collector("services")
        [served] = [each for each in daemon.json("/api/v1/services")["services"]
                    if each["name"] == "sparse"]
        [planned] = run_json("plan", "--without", "sparse")["services"]
    for waste in (found["waste_bytes"], finding["evidence"]["waste_bytes"], served["waste_bytes"],
                  metrics.get("thpmon_service_waste_bytes", service="sparse"),
                  -planned["memory_change_bytes"]):
        assert waste == pytest.approx(120 * MIB, rel=0.04)
    assert launcher_of(found["steps"]) == launcher_of(finding["steps"]) == WITHOUT_THPS
    assert launcher_of(served["steps"]) == WITHOUT_THPS
